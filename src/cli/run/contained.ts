/** Builds a sandbox from a run's flags and configuration. */
import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DEFAULT_FILES, loadSettings } from '../../config/load.js';
import { contain } from '../../sandbox/contain.js';
import { directPatterns, Exits } from '../../sandbox/exits.js';
import { realOf } from '../../sandbox/paths.js';
import { accessTo, type Plan, planFor } from '../../sandbox/plan.js';
import type { Sandbox } from '../../sandbox/sandbox.js';
import type { Started } from '../../server/local-socket.js';
import { listedAsWritable, wantedFor } from './own-files.js';
import { refusedWrites } from './refused-writes.js';
import { requireCommandsOutOfReach, secretStoresOf } from './secret-stores.js';
import { sshSubstitutes } from './ssh.js';
import { trustSubstitutes } from './trust.js';

/** The variables that tell tools where to keep downloads, each with its subfolder of the agent's own cache. */
const CACHES = {
  XDG_CACHE_HOME: '',
  npm_config_cache: 'npm',
  CARGO_HOME: 'cargo',
  GOPATH: 'go',
  GOMODCACHE: 'go/pkg/mod',
  KUBECACHEDIR: 'kubectl',
};

export interface ContainmentFlags {
  config?: string | undefined;
  direct?: string[];
  write?: string[];
  ca?: string;
  learn?: boolean;
}

/** The sandbox in which an agent starts, and the environment variables that it needs there. */
export interface SandboxSetup {
  sandbox: Sandbox;
  variables: NodeJS.ProcessEnv;
}

export async function contained(
  run: Started,
  proxy: URL,
  folder: string,
  flags: ContainmentFlags,
  say: (line: string) => void,
): Promise<SandboxSetup> {
  const named = [run.file, flags.config].flatMap((file) => (file ? resolve(file) : []));
  const found = flags.config === undefined ? DEFAULT_FILES.filter(existsSync).slice(0, 1) : [];
  const configurations = [...new Set([...named, ...found.map((file) => resolve(file))])].map((file) =>
    loadSettings(file),
  );

  const writable = [...(flags.write ?? [])];
  for (const configured of configurations) {
    const listed = listedAsWritable(configured, run);
    // Trust `writable` only in a file that the server or --config names. A file that was just found in this folder
    // could have been written by an agent, during a run from the parent folder.
    if (named.some((file) => realOf(file) === realOf(configured.file))) writable.push(...listed);
    else if (listed.length > 0)
      say(`${configured.file} is not the server's own file, so its "writable" holds only if --config names it.`);
  }
  const wanted = wantedFor(run, configurations, folder, writable);
  const stores = secretStoresOf(configurations);
  const plan = planFor({
    ...wanted,
    files: [...wanted.files, ...(flags.ca ? [flags.ca] : [])],
    hidden: [...wanted.hidden, ...stores.hidden],
  });
  requireCommandsOutOfReach(plan, configurations, run.commandPath ?? []);
  const fault = whyNotWritable(plan);
  if (fault) say(fault);

  const ownPorts = run.ownPorts ?? configurations.map(({ settings }) => settings.metrics.listen.port);
  const isVisible = (file: string): boolean => accessTo(plan, realOf(file)) !== 'hidden';
  const { tcp_hosts: tcpHosts = [] } = run;
  const sandbox = await contain({
    plan,
    exits: new Exits(proxy, directPatterns(flags.direct ?? []), new URL(run.controlUrl), ownPorts),
    hosts: run.hosts,
    tcpHosts,
    learns: flags.learn,
    folder,
    substitutes: [
      ...trustSubstitutes(folder, process.env, isVisible),
      ...(tcpHosts.length > 0 ? sshSubstitutes(folder, isVisible) : []),
    ],
    say,
    overhear: refusedWrites(plan, `agents.${run.agent_id}.writable`, say),
  });
  const caches = Object.entries(CACHES).map(([name, own]) => [name, join(wanted.cache ?? '/tmp/cache', own)]);
  // As root, tar tries to restore each file's owner. That needs a capability which the sandbox drops.
  const asRoot = process.getuid!() === 0 && { TAR_OPTIONS: `--no-same-owner ${process.env.TAR_OPTIONS ?? ''}`.trim() };
  return { sandbox, variables: { ...Object.fromEntries(caches), ...asRoot, ...stores.variables } };
}

function whyNotWritable(plan: Plan): string | undefined {
  if (accessTo(plan, plan.cwd) !== 'writable')
    return `${plan.cwd} is read-only to the agent, since what it holds acts outside the sandbox. Run from a project's folder.`;
  const { uid, mode } = statSync(plan.cwd);
  if (process.getuid!() === 0 && uid !== 0 && (mode & 0o002) === 0)
    return `${plan.cwd} is another user's, and the agent has none of root's powers. Start the run as that user.`;
  return undefined;
}
