/** Parses large bodies on worker threads, so that one agent's body does not delay other agents. */
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import { type Call, readCalls } from '../../engine/calls/call.js';
import { type RpcCalls, rpcCallsIn } from '../../engine/calls/cancellation.js';
import { needsBody } from '../../engine/matching/buffering.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import { Refusal } from '../../engine/refusal.js';
import type { Rewritten } from '../../engine/request/body.js';
import { type Coding, unpack } from '../../engine/request/compression.js';
import { unpackMessages } from '../../engine/request/formats/grpc-frames.js';
import type { RequestHead } from '../../engine/request/head.js';
import { AgentQueues } from '../io/agent-queues.js';
import type { CallsRead, Outcome, Task } from './reading-tasks.js';

/**
 * Bodies up to this size are parsed on the main thread. The worst case takes about a millisecond, too little to be
 * worth a thread.
 */
const INLINE_BYTES = 4096;
const MAX_THREADS = 4;
const SLICE_BYTES = 256 * 1024;
const IDLE_MS = 60_000;

/** Resolved by Node at run time, because the build also bundles this module into a file in another folder. */
const THREAD = import.meta.resolve('#src/proxy/authorize/reading-thread.js');

interface Read {
  calls: Call[];
  /** Gives the body to send in place of the original. Undefined if the original is plain, and can be sent unchanged. */
  rewritten: (() => Promise<Rewritten> | Rewritten) | undefined;
}

/**
 * Each agent's bodies are parsed one at a time, so an agent takes at most one thread, or one place in the queue for
 * threads.
 */
export class BodyReaders {
  readonly #isSidecar: boolean;
  readonly #queues = new AgentQueues(1);
  readonly #threads = pLimit(MAX_THREADS);
  readonly #idle = new Map<Worker, NodeJS.Timeout>();

  /** A sidecar serves one agent and uses no threads. They would cost memory, and there is no other agent to protect. */
  constructor(isSidecar: boolean) {
    this.#isSidecar = isSidecar;
  }

  async calls(agent: string, match: GateMatch, head: RequestHead, bytes: Buffer | undefined): Promise<Read> {
    if (!bytes || !needsBody(match) || this.#isInline(bytes.length + (match.packed?.length ?? 0) + head.query.length)) {
      const { calls, body } = readCalls(match, head, bytes);
      return { calls, rewritten: body && (() => body) };
    }
    const { calls, isRewritten } = (await this.#enqueue(agent, { name: 'calls', match, head }, bytes)) as CallsRead;
    const rewritten = async (): Promise<Rewritten> => {
      const body = (await this.#enqueue(agent, { name: 'rewrite', match, head }, bytes)) as Rewritten;
      return { ...body, serialised: asBuffer(body.serialised) };
    };
    return { calls, rewritten: isRewritten ? rewritten : undefined };
  }

  /** A few bytes can unpack to many megabytes, so their number does not say whether a thread is needed. */
  async unpack(agent: string, bytes: Buffer, coding: Coding, limit: number): Promise<Buffer> {
    if (this.#isSidecar) return unpack(bytes, coding, limit);
    return asBuffer((await this.#enqueue(agent, { name: 'unpack', coding, limit }, bytes)) as Uint8Array);
  }

  /** Like `unpack`, for the messages of a gRPC call. */
  async unpackMessages(agent: string, bytes: Buffer, coding: string, limit: number): Promise<Buffer> {
    if (this.#isSidecar) return unpackMessages(bytes, coding, limit);
    return asBuffer((await this.#enqueue(agent, { name: 'unpackMessages', coding, limit }, bytes)) as Uint8Array);
  }

  async rpcCalls(agent: string, bytes: Buffer): Promise<RpcCalls> {
    if (this.#isInline(bytes.length)) return rpcCallsIn(bytes);
    return (await this.#enqueue(agent, { name: 'rpc' }, bytes)) as RpcCalls;
  }

  #isInline(size: number): boolean {
    return this.#isSidecar || size <= INLINE_BYTES;
  }

  #enqueue(agent: string, task: Task, bytes: Buffer): Promise<unknown> {
    return this.#queues.run(agent, () => this.#threads(() => this.#inThread(task, bytes)));
  }

  async #inThread(task: Task, bytes: Buffer): Promise<unknown> {
    const thread = this.#acquireThread();
    const [[outcome]] = (await Promise.all([once(thread, 'message'), send(thread, task, bytes)])) as [
      [Outcome],
      unknown,
    ];
    this.#releaseThread(thread);
    if ('result' in outcome) return outcome.result;
    throw new Refusal(outcome.refusal.code, outcome.refusal.message, outcome.refusal.details);
  }

  #acquireThread(): Worker {
    const [thread, timer] = [...this.#idle].at(-1) ?? [new Worker(new URL(THREAD))];
    clearTimeout(timer);
    this.#idle.delete(thread);
    thread.ref();
    return thread;
  }

  #releaseThread(thread: Worker): void {
    const end = (): void => {
      this.#idle.delete(thread);
      void thread.terminate();
    };
    thread.unref();
    this.#idle.set(thread, setTimeout(end, IDLE_MS).unref());
  }
}

/** Sends the body in slices, because other requests wait while the main thread copies. */
async function send(thread: Worker, task: Task, bytes: Buffer): Promise<void> {
  for (let offset = 0; offset < bytes.length; offset += SLICE_BYTES) {
    const slice = new Uint8Array(bytes.subarray(offset, offset + SLICE_BYTES));
    thread.postMessage(slice, [slice.buffer]);
    await setImmediate();
  }
  thread.postMessage(task, []);
}

/** A Buffer arrives from another thread as a plain Uint8Array. */
function asBuffer({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}
