/**
 * Resolves host names so that a slow look-up delays no other.
 *
 * Node runs only two look-ups at a time, and cannot cancel one. Agents get one of those two slots. A look-up that has
 * to wait for it goes to a child process, which has many threads.
 */
import { fork } from 'node:child_process';
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { AgentQueues } from '../io/agent-queues.js';
import { CONNECT_TIMEOUT_MS, timedOut } from '../io/sockets.js';

const OVERFLOW_AFTER_MS = 100;
const OVERFLOW_SLOTS = 128;
const OVERFLOW_SLOTS_PER_AGENT = 16;
const IDLE_MS = 60_000;
/** The id of the empty message that the child process sends when it is ready. */
const READY = 0;

/** Resolved by Node at run time, because the build also bundles this module into a file in another folder. */
const PROGRAM = import.meta.resolve('#src/proxy/upstream/resolver-process.js');

/** A look-up that has begun. */
export interface Lookup {
  addresses: Promise<LookupAddress[]>;
}

export interface Resolved {
  id: number;
  addresses?: LookupAddress[];
  code?: string | undefined;
}

const ownSlot = pLimit(1);
const agentSlots = new AgentQueues(OVERFLOW_SLOTS_PER_AGENT);
const overflowSlots = pLimit(OVERFLOW_SLOTS);

/** The child process failed. This says nothing about whether the name resolves. */
export class ResolverFailure extends Error {
  readonly code = 'ERESOLVER';
}

type Find = (name: string) => Promise<LookupAddress[]>;

/**
 * Resolves when the look-up starts. Rejects if it has not started in time, so that a backlog clears soon after its
 * cause does.
 */
export function beginLookup(name: string, agent: string): Promise<Lookup> {
  return new Promise((resolve, reject) => {
    let isWaiting = true;
    const stopWaiting = (): void => {
      isWaiting = false;
      clearTimeout(overflow);
      clearTimeout(deadline);
    };
    const begin = async (find: Find): Promise<void> => {
      if (!isWaiting) return;
      stopWaiting();
      const addresses = find(name);
      resolve({ addresses });
      await addresses.catch(() => undefined);
    };
    const beginInChild = async (): Promise<void> => {
      if (isWaiting) await begin(await (childResolver ??= startChild()));
    };
    const overflow = setTimeout(() => {
      // If the child process cannot start, the look-up keeps waiting for this process's slot.
      agentSlots.run(agent, () => overflowSlots(beginInChild)).catch(() => undefined);
    }, OVERFLOW_AFTER_MS);
    const deadline = setTimeout(() => {
      stopWaiting();
      reject(timedOut());
    }, CONNECT_TIMEOUT_MS).unref();
    void ownSlot(() => begin((each) => lookup(each, { all: true })));
  });
}

let childResolver: Promise<Find> | undefined;

/** Resolves when the child process is ready, so that its start-up time is not mistaken for a slow DNS answer. */
function startChild(): Promise<Find> {
  // libuv gives look-ups half of its threads.
  const env = { ...process.env, UV_THREADPOOL_SIZE: String(2 * OVERFLOW_SLOTS) };
  const child = fork(fileURLToPath(PROGRAM), { env, stdio: 'ignore', detached: true });
  const waiting = new Map<number, { resolve(found: LookupAddress[]): void; reject(error: Error): void }>();
  const expect = (id: number): Promise<LookupAddress[]> =>
    new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  let lastId = READY;
  const ready = expect(READY).then((): Find => (name) => {
    child.send({ id: ++lastId, name });
    return expect(lastId);
  });

  const end = (): void => {
    if (childResolver === ready) childResolver = undefined;
    child.kill('SIGKILL');
    for (const each of waiting.values()) each.reject(new ResolverFailure('the process that looks up names ended'));
  };
  const idle = setTimeout(() => waiting.size === 0 && end(), IDLE_MS).unref();
  child.on('error', end).on('exit', end);
  child.on('message', ({ id, addresses, code }: Resolved) => {
    if (addresses) waiting.get(id)?.resolve(addresses);
    else waiting.get(id)?.reject(Object.assign(new Error(`the look-up failed with ${code}`), { code }));
    waiting.delete(id);
    idle.refresh();
  });
  child.unref();
  child.channel?.unref();
  return ready;
}
