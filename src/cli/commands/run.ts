/** The `run` command: runs a program in the sandbox, behind the proxy. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isProgram } from '../../sandbox/programs.js';
import { say } from '../../sandbox/say.js';
import { behindProxy, type RunFlags } from '../run/behind-proxy.js';

export async function run(command: string[], flags: RunFlags): Promise<void> {
  if (flags.uncontained)
    say("this run is uncontained: the agent can go round the proxy, and read and change Countersign's files.");
  process.exit(
    await behindProxy(flags, say, async (runner) => exitCodeIfNotRunnable(command[0]!) ?? runner.run(command)),
  );
}

/** Looks the program up as a shell would, and says whether it can be run. */
export function lookFor(program: string): 'found' | 'missing' | 'not a program' {
  const folders = (process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const paths = program.includes('/') ? [program] : folders.map((folder) => join(folder, program));
  return paths.some(isProgram) ? 'found' : paths.some(existsSync) ? 'not a program' : 'missing';
}

/** If the program cannot be run, prints why and returns the exit code that a shell would. */
function exitCodeIfNotRunnable(program: string): number | undefined {
  const found = lookFor(program);
  if (found === 'found') return undefined;
  say(`${program}: ${found === 'missing' ? 'there is no such command' : 'it is not a program that you may run'}`);
  return found === 'missing' ? 127 : 126;
}
