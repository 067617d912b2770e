/** Starts a command that shares our terminal and our process group. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { CAPTURE_MS, type Launch } from './sandbox.js';

export const PASSED_ON = ['SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;
/**
 * A terminal sends these to the command directly. Forwarding them too would look like a second Ctrl-C, which many
 * programs take to mean "quit at once".
 */
export const FROM_THE_KEYBOARD = ['SIGINT', 'SIGQUIT'] as const;

/** Returns the exit code as a shell would report it: 128 plus the signal's number, if a signal killed the child. */
export async function exitCodeOf(child: ChildProcess, event: 'exit' | 'close' = 'exit'): Promise<number> {
  const [code, signal] = (await once(child, event)) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}

export function runBesideUs({ command: [program = '', ...args], env, capture }: Launch): Promise<number> {
  if (capture) {
    const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'], timeout: CAPTURE_MS });
    for (const output of [child.stdout, child.stderr]) output.setEncoding('utf8').on('data', capture);
    return exitCodeOf(child, 'close');
  }
  const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
  for (const signal of PASSED_ON) process.on(signal, () => child.kill(signal));
  for (const signal of FROM_THE_KEYBOARD) process.on(signal, () => hasTerminal || child.kill(signal));
  const child = spawn(program, args, { env, stdio: 'inherit' });
  return exitCodeOf(child);
}
