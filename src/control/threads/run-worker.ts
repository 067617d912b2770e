/** Runs one job in a worker thread of its own, with limits on time and memory. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

export interface WorkerLimits {
  seconds: number;
  heapMib: number;
}

/** The worker gets `job` as its `workerData`, and posts one answer. Undefined if it passes a limit first. */
export async function runWorker<Answer>(file: URL, job: unknown, limits: WorkerLimits): Promise<Answer | undefined> {
  const resourceLimits = { maxOldGenerationSizeMb: limits.heapMib };
  const worker = new Worker(file, { workerData: job, execArgv: [], resourceLimits });
  try {
    const [answer] = await once(worker, 'message', { signal: AbortSignal.timeout(limits.seconds * 1000) });
    return answer as Answer;
  } catch (error) {
    if (!['ABORT_ERR', 'ERR_WORKER_OUT_OF_MEMORY'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    return undefined;
  } finally {
    await worker.terminate();
  }
}
