/** Puts together the request that goes upstream: its final headers, and the body that they describe. */
import { Readable } from 'node:stream';
import type { SecureContext } from 'node:tls';
import type { Rewritten } from '../../engine/request/body.js';
import { endToEnd, type Header, type RequestHead, withoutHeaders } from '../../engine/request/head.js';

/**
 * The body to send: one that was serialised again, one that is unchanged in memory or on disk, or undefined to stream it
 * from the agent.
 */
export type Payload = Rewritten | Buffer | Readable | undefined;

/** Once credentials have been added, this holds secrets. Only the code that sends it upstream may see it. */
export interface Outgoing {
  head: RequestHead;
  /** Undefined if the body is to be streamed. */
  body: Buffer | undefined;
  /** The agent's body as the proxy stored it on disk. It is streamed in place of the agent's connection. */
  stored?: Readable;
  /** Whether `body` differs from the agent's. Its length is then sent in place of the agent's framing. */
  isRewritten: boolean;
  /** Changes the body as it is sent, and keeps its length. */
  recode?: (chunks: Iterable<Buffer> | AsyncIterable<Buffer>) => AsyncIterable<Buffer>;
  /** The TLS client certificate to present. */
  certificate?: { fingerprint: string; context: SecureContext };
  /** What to mask if the response repeats it. */
  masked?: Buffer[];
}

/** The proxy answers `Expect` itself before it reads a body. */
const DROPPED_IF_READ = ['expect'];
const DROPPED_IF_PARSED = [...DROPPED_IF_READ, 'content-type', 'content-encoding', 'trailer'];
const FRAMING = ['content-length', 'transfer-encoding'];

/** Unless `isWhole`, only the body's start was read, as for a git push. That was put back, and streams with the rest. */
export function outgoingOf(head: RequestHead, payload: Payload, isWhole: boolean): Outgoing {
  const kept = endToEnd(head.headers, FRAMING);
  if (payload instanceof Readable) {
    const headers = withoutHeaders(kept, DROPPED_IF_READ);
    return { head: { ...head, headers }, body: undefined, stored: payload, isRewritten: false };
  }
  if (payload === undefined || Buffer.isBuffer(payload)) {
    const headers = payload ? withoutHeaders(kept, DROPPED_IF_READ) : kept;
    return { head: { ...head, headers }, body: isWhole ? payload : undefined, isRewritten: false };
  }
  const headers = withoutHeaders(kept, DROPPED_IF_PARSED);
  if (payload.contentType !== '') headers.push(['Content-Type', payload.contentType]);
  const labelled = { head: { ...head, headers }, body: undefined, isRewritten: false };
  return isWhole ? withBody(labelled, payload.serialised) : labelled;
}

export function withBody(outgoing: Outgoing, body: Buffer): Outgoing {
  const headers = withoutHeaders(outgoing.head.headers, FRAMING);
  headers.push(['Content-Length', String(body.length)]);
  return { ...outgoing, head: { ...outgoing.head, headers }, body, isRewritten: true };
}

/** Each header replaces any that has its name. */
export function withHeaders(outgoing: Outgoing, ...added: Header[]): Outgoing {
  const names = added.map(([name]) => name.toLowerCase());
  return {
    ...outgoing,
    head: { ...outgoing.head, headers: [...withoutHeaders(outgoing.head.headers, names), ...added] },
  };
}
