/** Decides which trailers of an ungated request go upstream. They arrive after the request has been judged. */
import type { Manifest } from '../manifest/manifest.js';
import { Refusal } from '../refusal.js';
import { endToEnd, type Header, type RequestHead } from '../request/head.js';
import { needsBody } from './buffering.js';
import { matchGates } from './gates.js';

/** These say where a request goes, who sends it or how its body is read, so HTTP forbids them in a trailer. */
const HEAD_ONLY = /^(host|authorization|cookie|expect|trailer|content-(length|type|encoding|range))$/;

/**
 * Some servers merge trailers into the headers. So a trailer may not repeat a header that was `sent`, such as a
 * credential, and all are dropped if the request would not have passed with them in its head.
 */
export function passingTrailers(manifest: Manifest, head: RequestHead, sent: Header[], trailers: Header[]): Header[] {
  const plain = (name: string): string => name.toLowerCase().replaceAll('_', '-');
  const taken = new Set(sent.map(([name]) => plain(name)));
  const kept = endToEnd(trailers).filter(([name]) => !taken.has(plain(name)) && !HEAD_ONLY.test(plain(name)));
  try {
    const match = matchGates(manifest, { ...head, headers: [...head.headers, ...kept] });
    return needsBody(match) || match.skills.length > 0 || match.host.length > 0 || match.after ? [] : kept;
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}
