import { randomBytes, randomUUID } from 'node:crypto';

/** `apr_…`, `pol_…`: unguessable, and safe in a URL or a status line. */
export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/** For the tables that grow with every request: it begins with the time, so that an index grows at one end. */
export function newOrderedId(prefix: string): string {
  const random = randomUUID();
  return `${prefix}_${Date.now().toString(16).padStart(12, '0')}${random.slice(0, 8)}${random.slice(-12)}`;
}

/** 256 bits, URL-safe. The prefix lets a secret scanner, or a person, tell what has leaked. */
export function newSecret(prefix: string): string {
  return `${prefix}_${randomBytes(32).toString('base64url')}`;
}
