/** Lets `run` be started at the same moment as its server. */
import { setTimeout } from 'node:timers/promises';

const ASK_EVERY_MS = 100;

/** Waits without limit for a server that answers "starting", and for `silenceMs` for one that does not answer. */
export async function onceStarted<T extends object>(
  ask: () => Promise<T | 'starting' | 'silent'>,
  silenceMs: number,
): Promise<T | undefined> {
  const until = performance.now() + silenceMs;
  for (let isFirst = true; ; isFirst = false) {
    const answer = await ask();
    if (typeof answer === 'object') return answer;
    if (answer === 'silent' && performance.now() > until) return undefined;
    if (isFirst) console.error('countersign: waiting for the server to start.');
    await setTimeout(ASK_EVERY_MS);
  }
}
