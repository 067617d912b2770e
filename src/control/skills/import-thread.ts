/** Runs an OpenAPI import in a worker thread, with limits on time, memory and concurrency. */
import { ApiError, invalid } from '../responses/errors.js';
import { runWorker } from '../threads/run-worker.js';
import type { ImportAnswer, Imported, ImportJob } from './import-worker.js';

const LIMITS = { seconds: 80, heapMib: 768 };
const MAX_AT_ONCE = 2;

let running = 0;

/** Only the worker loads the parser, so its memory is freed when the worker ends. */
export async function importInThread(job: ImportJob): Promise<Imported> {
  if (running >= MAX_AT_ONCE) throw new ApiError('too_many_attempts', 'Other imports are running. Try again shortly.');
  running++;
  const answer = await runWorker<ImportAnswer>(new URL('import-worker.js', import.meta.url), job, LIMITS).finally(
    () => running--,
  );
  if (!answer)
    throw invalid('document', `It takes more than ${LIMITS.seconds} seconds or ${LIMITS.heapMib} MiB to read.`);
  if ('cause' in answer) throw invalid(answer.input, answer.cause);
  return answer;
}
