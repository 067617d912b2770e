/** The worker thread that parses large bodies for body-readers.ts. Any error other than a refusal ends the thread. */
import { constants, setPriority } from 'node:os';
import { parentPort } from 'node:worker_threads';
import { Refusal } from '../../engine/refusal.js';
import type { Rewritten } from '../../engine/request/body.js';
import { type Outcome, run, type Task } from './reading-tasks.js';

// Only Linux gives each thread a priority of its own.
if (process.platform === 'linux') setPriority(constants.priority.PRIORITY_BELOW_NORMAL);

const port = parentPort!;
const slices: Uint8Array[] = [];

// The main thread sends a body in slices, and then the task to run on it.
port.on('message', (message: Uint8Array | Task) => {
  if (message instanceof Uint8Array) return void slices.push(message);
  try {
    const result = run(message, Buffer.concat(slices.splice(0)));
    // Transfer the memory, since a copy would be made on the main thread. A small Buffer shares its memory with others,
    // and cannot be transferred.
    const body = Buffer.isBuffer(result) ? result : (result as Partial<Rewritten>).serialised;
    const ownsItsMemory = body !== undefined && body.byteLength === body.buffer.byteLength;
    port.postMessage({ result } satisfies Outcome, ownsItsMemory ? [body.buffer as ArrayBuffer] : []);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    port.postMessage(
      { refusal: { code: error.code, message: error.message, details: error.details } } satisfies Outcome,
      [],
    );
  }
});
