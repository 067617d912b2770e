/** Declares the commands that call control's API as a person, and their options. */
import type { Command } from 'commander';
import type { ClientFlags } from './api/client.js';
import type { Result } from './api/output.js';
import { safeJson } from './api/safe-json.js';

/** Adds a command that finds control and takes --json. `run` gets the command's flags, and then its arguments. */
export function apiCommand<Flags extends ClientFlags>(
  parent: Command,
  name: string,
  run: (flags: Flags, ...args: string[]) => Promise<Result>,
): Command {
  const command = parent.command(name);
  return command
    .option('--control <url>', "control's address, in place of COUNTERSIGN_CONTROL_URL")
    .option('--json', 'print one JSON value, also for an error')
    .exitOverride(({ exitCode, message }) => {
      if (exitCode === 0) return;
      const error = { type: 'countersign', code: 'invalid_request', message };
      if (process.argv.includes('--json')) console.log(safeJson({ message, error }));
      process.exit(2);
    })
    .action(async () => {
      const flags = command.optsWithGlobals<Flags>();
      await (await import('./api/output.js')).report(flags, () => run(flags, ...command.args));
    });
}

export function addApiCommands(program: Command): void {
  apiCommand(program, 'login', async (flags: ClientFlags & { browser: boolean }) =>
    (await import('./commands/login.js')).login(flags),
  )
    .description('sign in at the command line, by typing a code into the console')
    .option('--no-browser', 'only print the link');

  apiCommand(program, 'logout', async (flags) => (await import('./commands/login.js')).logout(flags)).description(
    'end the session that "login" started',
  );
}
