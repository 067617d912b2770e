import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { isatty } from 'node:tty';
import { isProgram } from '../../sandbox/programs.js';
import { behindProxy, type RunFlags } from './behind-proxy.js';

export async function run(command: string[], flags: RunFlags): Promise<void> {
  if (flags.uncontained)
    say("this run is uncontained: the agent can go round the proxy, and read and change Countersign's files.");
  process.exit(await behindProxy(flags, say, async (behind) => faultOf(command[0]!) ?? behind.run(command)));
}

/** A terminal may be in raw mode, where a line feed alone does not go back to the margin. */
function say(line: string): void {
  const printable = line.replace(/\p{Cc}/gu, '?');
  process.stderr.write(`countersign: ${printable}${isatty(2) ? '\r' : ''}\n`);
}

/** Where PATH has the program, or else why it cannot be run. */
export function lookFor(program: string): 'found' | 'missing' | 'not a program' {
  const folders = (process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const paths = program.includes('/') ? [program] : folders.map((folder) => join(folder, program));
  return paths.some(isProgram) ? 'found' : paths.some(existsSync) ? 'not a program' : 'missing';
}

/** The exit code that a shell would give, if the program cannot be run. */
function faultOf(program: string): number | undefined {
  const found = lookFor(program);
  if (found === 'found') return undefined;
  say(`${program}: ${found === 'missing' ? 'there is no such command' : 'it is not a program that you may run'}`);
  return found === 'missing' ? 127 : 126;
}
