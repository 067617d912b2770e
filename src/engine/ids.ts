import { randomBytes, randomUUID } from 'node:crypto';

/** `apr_…`, `pol_…`: unguessable, and safe in a URL or a status line. */
export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/** 256 bits, URL-safe. The prefix lets a secret scanner, or a person, tell what has leaked. */
export function newSecret(prefix: string): string {
  return `${prefix}_${randomBytes(32).toString('base64url')}`;
}
