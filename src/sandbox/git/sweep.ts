/** Has what an agent left behind disabled when the run ends, however it ends. */
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serialize } from 'node:v8';
import type { Confines } from '../sandbox.js';
import { disableLeftovers, type Snapshot, snapshotOf } from './leftovers.js';

const SWEEPER = fileURLToPath(new URL('sweeper.js', import.meta.url));

export interface Handover {
  snapshot: Snapshot;
  /** The process that all the agent's others end with. */
  init: number | undefined;
}

/**
 * Gives what to call when the agent has ended. If this process fails first, it is called then, and if this process is
 * killed, another does the work. So an agent gains nothing by either. `stop` must leave none of its processes running.
 */
export function sweepAtEnd({ plan, folder, say }: Confines, agent?: { init: number; stop(): void }): () => void {
  const snapshot = snapshotOf(plan, folder);
  const file = join(folder, 'handover');
  writeFileSync(file, serialize({ snapshot, init: agent?.init } satisfies Handover));
  // Its input ends when this process does. Until then it costs only a shell.
  const deputy = spawn('/bin/sh', ['-c', 'read -r _; exec "$@"', 'sh', process.execPath, SWEEPER, file], {
    env: { PATH: process.env.PATH },
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  deputy.unref();
  (deputy.stdin as Socket).unref();

  const sweep = (): void => {
    process.off('exit', sweep);
    agent?.stop();
    disableLeftovers(snapshot, say);
    deputy.kill('SIGKILL');
  };
  process.on('exit', sweep);
  return sweep;
}
