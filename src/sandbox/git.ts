/** The files through which a repository has git run a program: its hooks and its configuration. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { entriesIn, entryAt, realOf, withLinksIn } from './paths.js';

export interface Repository {
  /** The folders of a linked work tree's history, which lie outside it. */
  writable: string[];
  files: string[];
  folders: string[];
}

/** Of the repository whose work tree or git folder is `folder`, if any. */
export function repositoryIn(folder: string, git: string | undefined): Repository {
  const dotGit = join(folder, '.git');
  const pointer = entryAt(dotGit)?.isFile() ? pathIn(dotGit, 'gitdir: ') : undefined;
  const own = [pointer ?? dotGit, folder].find(isGitFolder);
  const configured = git === undefined ? { files: [], hooks: [] } : configuredFor(folder, git);
  if (own === undefined) return { writable: [], files: configured.files, folders: [] };

  const common = pathIn(join(own, 'commondir')) ?? own;
  const all = withSubmodules(common);
  const workTrees = all.flatMap((each) => entriesIn(join(each, 'worktrees')));
  // An agent can write a `.git` file, but not the answering one in another repository.
  const isLinked = pointer !== undefined && pathIn(join(pointer, 'gitdir')) === realOf(dotGit);
  return {
    writable: isLinked ? [common] : [],
    files: [
      ...(pointer === undefined ? [] : [dotGit]),
      ...all.map((each) => join(each, 'config')),
      ...[...all, ...workTrees].flatMap((each) => [join(each, 'commondir'), join(each, 'config.worktree')]),
      ...configured.files,
    ],
    folders: [...all.map((each) => join(each, 'hooks')), ...configured.hooks].flatMap((hooks) => withLinksIn(hooks)),
  };
}

function isGitFolder(folder: string): boolean {
  return existsSync(join(folder, 'HEAD')) && ['objects', 'commondir'].some((name) => existsSync(join(folder, name)));
}

/** The path that a one-line file of git's holds. */
function pathIn(file: string, prefix = ''): string | undefined {
  if (!entryAt(file)?.isFile()) return undefined;
  return realOf(resolve(dirname(file), readFileSync(file, 'utf8').slice(prefix.length).trim()));
}

function withSubmodules(gitFolder: string): string[] {
  const below = (folder: string): string[] =>
    entriesIn(folder)
      .filter((each) => entryAt(each)?.isDirectory())
      .flatMap((each) => (isGitFolder(each) ? withSubmodules(each) : below(each)));
  return [gitFolder, ...below(join(gitFolder, 'modules'))];
}

/** The files that git's configuration includes, and the folders of hooks that it names. */
function configuredFor(folder: string, git: string): { files: string[]; hooks: string[] } {
  const wanted = String.raw`^(core\.hookspath|include(if\..*)?\.path)$`;
  const args = ['config', '--show-origin', '--null', '--get-regexp', wanted];
  const { stdout } = spawnSync(git, args, { cwd: folder, encoding: 'utf8' });
  const found = { files: [] as string[], hooks: [] as string[] };
  for (const [, origin = '', key, value = ''] of (stdout ?? '').matchAll(/(?:file:)?([^\0]*)\0([^\n]*)\n([^\0]*)\0/g)) {
    const path = value.replace(/^~(?=\/)/, homedir());
    if (key !== 'core.hookspath') found.files.push(resolve(folder, dirname(origin), path));
    // Husky's hooks are in `.husky/_`, and run those in `.husky`.
    else found.hooks.push(resolve(folder, basename(path) === '_' ? dirname(path) : path));
  }
  return found;
}
