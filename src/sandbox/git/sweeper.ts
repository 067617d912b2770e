/** Cleans up after a `countersign run` that was killed. Its arguments are a snapshot file and the pids to kill. */
import { readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { deserialize } from 'node:v8';
import { hasEnded, signal } from '../proc.js';
import { say } from '../say.js';
import { disableLeftovers, type Snapshot } from './leftovers.js';

const [file = '', ...pids] = process.argv.slice(2);
// The terminal may be gone too.
process.stderr.on('error', () => undefined);
for (const pid of pids.map(Number))
  do signal(pid, 'SIGKILL');
  while (!hasEnded(pid));
disableLeftovers(deserialize(readFileSync(file)) as Snapshot, say);
rmSync(dirname(file), { recursive: true, force: true });
