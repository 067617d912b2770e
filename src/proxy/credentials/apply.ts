/** Adds a host's credentials to a request that has been allowed. */
import { grpcLabelOf } from '../../engine/request/grpc-head.js';
import type { Header } from '../../engine/request/head.js';
import { type Outgoing, withHeaders } from '../io/outgoing.js';
import type { Incoming, Opened } from './kinds/kind.js';

export interface ReadyCredential extends Opened {
  name: string;
  /** Each secret, in every form in which a response might repeat it. */
  masked: Buffer[];
}

/** Asks every credential, because each may refuse the request here. */
export function needsWholeBody(credentials: ReadyCredential[], incoming: Incoming): boolean {
  return credentials.filter((each) => each.needsWholeBody?.(incoming)).length > 0;
}

/** A signature must cover what the other credentials add, so the store puts a signing credential last. */
export async function addCredentials(
  credentials: ReadyCredential[],
  plain: Outgoing,
  incoming: Incoming,
): Promise<Outgoing> {
  let outgoing = plain;
  for (const credential of credentials) outgoing = await credential.addTo(outgoing, incoming);
  const masked = [...(outgoing.masked ?? []), ...credentials.flatMap((each) => each.masked)];
  if (masked.length === 0) return outgoing;
  // Ask for an uncompressed response, or a repeated secret could not be found in it.
  const forGrpc: Header[] = grpcLabelOf(plain.head.headers) ? [['grpc-accept-encoding', 'identity']] : [];
  return { ...withHeaders(outgoing, ['Accept-Encoding', 'identity'], ...forGrpc), masked };
}
