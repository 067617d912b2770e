/**
 * Disables the hooks and settings that an agent left for git to run later. Those of the working folder's own repository
 * are read-only. But an agent can create or change another repository, and git enters a nested one automatically.
 */
import { type Dirent, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { attempt } from '../attempt.js';
import { entryAt, follow, realOf } from '../paths.js';
import { accessTo, type Plan, writableIn } from '../plan.js';
import { findProgram } from '../programs.js';
import { openUp, renameAside, setAside } from '../set-aside.js';
import { entriesOf, filesOf, type GitFile, gitFoldersIn } from './search.js';
import { isHarmless, type Setting, settingsIn, textOf } from './settings.js';

/**
 * Limits the initial scan, to keep start-up fast. If the agent touches a repository that the scan missed, its existing
 * hooks and settings are disabled too.
 */
const FOLDERS_AT_START = 500;
const LARGEST_READ = 1024 * 1024;

/** The state of the git files in the writable folders when the run started. */
export interface Snapshot {
  plan: Plan;
  began: number;
  /** Keyed by path. */
  before: Map<string, { stamp: string; text: string | undefined }>;
}

function stampOf(path: Buffer): string {
  const entry = entryAt(path);
  return `${entry?.ino} ${entry?.ctimeMs}`;
}

function textIn(path: Buffer): string | undefined {
  const entry = entryAt(path);
  return entry?.isFile() && entry.size <= LARGEST_READ ? readFileSync(path, 'latin1') : undefined;
}

/** `made` is a path that this run created. Its ctime gives the start time by the file system's own clock. */
export function snapshotOf(plan: Plan, made: string): Snapshot {
  const began = entryAt(made)!.ctimeMs;
  let left = FOLDERS_AT_START;
  const isOpened = (folder: string): boolean =>
    folder.endsWith('/.git') || (!/\/(node_modules|\.git\/(?!modules|worktrees)[^/]+)$/.test(folder) && left-- > 0);
  const folders = gitFoldersIn(plan, (folder) => (isOpened(String(folder)) && attempt(() => entriesOf(folder))) || []);
  const entry = ({ kind, path }: GitFile) =>
    [path.toString('latin1'), { stamp: stampOf(path), text: kind === 'hook' ? undefined : textIn(path) }] as const;
  const before = new Map(folders.flatMap((folder) => attempt(() => filesOf(folder).map(entry)) ?? []));
  return { plan, began, before };
}

export function disableLeftovers({ plan, began, before }: Snapshot, say: (line: string) => void): void {
  // These paths had no symlinks at the start, so any symlink in one now is the agent's. Rename the link itself, because
  // it may point to somebody else's file.
  for (const path of plan.absent.filter(entryAt))
    setAside(follow(path).steps.find((step) => entryAt(step)?.isSymbolicLink()) ?? path, say);

  const git = findProgram('git', writableIn(plan));
  // Treat a path as new if it cannot be examined, for example because it is too long.
  const isNew = (path: Buffer): boolean => (entryAt(path)?.ctimeMs ?? began) >= began;
  const failedIn = (folder: Buffer) => (error: Error) => {
    if (isNew(folder)) say(`${String(folder)} could not be cleared of git hooks and settings: ${error.message}`);
  };
  const open = (folder: Buffer): Dirent[] => {
    if (((entryAt(folder)?.mode ?? 0) & 0o500) !== 0o500 && isNew(folder)) openUp(folder);
    return entriesOf(folder);
  };

  const disableSettings = (folder: Buffer, path: Buffer, earlier: string | undefined): void => {
    const read = (text: string | undefined): Setting[] | undefined =>
      git === undefined || text === undefined ? undefined : settingsIn(text, git);
    const [now, old] = [read(attempt(() => textIn(path))), read(earlier) ?? []];
    if (now === undefined) return setAside(path, say);
    // A submodule sets core.worktree. If that pointed outside the writable folders, the user's next checkout would
    // write there.
    const isInside = (value: string): boolean =>
      accessTo(plan, realOf(resolve(String(folder), String(Buffer.from(value, 'latin1'))))) === 'writable';
    const isKept = (setting: Setting): boolean =>
      isHarmless(setting) ||
      (setting.key === 'core.worktree' && attempt(() => isInside(setting.value))) ||
      old.some(({ key, value }) => key === setting.key && value === setting.value);
    const keys = new Set(now.filter((setting) => !isKept(setting)).map(({ key }) => key));
    if (keys.size === 0) return;
    const { mode } = entryAt(path)!;
    const name = renameAside(path);
    writeFileSync(path, textOf(now.filter(isKept)), { encoding: 'latin1', flag: 'wx', mode });
    say(`${String(path)} was given ${[...keys].join(', ')} during the run. Those settings are now only in ${name}.`);
  };

  const disable = (folder: Buffer, { kind, path }: GitFile): void => {
    const earlier = before.get(path.toString('latin1'));
    const hasChanged = earlier
      ? earlier.stamp !== stampOf(path)
      : [folder, path.subarray(0, path.lastIndexOf('/')), path].some(isNew);
    // git changes its config by replacing the file, and the agent can write the new one until it is protected again. So
    // for settings, what matters is whether the folder is writable.
    const wasExposed = accessTo(plan, String(kind === 'settings' ? folder : path)) === 'writable';
    if (!hasChanged || !wasExposed) return;
    if (kind === 'settings') return disableSettings(folder, path, earlier?.text);
    // `commondir` makes git use another folder's settings and hooks. The usual `../..` of a linked work tree is safe,
    // because it points to the repository's own.
    const text = kind === 'hook' ? undefined : attempt(() => textIn(path));
    const isUsual = text !== undefined && (kind === 'commondir' ? text === '../..\n' : !/^\s*(x|exec)\s/m.test(text));
    if (!isUsual) setAside(path, say);
  };

  for (const folder of gitFoldersIn(plan, (each) => attempt(() => open(each), failedIn(each)) ?? []))
    for (const file of attempt(() => filesOf(folder), failedIn(folder)) ?? [])
      attempt(() => disable(folder, file), failedIn(file.path));
}
