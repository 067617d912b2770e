/** What the pipeline knows about one request. */
import type { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';
import type { Entry } from '../ledger/entry.js';
import type { Turn } from './control/turn-cache.js';

export const DECISIONS = ['ungated', 'policy', 'person', 'refused'] as const;
export type Decision = (typeof DECISIONS)[number];

/** What is known of a request so far. Each step of its way adds to it, and it ends as one log line. */
export interface RequestContext {
  decision: Decision;
  /** The agent key or turn token. It is never logged. */
  credential?: string;
  turn?: Turn;
  head?: RequestHead;
  entry?: Entry;
  /** To the first verdict. The time that a person takes is no part of it. */
  decidedInMs?: number;
  wasHeld?: true;
  /** Neither logged nor counted. */
  isRoutine?: true;
  status?: number;
  refusal?: Refusal;
}
