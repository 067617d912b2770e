/** Runs an OpenAPI import in a worker thread, with limits on time, memory and concurrency. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { ApiError, invalid } from '../responses/errors.js';
import type { ImportAnswer, Imported, ImportJob } from './import-worker.js';

const [MAX_SECONDS, MAX_HEAP_MIB, MAX_AT_ONCE] = [80, 768, 2];

let running = 0;

/** Only the worker loads the parser, so its memory is freed when the worker ends. */
export async function importInThread(job: ImportJob): Promise<Imported> {
  if (running >= MAX_AT_ONCE) throw new ApiError('too_many_attempts', 'Other imports are running. Try again shortly.');
  const worker = new Worker(new URL('import-worker.js', import.meta.url), {
    workerData: job,
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB },
  });
  running++;
  try {
    const signal = AbortSignal.timeout(MAX_SECONDS * 1000);
    const [answer] = (await once(worker, 'message', { signal })) as [ImportAnswer];
    if ('cause' in answer) throw invalid(answer.input, answer.cause);
    return answer;
  } catch (error) {
    if (!['ABORT_ERR', 'ERR_WORKER_OUT_OF_MEMORY'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    throw invalid('document', `It takes more than ${MAX_SECONDS} seconds or ${MAX_HEAP_MIB} MiB to read.`);
  } finally {
    running--;
    await worker.terminate();
  }
}
