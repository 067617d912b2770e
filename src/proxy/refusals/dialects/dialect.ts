import type { RpcCalls } from '../../../engine/calls/cancellation.js';
import type { Refusal } from '../../../engine/refusal.js';
import type { RequestHead } from '../../../engine/request/head.js';

export interface Refused {
  refusal: Refusal;
  head: RequestHead;
  /** As much of the body as was held. */
  body: Buffer | undefined;
  /** Reads that body as JSON-RPC. */
  rpcCalls(): Promise<RpcCalls | undefined>;
}

/** With no `status`, the refusal keeps its own. */
export interface Wording {
  status?: 200;
  contentType: string;
  body: string;
}

/** Words a refusal so that one kind of client shows it. Undefined where the ordinary answer must do. */
export type Dialect = (refused: Refused) => Promise<Wording | undefined> | Wording | undefined;

export const JSON_TYPE = 'application/json';
