/** Decides which of the operator's credentials are added to a request. */
import { allows, type Origin, splitPattern } from '../network/hosts.js';
import type { RequestHead } from '../request/head.js';

/** Says where one of the operator's secrets is sent. Only the proxy knows the secret itself. */
export interface Credential {
  name: string;
  header: string;
  prefix: string;
  /** The hosts of the credential's skill. */
  hosts: string[];
}

/** Matches strictly: a secret is sent only over TLS, and only to the ports that the skill allows. */
export function credentialsFor(credentials: Credential[], origin: Origin): Credential[] {
  if (origin.scheme !== 'https') return [];
  return credentials.filter(({ hosts }) => hosts.some((host) => allows(splitPattern(host), origin)));
}

/**
 * Removes the headers that credentials replace. The agent's values for them are never sent, so gates do not see them
 * either.
 */
export function withoutHeadersOf(credentials: Credential[], head: RequestHead): RequestHead {
  if (credentials.length === 0) return head;
  const replaced = credentials.map(({ header }) => header.toLowerCase());
  return { ...head, headers: head.headers.filter(([name]) => !replaced.includes(name.toLowerCase())) };
}
