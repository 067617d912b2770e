import { allows, type Origin, splitPattern } from '../network/hosts.js';
import type { RequestHead } from '../request/head.js';

/** Where one of the operator's secrets goes. The secret itself is known to the proxy alone. */
export interface Credential {
  name: string;
  header: string;
  prefix: string;
  /** Those of its skill. */
  hosts: string[];
}

/** As narrow as letting out: TLS only, and only the ports that the skill allows. */
export function credentialsFor(credentials: Credential[], origin: Origin): Credential[] {
  if (origin.scheme !== 'https') return [];
  return credentials.filter(({ hosts }) => hosts.some((host) => allows(splitPattern(host), origin)));
}

/** What the agent put in a credential's header is never sent, so it is not judged either. */
export function withoutHeadersOf(credentials: Credential[], head: RequestHead): RequestHead {
  if (credentials.length === 0) return head;
  const replaced = credentials.map(({ header }) => header.toLowerCase());
  return { ...head, headers: head.headers.filter(([name]) => !replaced.includes(name.toLowerCase())) };
}
