/** Computes the key by which the ledger recognises a retry of a request that it has already allowed. */
import { digestOf } from '../digest.js';
import type { Gate } from '../gate.js';
import { type Fields, HEADER_FIELD } from '../request/fields.js';
import { changesWithEachTry } from '../request/free-headers.js';
import { endToEnd, type RequestHead, valuesOf } from '../request/head.js';

/** Upstream might ignore an idempotency key of any other form, and treat each retry as a new request. */
const PLAIN_KEY = /^[!-~]{1,255}$/;

/**
 * Undefined unless the gate declares `idempotency` and the request has a usable key. Upstream may scope that key by
 * account or by the whole body, so the authorization headers and the body's free values are hashed too.
 */
export function retryKeyOf(gate: Gate, bound: Fields, head: RequestHead, bodyDigest: string): string | undefined {
  const { idempotency } = gate;
  // Upstream would not recognise a second stream as a repeat, of a first one or of an ordinary request.
  if (idempotency === undefined || head.upgrade) return undefined;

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
