/** Explains the writes that a sandbox refused. The kernel tells only the agent, so they are known from what it prints. */
import { dirname, isAbsolute, resolve } from 'node:path';
import { eachOnce } from '../../sandbox/each-once.js';
import { entryAt, isWithin, realOf } from '../../sandbox/paths.js';
import { accessTo, type Plan } from '../../sandbox/plan.js';

const REFUSED = /read-only file system|\bEROFS\b|resource busy|\bEBUSY\b/i;
const PATH = /[\w.@+~-]*\/[\w./@+~-]+|[\w@+~-]*\.[\w.-]+/g;
const MAX_EXPLAINED = 5;
const MAX_LINES_READ = 1000;
const LONGEST_LINE = 2000;

/** Gives what takes the agent's output. */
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
  // A shell puts its own path first.
  const named = (line.match(PATH) ?? []).filter((path) => isAbsolute(path) || entryAt(resolve(path)) || !isOpen(plan));
  const paths = named.map((path) => realOf(resolve(plan.cwd, path)));
  const path = paths.findLast((each) => accessTo(plan, each) !== 'writable' || plan.pinned.includes(each));
  const rule = plan.rules.findLast((each) => path !== undefined && isWithin(path, each.path));
  if (rule && rule.access !== 'writable' && !plan.enclosing.includes(rule.path))
    return `${rule.path} cannot be changed in a contained run, since it governs the agent or acts outside the sandbox.`;
  if (/busy/i.test(line)) return undefined;

  let existing = path;
  while (existing !== undefined && !entryAt(existing)) existing = dirname(existing);
  // Making the whole home folder writable would undo the sandbox.
  const advised = existing !== undefined && (existing === '/' || plan.enclosing.includes(existing)) ? path : existing;
  const create = advised === existing ? '' : 'create it and ';
  return `the sandbox refused a write${path ? ` to ${path}` : ''}. To allow it, ${create}add --write ${advised ?? 'PATH'}, or list that in ${key}.`;
}

function isOpen(plan: Plan): boolean {
  return accessTo(plan, plan.cwd) === 'writable';
}
