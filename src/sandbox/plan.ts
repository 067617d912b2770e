/** What an agent may read and write, worked out once for every kind of sandbox. */
import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { SetupError } from '../config/errors.js';
import { attempt } from './attempt.js';
import { repositoryOf } from './git-repository.js';
import { entryAt, follow, isWithin, realOf } from './paths.js';
import { findProgram } from './programs.js';

export interface Wanted {
  /** Beside the working folder. */
  writable: string[];
  /** Writable too, though it may be in a hidden folder. */
  cache: string | undefined;
  /** These stay read-only wherever they are, and need not exist. */
  files: string[];
  folders: string[];
  /** Files that do not exist and must not be made. The folders above them stay free. */
  unwanted: string[];
  /** These are read-only, but the working folder may be inside one. */
  enclosing: string[];
  hidden: string[];
  /** Files that stay readable inside a hidden folder. */
  shown: string[];
}

export type Access = 'writable' | 'read-only' | 'hidden';

/** Every path here is free of links. What no rule covers is read-only. */
export interface Plan {
  cwd: string;
  /** A folder comes before what is in it, and the last rule that covers a path holds. */
  rules: { path: string; access: Access }[];
  /** Folders and links in writable places that lead to a protected path, and so must not be renamed. */
  pinned: string[];
  /** Read-only folders in which the user may still open a path, as the home folder is. */
  enclosing: string[];
  /** The tops of the git work trees that the writable folders are in. */
  projects: string[];
  /** Protected files that do not exist, and that the agent could create. */
  absent: string[];
}

export function accessTo({ rules }: Pick<Plan, 'rules'>, path: string): Access {
  return rules.findLast((rule) => isWithin(path, rule.path))?.access ?? 'read-only';
}

export function writableIn({ rules }: Plan): string[] {
  return rules.filter(({ access }) => access === 'writable').map(({ path }) => path);
}

export function planFor(wanted: Wanted): Plan {
  const cwd = process.cwd();
  const hidden = wanted.hidden.map(realOf);
  const own = [...hidden, ...[...wanted.files, ...wanted.folders].map(realOf)];
  const added = wanted.writable.map((path) => addedPath(path, own));
  const enclosing = [homedir(), ...wanted.enclosing].map(realOf).filter((path) => !added.includes(path));
  const holder = hidden.find((path) => isWithin(cwd, path));
  if (holder)
    throw new SetupError(`The working folder is in ${holder}, which is hidden from agents. Run from another.`);

  const isOpen = cwd !== '/' && !enclosing.includes(cwd) && !own.some((path) => isWithin(cwd, path));
  const roots = [...(isOpen ? [cwd] : []), ...added];
  const git = findProgram('git', roots);
  const repositories = roots.filter((root) => entryAt(root)?.isDirectory()).map((root) => repositoryOf(root, git));
  // From a folder inside a project the agent can commit. A repository that holds the home folder is no project.
  const isProject = (top: string): boolean => !enclosing.includes(top) && !isWithin(realOf(homedir()), top);
  const project = repositories.slice(0, isOpen ? 1 : 0).filter(({ top }) => isProject(top));
  const history = project.flatMap((each) => each.history).filter((path) => !isWithin(path, cwd));
  const cache = wanted.cache === undefined ? [] : [realOf(wanted.cache)];
  const writable = [...roots, ...history, ...cache];
  const open = { rules: inOrder({ writable, 'read-only': enclosing }) };
  const isExposed = (path: string): boolean => accessTo(open, path) === 'writable';

  // Only what exists can be mounted over.
  const folders = [...wanted.folders, ...repositories.flatMap((each) => each.folders)];
  for (const folder of [...folders.map(realOf), ...hidden])
    if (isExposed(folder) && !existsSync(folder)) mkdirSync(folder, { recursive: true });
  // One that this user cannot make now, they cannot fill during the run either.
  for (const folder of hidden) attempt(() => mkdirSync(folder, { recursive: true, mode: 0o700 }));
  const kept = [...folders, ...wanted.files, ...repositories.flatMap((each) => each.files)];
  const exposed = kept.map(realOf).filter(isExposed);

  const rules = inOrder({
    writable,
    'read-only': [
      ...exposed,
      ...enclosing.filter((path) => writable.some((root) => isWithin(path, root))),
      ...wanted.shown.map(realOf),
    ],
    hidden,
  }).filter(({ path }) => existsSync(path));
  const steps = [...kept, ...wanted.hidden, ...enclosing, ...writable].flatMap((path) => follow(path).steps);
  const pinned = [...new Set(steps)].filter(
    (path) => accessTo({ rules }, path) === 'writable' && !writable.includes(path) && entryAt(path),
  );
  const absent = [...exposed, ...wanted.unwanted.map(realOf).filter(isExposed)].filter((path) => !existsSync(path));
  const projects = repositories.map(({ top }) => top).filter(isProject);
  return { cwd, rules, pinned, enclosing, projects, absent };
}

function addedPath(path: string, own: string[]): string {
  const real = realOf(path);
  if (!existsSync(real))
    throw new SetupError(`${path} cannot be made writable, since it does not exist. Create it first.`);
  if (real === '/') throw new SetupError(`${path} cannot be made writable, since that would leave no sandbox.`);
  const holder = own.find((each) => isWithin(real, each));
  if (holder) throw new SetupError(`${path} cannot be made writable, since Countersign relies on ${holder}.`);
  return real;
}

/** Of two rules for one path, the stricter is kept. */
function inOrder(paths: Partial<Record<Access, string[]>>): Plan['rules'] {
  const accesses = ['writable', 'read-only', 'hidden'] as const;
  const rules = new Map(accesses.flatMap((access) => (paths[access] ?? []).map((path) => [path, access] as const)));
  return [...rules].map(([path, access]) => ({ path, access })).toSorted((a, b) => a.path.length - b.path.length);
}
