/**
 * Explains the writes that the sandbox refused. The kernel reports those only to the agent, so we detect them in the
 * agent's output.
 */
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { eachOnce } from '../../sandbox/each-once.js';
import { entryAt, foldersAbove, isWithin, realOf } from '../../sandbox/paths.js';
import { accessTo, type Plan } from '../../sandbox/plan.js';

const REFUSED = /read-only file system|\bEROFS\b|resource busy|\bEBUSY\b/i;
const PATH = /[\w.@+~-]*\/[\w./@+~-]+|[\w@+~-]*\.[\w.-]+/g;
const MAX_EXPLAINED = 5;
const MAX_LINES_READ = 1000;
const LONGEST_LINE = 2000;

/**
 * Paths in the home folder from which shells, git, ssh and the desktop run code. We never suggest making these
 * writable, nor a folder on PATH.
 */
const START_UP = [
  '.profile .bashrc .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .zlogin .gitconfig .npmrc .ssh',
  '.config/fish .config/git .config/systemd .config/autostart .local/bin .cargo/bin',
].flatMap((line) => line.split(' '));

/** Returns a function to call with each chunk of the agent's output. */
export function refusedWrites(plan: Plan, key: string, say: (line: string) => void): (text: string) => void {
  const tell = eachOnce(say, MAX_EXPLAINED);
  let linesLeft = MAX_LINES_READ;
  let unfinished = '';
  return (text) => {
    const whole = unfinished + text;
    unfinished = whole.slice(whole.lastIndexOf('\n') + 1).slice(-LONGEST_LINE);
    if (linesLeft <= 0 || !REFUSED.test(whole)) return;
    for (const line of whole.split('\n').slice(0, -1)) {
      const explanation = REFUSED.test(line) && linesLeft-- > 0 && explain(plan, key, line.slice(0, LONGEST_LINE));
      if (explanation) tell(explanation);
    }
  };
}

function explain(plan: Plan, key: string, line: string): string | undefined {
  // A shell's error message starts with the shell's own path, so the last matching path is the one to explain.
  const named = (line.match(PATH) ?? []).filter(
    (path) => isAbsolute(path) || path.startsWith('../') || entryAt(resolve(path)) || !isCwdWritable(plan),
  );
  const paths = named.map((path) => realOf(resolve(plan.cwd, path)));
  const path = paths.findLast((each) => accessTo(plan, each) !== 'writable' || plan.pinned.includes(each));
  const rule = plan.rules.findLast((each) => path !== undefined && isWithin(path, each.path));
  if (rule && rule.access !== 'writable' && !plan.enclosing.includes(rule.path))
    return `${rule.path} cannot be changed in a contained run, since it governs the agent or acts outside the sandbox.`;
  if (/busy/i.test(line)) return undefined;
  if (path === undefined)
    return `the sandbox refused a write. To allow it, name its folder with --write, or in ${key}.`;

  const startUpPaths = [...START_UP.map((name) => join(homedir(), name)), ...(process.env.PATH ?? '').split(delimiter)]
    .filter((each) => isAbsolute(each))
    .map(realOf);
  if (startUpPaths.some((each) => isWithin(path, each)))
    return `the sandbox refused a write to ${path}. Allowing it would let the agent run programs outside the sandbox.`;
  const existing = [path, ...foldersAbove(path)].find(entryAt)!;
  const isTooWide = [...startUpPaths, ...plan.enclosing].some((each) => isWithin(each, existing));
  if (isTooWide && existing === path)
    return `the sandbox refused a write in ${path}. Name only what the agent needs with --write.`;
  const advice = isTooWide ? `create it and add --write ${path}` : `add --write ${existing}`;
  return `the sandbox refused a write to ${path}. To allow it, ${advice}, or list that in ${key}.`;
}

function isCwdWritable(plan: Plan): boolean {
  return accessTo(plan, plan.cwd) === 'writable';
}
