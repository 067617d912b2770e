import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { behindProxy, type RunFlags } from './behind-proxy.js';

const PASSED_ON = ['SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;
/** A terminal sends these to the command itself, and many programs take a second Ctrl-C for "quit at once". */
const FROM_THE_KEYBOARD = ['SIGINT', 'SIGQUIT'] as const;

export async function run([program = '', ...args]: string[], flags: RunFlags): Promise<void> {
  process.exit(await behindProxy(flags, (env) => exitCodeOf(program, args, env)));
}

/** As a shell would give it. */
async function exitCodeOf(program: string, args: string[], env: NodeJS.ProcessEnv): Promise<number> {
  const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
  for (const signal of PASSED_ON) process.on(signal, () => child.kill(signal));
  for (const signal of FROM_THE_KEYBOARD) process.on(signal, () => hasTerminal || child.kill(signal));
  const child = spawn(program, args, { env, stdio: 'inherit' });
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    console.error(
      `countersign: ${program}: ${code === 'ENOENT' ? 'there is no such command' : `cannot be run (${code})`}`,
    );
    return code === 'ENOENT' ? 127 : 126;
  }
}
