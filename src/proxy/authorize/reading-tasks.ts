/** The work whose cost an agent chooses, by the body that it sends. Each task is pure, so any thread can run it. */
import { type Call, readCalls } from '../../engine/calls/call.js';
import { rpcCallsIn } from '../../engine/calls/cancellation.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import type { Refusal } from '../../engine/refusal.js';
import type { RequestHead } from '../../engine/request/head.js';

export type Task = { name: 'calls' | 'rewrite'; match: GateMatch; head: RequestHead } | { name: 'rpc' };

/** The body that would go upstream is left for `rewrite`, so that a refused request never brings one to the main thread. */
export interface CallsRead {
  calls: Call[];
  isRewritten: boolean;
}

/** What a thread sends back. */
export type Outcome = { result: unknown } | { refusal: Pick<Refusal, 'code' | 'message' | 'details'> };

export function run(task: Task, bytes: Buffer): unknown {
  if (task.name === 'rpc') return rpcCallsIn(bytes);
  const { calls, body } = readCalls(task.match, task.head, bytes);
  return task.name === 'rewrite' ? body : ({ calls, isRewritten: body !== undefined } satisfies CallsRead);
}
