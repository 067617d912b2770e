/** Makes sure that the git hooks and settings which an agent left are disabled when the run ends, however it ends. */
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { serialize } from 'node:v8';
import type { Confines } from '../sandbox.js';
import { disableLeftovers, snapshotOf } from './leftovers.js';

const SWEEPER = fileURLToPath(new URL('sweeper.js', import.meta.url));

/**
 * A watchdog script. It collects pids until its input closes, which happens when this process ends, and then starts the
 * sweeper. Until then it costs only a shell.
 */
const DEPUTY = 'while read -r pid; do set -- "$@" "$pid"; done; exec "$@"';

export interface Sweep {
  /** Sweeps now. Call it when the agent has ended. */
  now(): void;
  /** Registers a process of the agent's to kill if this process is killed. A negative number means a group. */
  alsoKill(pid: number): void;
}

/**
 * If this process exits early, it sweeps on exit. If it is killed, the watchdog sweeps. So an agent cannot avoid the
 * sweep by crashing or killing it.
 */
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
