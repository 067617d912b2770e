/** Hashes bytes and plain data, for keys and for a manifest's root. */
import { hash } from 'node:crypto';

/** SHA-256, in base64url. */
export function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}

/**
 * Hashes plain data, ignoring key order and undefined values. So adding an optional key to a format does not change old
 * hashes.
 */
export function digestOf(data: unknown): string {
  return digest(JSON.stringify(data, (_key, value: unknown) => withSortedKeys(value)));
}

function withSortedKeys(value: unknown): unknown {
  if (value === null || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}
