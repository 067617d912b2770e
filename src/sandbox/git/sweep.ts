/** Has what an agent left behind disabled when the run ends, however it ends. */
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serialize } from 'node:v8';
import type { Confines } from '../sandbox.js';
import { disableLeftovers, snapshotOf } from './leftovers.js';

const SWEEPER = fileURLToPath(new URL('sweeper.js', import.meta.url));

/** Its input ends when this process does. Until then it costs only a shell. */
const DEPUTY = 'while read -r pid; do set -- "$@" "$pid"; done; exec "$@"';

export interface Sweep {
  /** To be called when the agent has ended. */
  now(): void;
  /** Names a process of the agent's, or by a negative number a group, to be ended if this one is killed. */
  alsoKill(pid: number): void;
}

/** If this process fails first, it sweeps then, and if it is killed, another does. So an agent gains nothing by either. */
export function sweepAtEnd({ plan, folder, say }: Confines): Sweep {
  const snapshot = snapshotOf(plan, folder);
  const file = join(folder, 'snapshot');
  writeFileSync(file, serialize(snapshot));
  const deputy = spawn('/bin/sh', ['-c', DEPUTY, 'sh', process.execPath, SWEEPER, file], {
    env: { PATH: process.env.PATH },
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  deputy.unref();
  (deputy.stdin as Socket).unref().on('error', () => undefined);

  const now = (): void => {
    process.off('exit', now);
    disableLeftovers(snapshot, say);
    deputy.kill('SIGKILL');
  };
  process.on('exit', now);
  return { now, alsoKill: (pid) => void deputy.stdin.write(`${pid}\n`) };
}
