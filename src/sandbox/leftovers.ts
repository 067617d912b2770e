/**
 * Disables what an agent left for git to run later. The working folder's own repository is read-only, but an agent can
 * make another, and git enters a nested one by itself. Nothing is deleted.
 */
import { spawnSync } from 'node:child_process';
import { chmodSync, constants, copyFileSync, existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesIn, entryAt } from './paths.js';
import { accessTo, type Plan, writableIn } from './plan.js';
import { findProgram } from './programs.js';
import type { Confines } from './sandbox.js';

/** What `git init`, `clone`, `remote` and `branch` write, none of which names a program or a file to include. */
const HARMLESS = new RegExp(
  `^(?:${[
    String.raw`core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)`,
    String.raw`core\.(?:autocrlf|eol|worktree|sparsecheckout\w*)|user\.(?:name|email)|commit\.gpgsign`,
    String.raw`remote\..+\.(?:url|pushurl|fetch|push|mirror|tagopt|promisor|partialclonefilter)`,
    String.raw`branch\..+|submodule\.(?:.+\.)?(?:url|active)|extensions\.\w+|pull\.(?:rebase|ff)|push\.default`,
    String.raw`init\.defaultbranch|lfs\.repositoryformatversion|gc\.auto|advice\.\w+`,
  ].join('|')})$`,
);

type Say = (line: string) => void;

function spareNameFor(path: string): string {
  let spare = `${path}.disabled`;
  for (let count = 2; entryAt(spare); count++) spare = `${path}.${count}.disabled`;
  return spare;
}

export function setAside(path: string, say: Say): void {
  const spare = spareNameFor(path);
  openUp(dirname(path));
  renameSync(path, spare);
  say(`${path} was written during the run, and would act outside the sandbox. It is now ${basename(spare)}.`);
}

/** An agent could otherwise keep a folder from being searched or changed, and git would still use it. */
function openUp(folder: string): void {
  const { mode, uid } = entryAt(folder)!;
  if (uid === process.getuid!() && (mode & 0o700) !== 0o700) chmodSync(folder, mode | 0o700);
}

/**
 * Gives what to call when the agent has ended. If this process fails first, it is called then, so that an agent gains
 * nothing by making it fail. `stop` must leave none of the agent's processes running.
 */
export function sweepAtEnd({ plan, folder, say }: Confines, stop: () => void): () => void {
  const began = entryAt(folder)!.ctimeMs;
  const sweep = (): void => {
    process.off('exit', sweep);
    stop();
    disableLeftovers(plan, began, say);
  };
  process.on('exit', sweep);
  return sweep;
}

/** `since` is when the run began, by the clock that stamps files. */
function disableLeftovers(plan: Plan, since: number, say: Say): void {
  const isNew = (path: string): boolean =>
    accessTo(plan, path) === 'writable' && (entryAt(path)?.ctimeMs ?? 0) >= since;
  const roots = writableIn(plan);
  const git = findProgram('git', roots);

  const disableHooks = (hooks: string): void => {
    const live = entryAt(hooks)?.isSymbolicLink()
      ? [hooks]
      : entriesIn(hooks).filter((hook) => !basename(hook).includes('.'));
    for (const path of live.filter(isNew)) setAside(path, say);
  };
  const disableSettings = (file: string): void => {
    if (!isNew(file) || entryAt(file)!.isDirectory()) return;
    if (!entryAt(file)!.isFile() || git === undefined) return setAside(file, say);
    const config = (...args: string[]): ReturnType<typeof spawnSync> =>
      spawnSync(git, ['config', '--file', file, ...args], { cwd: '/', env: {} });
    const listed = config('--list', '--name-only', '--null');
    const keys = [...new Set(String(listed.stdout).split('\0'))].filter((key) => key && !HARMLESS.test(key));
    if (listed.status !== 0) return setAside(file, say);
    if (keys.length === 0) return;
    const spare = spareNameFor(file);
    openUp(dirname(file));
    copyFileSync(file, spare, constants.COPYFILE_EXCL);
    if (keys.some((key) => config('--unset-all', key).status !== 0)) return setAside(file, say);
    say(`${file} was given ${keys.join(', ')} during the run. Those settings are now only in ${basename(spare)}.`);
  };

  const left = roots.filter((root) => entryAt(root)?.isDirectory());
  for (let folder = left.pop(); folder !== undefined; folder = left.pop()) {
    try {
      if (((entryAt(folder)?.mode ?? 0) & 0o500) !== 0o500 && isNew(folder)) openUp(folder);
      const entries = readdirSync(folder, { withFileTypes: true });
      const has = (name: string): boolean => entries.some((entry) => entry.name.toLowerCase() === name);
      for (const path of entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)))
        if (!roots.includes(path) && accessTo(plan, path) === 'writable') left.push(path);

      if (has('objects') && has('refs')) {
        if (entryAt(join(folder, 'hooks'))?.isDirectory() && isNew(join(folder, 'hooks')))
          openUp(join(folder, 'hooks'));
        disableHooks(join(folder, 'hooks'));
        disableSettings(join(folder, 'config'));
      }
      if (has('config.worktree')) disableSettings(join(folder, 'config.worktree'));
      // It sends git to another folder's settings and hooks. In a linked work tree, that is the repository's own.
      const common = join(folder, 'commondir');
      const isUsual = (): boolean => entryAt(common)!.isFile() && readFileSync(common, 'utf8') === '../..\n';
      if (has('commondir') && isNew(common) && !isUsual()) setAside(common, say);
    } catch (error) {
      if (isNew(folder)) say(`${folder} could not be searched for git hooks: ${(error as Error).message}`);
    }
  }
  for (const path of plan.absent) if (existsSync(dirname(path)) && entryAt(path)) setAside(path, say);
}
