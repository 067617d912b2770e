/** Generates ids and secrets. */
import { randomBytes, randomUUID } from 'node:crypto';

/** An id such as `apr_…` or `pol_…`. It is unguessable, and safe in a URL or a status line. */
export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/**
 * An id for the tables that grow with every request. It begins with the time, so that an index grows only at one end.
 */
export function newOrderedId(prefix: string): string {
  const random = randomUUID();
  return `${prefix}_${Date.now().toString(16).padStart(12, '0')}${random.slice(0, 8)}${random.slice(-12)}`;
}

/** 256 bits, URL-safe. The prefix lets a secret scanner, or a person, tell what has leaked. */
export function newSecret(prefix: string): string {
  return `${prefix}_${randomBytes(32).toString('base64url')}`;
}

/** The secret of a person's session at the command line. */
export const newLoginSecret = (): string => newSecret('csl');

export const holdsLoginSecret = (authorization: string): boolean =>
  /(?:^|\s)csl_[\w-]{43}(?![\w-])/.test(authorization);
