import { digestOf } from '../digest.js';
import type { Gate } from '../gate.js';
import { type Fields, HEADER_FIELD } from '../request/fields.js';
import { changesWithEachTry } from '../request/free-headers.js';
import { endToEnd, type RequestHead, valuesOf } from '../request/head.js';

/** Upstream might ignore any other, and take each try for a new request. */
const PLAIN_KEY = /^[!-~]{1,255}$/;

/**
 * What a retry of this request would share with it, for a gate that declares `idempotency`. Upstream may scope a key
 * by account, or by the whole body, so authorisation and the body's free values count here too.
 */
export function retryKeyOf(gate: Gate, bound: Fields, head: RequestHead, bodyDigest: string): string | undefined {
  const { idempotency } = gate;
  if (idempotency === undefined) return undefined;

  const headers = endToEnd(head.headers);
  const key: unknown = idempotency.startsWith(HEADER_FIELD)
    ? valuesOf(headers, idempotency.slice(HEADER_FIELD.length).toLowerCase()).join(', ')
    : JSON.parse(bound.get(idempotency) ?? 'null');
  if (typeof key !== 'string' || !PLAIN_KEY.test(key)) return undefined;

  const free = new Set(gate.free.map((field) => field.toLowerCase()));
  const lasting = headers
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .filter(([name]) => !changesWithEachTry(name) && !free.has(HEADER_FIELD + name))
    .toSorted(([a], [b]) => a.localeCompare(b));
  return digestOf([gate.key, key, head.method, head.origin, head.path, head.query, lasting, bodyDigest]);
}
