/**
 * Keeps memory low while streaming, by forcing a minor garbage collection every few megabytes.
 *
 * A chunk that has been forwarded keeps its memory until V8 next collects. Streaming makes little other garbage, so V8
 * would let 40 to 100 MB of chunks pile up. Collecting the young generation takes a fraction of a millisecond.
 */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/**
 * V8 counts these chunks against the room that the proxy's heap has to grow. At 8 MiB it runs full collections back to
 * back.
 */
const COLLECT_AFTER_BYTES = 2 * 1024 * 1024;

type Collect = (options: { type: 'minor' }) => void;

let collect: Collect | undefined;
let bytes = 0;

/** Call this for every chunk of a body or a tunnel. */
export function countStreamed(chunk: Buffer): void {
  bytes += chunk.length;
  if (bytes < COLLECT_AFTER_BYTES) return;
  bytes = 0;
  (collect ??= exposeCollector())({ type: 'minor' });
}

function exposeCollector(): Collect {
  setFlagsFromString('--expose-gc');
  return runInNewContext('gc') as Collect;
}
