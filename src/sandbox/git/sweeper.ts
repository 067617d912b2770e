/** The program that clears up after a `run` that was killed. It takes the file that sweep.ts wrote in the run's folder. */
import { readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { deserialize } from 'node:v8';
import { hasEnded, signal } from '../linux/proc.js';
import { say } from '../say.js';
import { disableLeftovers } from './leftovers.js';
import type { Handover } from './sweep.js';

const file = process.argv[2]!;
const { snapshot, init } = deserialize(readFileSync(file)) as Handover;
// The terminal may be gone too.
process.stderr.on('error', () => undefined);
if (init !== undefined) while (!hasEnded(init)) signal(init, 'SIGKILL');
disableLeftovers(snapshot, say);
rmSync(dirname(file), { recursive: true, force: true });
