/** The work whose cost an agent chooses, by the body that it sends. Each task is pure, so any thread can run it. */
import { readCalls } from '../engine/call.js';
import { rpcCallsIn } from '../engine/cancellation.js';
import type { Cover } from '../engine/cover.js';
import type { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';

export type Task = { name: 'calls'; cover: Cover; head: RequestHead } | { name: 'rpc' };

/** What a thread sends back. */
export type Outcome = { result: unknown } | { refusal: Pick<Refusal, 'code' | 'message' | 'details'> };

export function run(task: Task, bytes: Buffer): unknown {
  return task.name === 'calls' ? readCalls(task.cover, task.head, bytes) : rpcCallsIn(bytes);
}
