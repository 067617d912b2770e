/** The parsing tasks whose cost depends on the body that an agent sends. Each is pure, so any thread can run it. */
import { type Call, readCalls } from '../../engine/calls/call.js';
import { rpcCallsIn } from '../../engine/calls/cancellation.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import type { Refusal } from '../../engine/refusal.js';
import { type Coding, unpack } from '../../engine/request/compression.js';
import { unpackMessages } from '../../engine/request/formats/grpc-frames.js';
import type { RequestHead } from '../../engine/request/head.js';

export type Task =
  | { name: 'calls' | 'rewrite'; match: GateMatch; head: RequestHead }
  | { name: 'rpc' }
  | { name: 'unpack'; coding: Coding; limit: number }
  | { name: 'unpackMessages'; coding: string; limit: number };

/**
 * The result of `calls`. It leaves out the rewritten body, which `rewrite` fetches, so that a refused request never
 * moves one to the main thread.
 */
export interface CallsRead {
  calls: Call[];
  isRewritten: boolean;
}

/** What a thread sends back. */
export type Outcome = { result: unknown } | { refusal: Pick<Refusal, 'code' | 'message' | 'details'> };

export function run(task: Task, bytes: Buffer): unknown {
  if (task.name === 'rpc') return rpcCallsIn(bytes);
  if (task.name === 'unpack') return unpack(bytes, task.coding, task.limit);
  if (task.name === 'unpackMessages') return unpackMessages(bytes, task.coding, task.limit);
  const { calls, body } = readCalls(task.match, task.head, bytes);
  return task.name === 'rewrite' ? body : ({ calls, isRewritten: body !== undefined } satisfies CallsRead);
}
