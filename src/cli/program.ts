/** The `countersign` command: its subcommands and their options. */
import { readFileSync } from 'node:fs';
import { setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { Command } from 'commander';
import { readySkillNames } from '../config/samples.js';
import { fail } from '../server/fail.js';
import type { ServerFlags } from '../server/process.js';
import { addApiCommands } from './api-commands.js';
import { addPolicyCommands } from './policy-commands.js';
import { addStoreCommands } from './store-commands.js';
import type { ImportFlags } from './commands/skills-import.js';
import type { RunFlags } from './run/behind-proxy.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

// Libraries give up on one address of a host when they try the next. Node's quarter of a second is too short for a distant
// database or token server.
setDefaultAutoSelectFamilyAttemptTimeout(2500);

const program = new Command('countersign')
  .description("A forward proxy that holds an AI agent's risky calls until a person, or a capped policy, says yes.")
  .version(version)
  .option('--config <file>', 'the configuration (default: countersign.yaml, then config/countersign.yaml)')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Run with --help to see what it takes.');

const config = (): string | undefined => program.opts<{ config?: string }>().config;

// Each command is imported only when it runs, so that a sidecar loads none of control's code.
program
  .command('demo')
  .description('show it all working, on a temporary store with a sample API and a sample agent')
  .option('--exit', 'stop after the story')
  .action(async (flags: { exit?: true }) => (await import('./commands/demo.js')).demo(flags.exit ?? false));

program
  .command('init')
  .description('write a commented configuration and a skill to start from')
  .argument('[dir]', 'where to write them')
  .option(
    '--with [skills]',
    'ready skills to add, such as stripe,github. With no name, it describes each one',
    (list, earlier?: string | true) => (typeof earlier === 'string' ? `${earlier},${list}` : list),
  )
  .addHelpText('after', () => `\nReady skills:\n  ${readySkillNames().join(', ')}`)
  .action(async (dir: string | undefined, options: { with?: string | true }) =>
    (await import('./commands/init.js')).init(dir, config(), options.with === true ? '' : options.with),
  );

program
  .command('check')
  .description("validate the configuration and the skills, and print each agent's gates")
  .action(async () => (await import('./commands/check.js')).check(config()));

program
  .command('reload')
  .description('have the server on this machine read the configuration and the skills again, and print what changed')
  .action(async () => (await import('./commands/reload.js')).reload(config()));

const SERVERS = {
  serve: 'run the proxy and control in one process',
  proxy: 'run the proxy alone, against COUNTERSIGN_CONTROL_URL',
  control: 'run control alone: the API, for people, orchestrators and proxies',
  injector: 'run the Kubernetes webhook that adds the proxy and the egress lock to pods',
};
for (const name of ['serve', 'proxy', 'control', 'injector'] as const) {
  program
    .command(name)
    .description(SERVERS[name])
    .option('--metrics-listen <address:port>', 'in place of metrics.listen, for two processes that share one file')
    .action(async (own: ServerFlags) => {
      const flags = { ...own, config: config() };
      if (name === 'proxy') await (await import('../server/proxy-process.js')).runProxy(flags);
      else await (await import('../server/process.js')).runService(name, flags);
    });
}

const needingAKey = (name: string): Command =>
  program
    .command(name)
    .option('--workspace <name>', 'where several workspaces have an agent of that name')
    .option('--proxy <url>', 'with COUNTERSIGN_API_KEY: the proxy, where it runs apart from control')
    .option('--ca <file>', "with COUNTERSIGN_API_KEY: that proxy's ca.pem")
    .option('--uncontained', 'use no sandbox, so that a program which ignores its proxy variables meets no gate');

needingAKey('run')
  .summary('run a command in a sandbox, behind the proxy')
  .description(
    'Run a command in a sandbox whose only way out is the proxy, with an agent key that ends when it does.\n\n' +
      'It can write the working folder, a temporary folder and a cache of its own.\n\n' +
      'For a new agent, start with --learn. See docs/learning.md.',
  )
  .usage('--agent <name> [options] -- <command...>')
  .argument('<command...>', 'the program and its arguments')
  .requiredOption('--agent <name>', 'whose hosts, gates and policies apply')
  .option('--learn', 'ask you about new hosts and writes, and then draft the configuration. The agent may be new')
  .option('--direct <hosts>', 'hosts that it reaches without the proxy, separated by commas', (hosts) =>
    hosts.split(','),
  )
  .option('--write <path>', 'another path that it may write; repeat it for more', (path, earlier?: string[]) => [
    ...(earlier ?? []),
    path,
  ])
  .action(async (command: string[], flags: RunFlags) =>
    (await import('./commands/run.js')).run(command, { ...flags, config: config() }),
  );

program
  .command('draft')
  .description('show the draft from an agent\'s latest "run --learn" again, and write it if you say yes')
  .requiredOption('--agent <name>', 'the agent that ran')
  .option('--workspace <name>', 'where several workspaces have an agent of that name')
  .option('--currency <code>', 'the currency of amounts, where the requests name none')
  .option('--units <kind>', 'minor or whole: what an integer amount counts (default: minor, such as cents)')
  .option('--yes', 'write it without asking')
  .action(async (flags: { agent: string }) =>
    (await import('./commands/draft.js')).draft({ ...flags, config: config() }),
  );

needingAKey('doctor')
  .description('check the sandbox, try the clients installed here through the proxy, and say what to mend')
  .option('--agent <name>', 'whose key to use (default: any agent of a local server)')
  .action(async (flags: RunFlags) => (await import('./commands/doctor.js')).doctor({ ...flags, config: config() }));

program
  .command('connect')
  .summary("reach one of an agent's tcp_hosts through the proxy in HTTPS_PROXY")
  .description(
    "Reach one of an agent's tcp_hosts through the proxy in HTTPS_PROXY, on standard input and output.\n\n" +
      "For ssh: ssh -o ProxyCommand='countersign connect %h %p' HOST",
  )
  .argument('<host>')
  .argument('<port>')
  .option('--listen <port or path>', 'take connections on this loopback port or Unix socket instead')
  .action(async (host: string, port: string, flags: { listen?: string }) =>
    (await import('./commands/connect.js')).connect(host, port, flags.listen),
  );

addApiCommands(program);
addPolicyCommands(program);

program
  .command('skills')
  .description('work on skills')
  .command('import')
  .description('suggest a skill from an OpenAPI document, or bring a newer one into it and keep your edits')
  .argument('<spec>', 'OpenAPI 3.0, 3.1, 3.2 or Swagger 2.0, as JSON or YAML')
  .requiredOption('--out <dir>', "the skill's own folder, such as skills/payments")
  .option('--name <name>', "the skill's name (default: the folder's)")
  .option('--server <url>', "where the API is, in place of the document's servers")
  .option('--currency <code>', 'the currency of amounts, where the document does not fix one')
  .option('--units <kind>', 'minor or whole: what an integer amount counts, where the document does not say')
  .option('--dry-run', 'say what it would do, and write nothing')
  .action(async (spec: string, flags: ImportFlags) =>
    (await import('./commands/skills-import.js')).skillsImport(spec, flags),
  );

program
  .command('rules')
  .description('work on spend rules')
  .command('test')
  .description('run golden cases against a rule bundle')
  .argument('<bundle>', 'the bundle, as YAML or JSON')
  .argument('<cases>', 'the cases, as JSON Lines')
  .action(async (bundle: string, cases: string) => (await import('./commands/rules-test.js')).rulesTest(bundle, cases));

program
  .command('sign-in-link')
  .description('print a one-time link with which someone who is locked out can sign in and set a new password')
  .argument('<email>', 'their e-mail address')
  .action(async (email: string) => (await import('./commands/sign-in-link.js')).signInLink(email, config()));

program
  .command('restore-admin')
  .description('give someone the admin role, where no admin is left to do it, and print a one-time sign-in link')
  .argument('<email>', 'their e-mail address')
  .option('--workspace <name>', 'needed where there are several')
  .action(async (email: string, flags: { workspace?: string }) =>
    (await import('./commands/sign-in-link.js')).signInLink(email, config(), flags),
  );

addStoreCommands(program);

const rotate = program.command('rotate').description('replace a key that Countersign made');
rotate
  .command('signing-key')
  .description('sign turn tokens with a new key from now on')
  .option('--end-turns', 'after a leak: also end every turn, and honour no earlier token')
  .action(async (flags: { endTurns?: true }) =>
    (await import('./commands/rotate.js')).rotateKey(flags.endTurns ?? false, config()),
  );
rotate
  .command('seal-key')
  .description('sign seals with a new key from now on. Earlier seals still verify')
  .option('--file <file>', 'the key file to rewrite, in place of seal_key_file')
  .action(async (flags: { file?: string }) =>
    (await import('./commands/rotate.js')).rotateSealKey(flags.file, config()),
  );
rotate
  .command('ca')
  .description('make the next CA, and add it to the files that agents trust')
  .option('--finish', 'have the proxy sign with it from its next start')
  .action(async (flags: { finish?: true }) =>
    (await import('./commands/rotate.js')).rotateCa(flags.finish ?? false, config()),
  );

await program.parseAsync().catch(fail);
