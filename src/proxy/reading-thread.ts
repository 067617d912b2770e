/** A worker thread that reads large bodies for readers.ts. Any error but a refusal ends it. */
import { constants, setPriority } from 'node:os';
import { parentPort } from 'node:worker_threads';
import type { Reading } from '../engine/call.js';
import { Refusal } from '../engine/refusal.js';
import { asBuffer, type Outcome, run, type Task } from './reading-tasks.js';

// Only Linux gives each thread a priority of its own.
if (process.platform === 'linux') setPriority(constants.priority.PRIORITY_BELOW_NORMAL);

const port = parentPort!;
port.on('message', ([task, bytes]: [Task, Uint8Array]) => {
  try {
    const result = run(task, asBuffer(bytes));
    // Handed over, since a copy would be made on the main thread. A small Buffer shares its memory with others.
    const body = (result as Partial<Reading>).body?.serialised;
    const isAlone = body !== undefined && body.byteLength === body.buffer.byteLength;
    port.postMessage({ result } satisfies Outcome, isAlone ? [body.buffer as ArrayBuffer] : []);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { code, message, details } = error;
    port.postMessage({ refusal: { code, message, details } } satisfies Outcome, []);
  }
});
