/** Creates pipes for the sandbox's standard streams and start signal. */
import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Tools } from './tools.js';

/** Makes a real pipe, because Node's own "pipes" are sockets. Its path exists only while `open` runs. */
export function makePipe<Ends>(tools: Tools, folder: string, open: (path: string) => Ends): Ends {
  const path = join(folder, 'pipe');
  spawnSync(tools('mkfifo'), [path], { env: {} });
  const ends = open(path);
  rmSync(path);
  return ends;
}
