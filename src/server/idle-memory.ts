/**
 * Has an idle proxy give unused memory back to the system. Left alone, Node 24 keeps the 10 MB of garbage from starting
 * up for as long as the proxy is idle.
 */
import { setImmediate, setTimeout } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';

const CHECK_EVERY_MS = 5000;
const IDLE_UTILIZATION = 0.02;
/** A collection stops the proxy for about 50 ms, so it must be rare and worth it. */
const AT_MOST_EVERY_MS = 60_000;
const WORTH_BYTES = 2 * 2 ** 20;
/** A larger heap would stop it for longer, and is left to V8, which collects in small steps. */
const LARGEST_HEAP_BYTES = 48 * 2 ** 20;

const pause = (ms: number): Promise<void> => setTimeout(ms, undefined, { ref: false });

/** Unlike `gc()`, this also shrinks the young generation. A session within the process opens no port. */
async function collectEverything(): Promise<void> {
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // V8 holds a lock while it answers, and disconnecting takes the same one.
  await setImmediate();
  session.disconnect();
}

/** It runs for as long as the process does, and does not keep it alive. */
export async function releaseMemoryWhenIdle(checkEveryMs = CHECK_EVERY_MS): Promise<never> {
  let keptBytes = 0;
  for (;;) {
    const before = performance.eventLoopUtilization();
    await pause(checkEveryMs);
    if (performance.eventLoopUtilization(before).utilization > IDLE_UTILIZATION) continue;
    const { total_physical_size, used_heap_size } = getHeapStatistics();
    if (total_physical_size < keptBytes + WORTH_BYTES || used_heap_size > LARGEST_HEAP_BYTES) continue;
    // Node may be built without the inspector, or run with `--permission`. The memory is then left to V8.
    await collectEverything().catch(() => undefined);
    keptBytes = getHeapStatistics().total_physical_size;
    await pause(AT_MOST_EVERY_MS);
  }
}
