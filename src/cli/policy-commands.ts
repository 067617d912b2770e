/** Declares the `policies` commands and their options. */
import type { Command } from 'commander';
import { apiCommand } from './api-commands.js';
import type { PoliciesFlags } from './commands/policies.js';

export function addPolicyCommands(program: Command): void {
  const policies = program.command('policies').description('keep policies, bands and routes in a file');
  const commands = (): Promise<typeof import('./commands/policies.js')> => import('./commands/policies.js');
  const add = (name: string, run: Parameters<typeof apiCommand<PoliciesFlags>>[2]): Command =>
    apiCommand(policies, name, run).option('--workspace <name>', 'needed if you are in several');

  add('export', async (flags) => (await commands()).exportPolicies(flags))
    .description("print the workspace's policies, bands and routes as YAML")
    .option('-o, --output <file>', 'write them to this file');

  add('plan', async (flags, file) => (await commands()).plan(file, flags))
    .description("show what applying a file would change, with each change's evidence and exposure")
    .argument('<file>', 'a policies file')
    .option('--exit-code', 'exit with 8 if the workspace differs from the file');

  add('apply', async (flags, file) => (await commands()).apply(file, flags))
    .description('make the workspace match a file or, with an API key, propose that')
    .argument('<file>', 'a policies file')
    .option('--why <text>', 'the reason that a proposal shows')
    .option('--yes', 'do not ask, even on a terminal');
}
