import { hash } from 'node:crypto';

/** SHA-256, URL-safe. */
export function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}

/** A hash of plain data that ignores key order and absent keys, so a key added to a format leaves old hashes alone. */
export function digestOf(data: unknown): string {
  return digest(JSON.stringify(data, (_key, value: unknown) => withSortedKeys(value)));
}

function withSortedKeys(value: unknown): unknown {
  if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}
