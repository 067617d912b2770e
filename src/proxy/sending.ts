import { hostOf } from '../engine/hosts.js';
import { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';

/** How a send went, known as soon as upstream's status is. With a refusal, nothing has been written to the client. */
export type Sending = { outcome: 'sent'; status: number } | { outcome: 'not_sent' | 'unknown'; refusal: Refusal };

const TIMEOUTS = ['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'ETIMEDOUT'];

export function failedSending(head: RequestHead, cause: Error & { code?: unknown }, connected: boolean): Sending {
  const outcome = connected ? 'unknown' : 'not_sent';
  if (cause instanceof Refusal) return { outcome, refusal: cause };

  const host = hostOf(head.origin);
  const code = typeof cause.code === 'string' ? cause.code : cause.name;
  const timedOut = TIMEOUTS.includes(code);
  const message = connected
    ? `${host} ${timedOut ? 'did not answer in time' : `gave no usable answer (${code})`}. ` +
      'The request may have arrived: check before you send it again.'
    : `Not sent: no connection could be made to ${host} (${code}).`;
  const refusal = new Refusal(timedOut ? 'upstream_timeout' : 'upstream_unreachable', message, {}, { cause });
  return { outcome, refusal };
}

/** No fault of upstream's, so it has a code of its own: an operator is paged for upstream's. */
export function clientLeft(): Refusal {
  return new Refusal('client_left', "The client's connection closed before there was an answer.");
}
