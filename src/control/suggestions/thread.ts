/** Runs `worker.ts`, one act at a time, with limits on time and memory. */
import pLimit from 'p-limit';
import type { Act, Suggestion } from '../../engine/suggestions/for-act.js';
import { runWorker } from '../threads/run-worker.js';

const LIMITS = { seconds: 20, heapMib: 256 };
/** A history within both of these takes less time than starting a thread. */
const [SHORT_REQUESTS, SHORT_CHARACTERS] = [300, 100_000];

const oneAtATime = pLimit(1);

export function isLong({ requests }: Act): boolean {
  const characters = requests.reduce((sum, { bound, undeclared }) => sum + bound.length + undeclared.length, 0);
  return requests.length > SHORT_REQUESTS || characters > SHORT_CHARACTERS;
}

/** A history that is past the limits gets no suggestions. */
export async function suggestInThread(act: Act): Promise<Suggestion[]> {
  return (await oneAtATime(() => runWorker<Suggestion[]>(new URL('worker.js', import.meta.url), act, LIMITS))) ?? [];
}
