/** Describes how sending a request upstream ended, and turns network errors into refusals. */
import { hostOf } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { BodyVerdict } from '../../protocol/ledger.js';
import type { Exchange } from '../downstream/exchange.js';
import { clientLeft } from '../refusals/responses.js';

/**
 * Known as soon as upstream's status is. If it holds a refusal, nothing has been written to the client yet. An
 * undecrypted tunnel has no status. `body` follows later, for an API that can refuse with status 200.
 */
export type SendResult =
  | { outcome: 'sent'; status: number | undefined; body?: Promise<BodyVerdict | undefined> | undefined }
  | { outcome: 'not_sent' | 'unknown'; refusal: Refusal };

const UNKNOWN_ISSUER = /^(UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|SELF_SIGNED|DEPTH_ZERO_SELF_SIGNED)/;

/**
 * The request is known not to have reached upstream, even if it was written to a connection: a proxy in between refused
 * it.
 */
export class NeverArrived extends Refusal {}

export function codeOf(error: Error & { code?: unknown }): string {
  return typeof error.code === 'string' ? error.code : error.name;
}

export function failedSend(head: RequestHead, cause: Error, connected: boolean): SendResult {
  const outcome = connected && !(cause instanceof NeverArrived) ? 'unknown' : 'not_sent';
  if (cause instanceof Refusal) return { outcome, refusal: cause };

  const host = hostOf(head.origin);
  const code = codeOf(cause);
  const advice = UNKNOWN_ISSUER.test(code)
    ? ' If its CA is a private one, an operator can add it to egress.ca_files.'
    : '';
  const timedOut = code === 'ETIMEDOUT';
  const message = connected
    ? `${host} ${timedOut ? 'did not answer in time' : `gave no usable answer (${code})`}. ` +
      'The request may have arrived: check before you send it again.'
    : `Not sent: no connection could be made to ${host} (${code}).${advice}`;
  const refusal = new Refusal(timedOut ? 'upstream_timeout' : 'upstream_unreachable', message, {}, { cause });
  return { outcome, refusal };
}

export function whenClientLeaves(exchange: Exchange): AbortSignal {
  const controller = new AbortController();
  exchange.whenOver(() => controller.abort(clientLeft()));
  return controller.signal;
}
