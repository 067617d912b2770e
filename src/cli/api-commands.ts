/** Declares the commands that call control's API as a person, and their options. */
import type { Command } from 'commander';
import type { ClientFlags } from './api/client.js';
import type { Result } from './api/output.js';
import { safeJson } from './api/safe-json.js';
import type { AnswerFlags } from './commands/answer.js';
import type { QueueFlags } from './commands/queue.js';
import type { SuspendFlags } from './commands/suspend.js';

type Run<Flags> = (flags: Flags, ...args: string[]) => Promise<Result>;

/** Adds a command that finds control and takes --json. `run` gets the command's flags, and then its arguments. */
export function apiCommand<Flags extends ClientFlags>(parent: Command, name: string, run: Run<Flags>): Command {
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

  const inWorkspace = <Flags extends ClientFlags>(name: string, run: Run<Flags>): Command =>
    apiCommand(program, name, run).option('--workspace <name>', 'needed if you are in several');

  inWorkspace('queue', async (flags: QueueFlags) => (await import('./commands/queue.js')).queue(flags))
    .description('list what waits for a person')
    .option('--agent <name>', "only this agent's approvals")
    .option('--requires <act>', 'only approvals of this act, such as charge')
    .option('--risk <risk>', 'only low, medium or high')
    .option('--kind <kind>', 'only approval, event, proposal, confirmation, waiting_gates or suggestion')
    .option('--search <words>', "words that must all be in an item's values, amount, agent, act or address")
    .option('--id <ids>', 'only these items, separated by commas')
    .option('--sort <order>', 'newest, oldest or largest (default: newest)')
    .option('--limit <count>', 'how many to show', '20')
    .option('--cursor <cursor>', 'the page after an earlier one');

  const answering = (decision: 'approve' | 'decline'): Command =>
    inWorkspace(decision, async (flags: AnswerFlags, id) =>
      (await import('./commands/answer.js')).answer(decision, id, flags),
    )
      .description(`show a request whole, and ${decision} it if you say yes`)
      .argument('<id>', 'the approval, as "queue" lists it')
      .option('--yes', 'do not ask, as in a script');
  answering('approve')
    .option('--note <text>', 'a note for the record')
    .option('--unit', 'also approve further requests for the same unit, such as an invoice: ten at most')
    .option('--up-to <amount>', 'the same, with a limit for each request, such as 250 or 12.50');
  answering('decline').option('--note <text>', 'a note, which the agent reads');

  inWorkspace('withdraw', async (flags, id) => (await import('./commands/answer.js')).withdraw(id, flags))
    .description('take back an approval that is not used up')
    .argument('<id>', 'the approval');

  const stopping = (name: 'suspend' | 'resume'): Command =>
    inWorkspace(name, async (flags: SuspendFlags, agent?: string) =>
      (await import('./commands/suspend.js'))[name](agent, flags),
    )
      .argument('[agent]', "the agent's name")
      .option('--all', 'the whole workspace, in place of one agent');
  stopping('suspend')
    .description("stop all of an agent's traffic at once, and end its open approvals and unused grants")
    .option('--reason <text>', 'why, for other people. The agent is not told');
  stopping('resume').description('lift a suspension');
}
