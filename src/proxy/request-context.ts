/** What the pipeline has learned about one request, for its log line, its span, the metrics and the agent's activity. */
import type { Decision } from '../engine/activity.js';
import type { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';
import type { Entry } from '../ledger/entry.js';
import type { ApprovedFinding } from '../protocol/ledger.js';
import type { Answered } from '../protocol/messages.js';
import type { Turn } from './control/turn-cache.js';

/** One wait for a person, on the clock of `performance.now()`. `approvals` is empty if it ended without an answer. */
export interface Waited {
  startedAt: number;
  endedAt: number;
  approvals: Answered[];
}

/** Each step of the pipeline adds to this, and it ends as one log line. */
export interface RequestContext {
  decision: Decision;
  /** The agent key or turn token. It is never logged. */
  credential?: string;
  turn?: Turn;
  head?: RequestHead;
  /** Set once it counts against its agent's share of requests. */
  isCounted?: true;
  entry?: Entry;
  /** The approvals that it last raised. */
  raised?: string[];
  /** The approval or the policy that allowed each of the entry's calls. */
  spent?: ApprovedFinding[];
  /** The time until the first verdict. It leaves out any time spent waiting for a person. */
  decidedInMs?: number;
  wasHeld?: true;
  waits?: Waited[];
  /** Set if its agent was suspended while the pipeline was working on it. */
  wasInterrupted?: true;
  /** Set for a request that is neither logged nor counted. */
  isRoutine?: true;
  status?: number;
  refusal?: Refusal;
}
