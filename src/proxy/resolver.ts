/**
 * Looks up names so that a slow one delays no other. Node runs only two look-ups at a time, and cannot call one off. So
 * agents get one of the two, and whatever waits for it goes to a second process, which has many threads.
 */
import { type ChildProcess, fork } from 'node:child_process';
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { fileURLToPath } from 'node:url';
import { Lanes } from './lanes.js';
import { CONNECT_TIMEOUT_MS, timedOut } from './sockets.js';

const OVERFLOW_AFTER_MS = 100;
const OVERFLOW_SLOTS = 128;
const OVERFLOW_SLOTS_PER_AGENT = 16;
const IDLE_MS = 60_000;

/** By way of its folder, because this module is also packed into cli/proxy.js. */
const PROGRAM = '../proxy/resolver-process.js';

/** A look-up that has begun. */
export interface Lookup {
  addresses: Promise<LookupAddress[]>;
}

export interface Resolved {
  id: number;
  addresses?: LookupAddress[];
  code?: string | undefined;
}

const ownSlot = new Lanes(1);
const agentSlots = new Lanes(OVERFLOW_SLOTS_PER_AGENT);
const overflowSlots = new Lanes(OVERFLOW_SLOTS);

/** Rejects if the look-up's turn has not come in time, so that a backlog ends soon after its cause. */
export function beginLookup(name: string, agent: string): Promise<Lookup> {
  return new Promise((resolve, reject) => {
    let isWaiting = true;
    const stopWaiting = (): void => {
      isWaiting = false;
      clearTimeout(overflow);
      clearTimeout(deadline);
    };
    const beginWith = (find: () => Promise<LookupAddress[]>) => async (): Promise<void> => {
      if (!isWaiting) return;
      stopWaiting();
      const addresses = find();
      resolve({ addresses });
      await addresses.catch(() => undefined);
    };
    const overflow = setTimeout(() => {
      const begin = beginWith(() => lookUpElsewhere(name));
      void agentSlots.run(agent, () => overflowSlots.run('', begin));
    }, OVERFLOW_AFTER_MS);
    const deadline = setTimeout(() => {
      stopWaiting();
      reject(timedOut());
    }, CONNECT_TIMEOUT_MS).unref();
    void ownSlot.run(
      '',
      beginWith(() => lookup(name, { all: true })),
    );
  });
}

interface Overflow {
  child: ChildProcess;
  waiting: Map<number, (resolved: Resolved) => void>;
}

let running: Overflow | undefined;
let lastId = 0;

async function lookUpElsewhere(name: string): Promise<LookupAddress[]> {
  const { child, waiting } = (running ??= startOverflow());
  const id = ++lastId;
  const { addresses, code } = await new Promise<Resolved>((resolve) => {
    waiting.set(id, resolve);
    child.send({ id, name });
  });
  if (addresses) return addresses;
  throw Object.assign(new Error(`could not look up ${name}`), { code });
}

function startOverflow(): Overflow {
  // libuv gives look-ups half of its threads.
  const env = { ...process.env, UV_THREADPOOL_SIZE: String(2 * OVERFLOW_SLOTS) };
  const child = fork(fileURLToPath(new URL(PROGRAM, import.meta.url)), { env, stdio: 'ignore', detached: true });
  const waiting: Overflow['waiting'] = new Map();
  const end = (): void => {
    if (running?.child === child) running = undefined;
    child.kill('SIGKILL');
    for (const [id, resolve] of waiting) resolve({ id, code: 'EAI_AGAIN' });
  };
  const idle = setTimeout(() => waiting.size === 0 && end(), IDLE_MS).unref();
  child.on('error', end).on('exit', end);
  child.on('message', (resolved: Resolved) => {
    waiting.get(resolved.id)?.(resolved);
    waiting.delete(resolved.id);
    idle.refresh();
  });
  child.unref();
  child.channel?.unref();
  return { child, waiting };
}
