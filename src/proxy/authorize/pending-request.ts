/** The state that the pipeline's steps share, from the moment that a request's agent is known. */
import type { RequestHead } from '../../engine/request/head.js';
import type { Turn } from '../control/turn-cache.js';
import type { Exchange } from '../downstream/exchange.js';
import type { RequestContext } from '../request-context.js';

export interface PendingRequest {
  readonly exchange: Exchange;
  readonly context: RequestContext;
  readonly credential: string;
  readonly head: RequestHead;
  /** Step 8 replaces this when it refreshes the credential. */
  turn: Turn;
  /** True while the steps are being repeated because that refresh gave a new manifest or a new turn. */
  isRepeatAfterRefresh: boolean;
  /** The ids of the approvals that this request has already waited for, and that were answered. */
  readonly answered: string[];
}
