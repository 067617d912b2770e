/** Runs `worker.ts`, one act at a time, with limits on time and memory. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import type { Act, Suggestion } from '../../engine/suggestions/for-act.js';

const [MAX_SECONDS, MAX_HEAP_MIB] = [20, 256];
/** A history within both of these takes less time than starting a thread. */
const [SHORT_REQUESTS, SHORT_CHARACTERS] = [300, 100_000];

const oneAtATime = pLimit(1);

export function isLong({ requests }: Act): boolean {
  const characters = requests.reduce((sum, { bound, undeclared }) => sum + bound.length + undeclared.length, 0);
  return requests.length > SHORT_REQUESTS || characters > SHORT_CHARACTERS;
}

/** A history that is past the limits gets no suggestions. */
export function suggestInThread(act: Act): Promise<Suggestion[]> {
  return oneAtATime(async () => {
    const worker = new Worker(new URL('worker.js', import.meta.url), {
      workerData: act,
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB },
    });
    try {
      const [suggestions] = await once(worker, 'message', { signal: AbortSignal.timeout(MAX_SECONDS * 1000) });
      return suggestions as Suggestion[];
    } catch (error) {
      if (!['ABORT_ERR', 'ERR_WORKER_OUT_OF_MEMORY'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
      return [];
    } finally {
      await worker.terminate();
    }
  });
}
