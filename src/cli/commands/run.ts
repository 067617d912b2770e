/** The `run` command: runs a program in the sandbox, behind the proxy. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Faults, SetupError } from '../../config/errors.js';
import { isProgram } from '../../sandbox/programs.js';
import { say } from '../../sandbox/say.js';
import { behindProxy, type ProxiedRunner, type RunFlags } from '../run/behind-proxy.js';

export async function run(command: string[], flags: RunFlags): Promise<void> {
  if (flags.uncontained)
    say("this run is uncontained: the agent can go round the proxy, and read and change Countersign's files.");
  process.exit(
    await (flags.learn ? learn(command, flags) : behindProxy(flags, say, (runner) => start(runner, command))),
  );
}

async function start(runner: ProxiedRunner, command: string[]): Promise<number> {
  return exitCodeIfNotRunnable(command[0]!) ?? runner.run(command);
}

/** The draft is made once the agent and its key have ended, however the agent ended. */
async function learn(command: string[], flags: RunFlags): Promise<number> {
  const notRunnable = exitCodeIfNotRunnable(command[0]!);
  if (notRunnable !== undefined) return notRunnable;
  const [{ draftCommand, offerDraft, offerLoopback }, { takeTerminalBack }] = await Promise.all([
    import('../learn/offer.js'),
    import('../learn/terminal.js'),
  ]);
  let isToldToStop = false;
  const { code, started, refused } = await behindProxy(flags, say, async (runner) => {
    say('learning: each new host waits for your answer. Open the link that appears here to give it.');
    say(
      'writes wait too, unless they go to a well-known model API or a tunnel host, or a skill or policy allows them.',
    );
    for (const signal of ['SIGTERM', 'SIGHUP']) process.once(signal, () => (isToldToStop = true));
    return { ...runner, code: await runner.run(command) };
  });

  takeTerminalBack();
  const later = `The answers are kept, and "${draftCommand(flags)}" makes the draft from them.`;
  if (isToldToStop) {
    say(`the run was stopped. ${later}`);
    return code;
  }
  if (code !== 0) say(`the agent exited with ${code}, so it may not have done all its work.`);
  try {
    await offerDraft(flags, started.id);
    await offerLoopback(flags, started.file!, [...refused]);
    return code;
  } catch (error) {
    if (!(error instanceof SetupError || error instanceof Faults)) throw error;
    for (const line of [...error.message.split('\n'), later]) say(line);
    return code || 1;
  }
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
