/**
 * Finds git folders, and the files in them that can name a program. Paths are Buffers, since a name need not be UTF-8.
 */
import { type Dirent, readdirSync } from 'node:fs';
import { entryAt } from '../paths.js';
import { accessTo, type Plan, writableIn } from '../plan.js';

const below = (folder: Buffer, name: string): Buffer => Buffer.concat([folder, Buffer.from(`/${name}`, 'latin1')]);

/** Lists a folder. Names are decoded as Latin-1, which preserves every byte. */
export const entriesOf = (folder: Buffer): Dirent[] => readdirSync(folder, { withFileTypes: true, encoding: 'latin1' });

/** Searches the writable folders breadth-first. `open` lists a folder, or returns an empty list to skip it. */
export function gitFoldersIn(plan: Plan, open: (folder: Buffer) => Dirent[]): Buffer[] {
  const roots = writableIn(plan);
  const folders: Buffer[] = roots.filter((root) => entryAt(root)?.isDirectory()).map((root) => Buffer.from(root));
  const found: Buffer[] = [];
  for (const folder of folders) {
    const entries = open(folder);
    // Go by names only, because a dangling symlink may get a target later. Any non-empty `.git` counts too, because
    // `git init` would complete it.
    const has = (name: string): boolean =>
      entries.some((entry) => entry.name.length === name.length && entry.name.toLowerCase() === name);
    const isGit = has('head') && (has('commondir') || (has('objects') && has('refs')));
    if (isGit || (entries.length > 0 && /\/\.git$/i.test(String(folder)))) found.push(folder);
    for (const path of entries.filter((entry) => entry.isDirectory()).map(({ name }) => below(folder, name)))
      if (!roots.includes(String(path)) && accessTo(plan, String(path)) === 'writable') folders.push(path);
  }
  return found;
}

export interface GitFile {
  kind: 'hook' | 'settings' | 'commondir' | 'rebase';
  path: Buffer;
}

export function filesOf(gitFolder: Buffer): GitFile[] {
  // Never follow a symlink that is in place of a folder. Treat the link itself as the file.
  const within = (name: string, list: (folder: Buffer) => Buffer[]): Buffer[] => {
    const folder = below(gitFolder, name);
    return entryAt(folder)?.isDirectory() ? list(folder) : [folder];
  };
  const hooks = within('hooks', (folder) =>
    entriesOf(folder).flatMap(({ name }) => (name.includes('.') ? [] : [below(folder, name)])),
  );
  const todo = within('rebase-merge', (folder) => [below(folder, 'git-rebase-todo')]);
  const files: GitFile[] = [
    ...hooks.map((path) => ({ kind: 'hook' as const, path })),
    { kind: 'settings', path: below(gitFolder, 'config') },
    { kind: 'settings', path: below(gitFolder, 'config.worktree') },
    { kind: 'commondir', path: below(gitFolder, 'commondir') },
    ...todo.map((path) => ({ kind: 'rebase' as const, path })),
  ];
  return files.filter(({ path }) => entryAt(path)?.isDirectory() === false);
}
