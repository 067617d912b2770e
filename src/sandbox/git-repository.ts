/** The files through which a repository has git run a program: its hooks and its configuration. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { SetupError } from '../config/errors.js';
import { entriesIn, entryAt, foldersAbove, isWithin, realOf, withLinksIn } from './paths.js';

const GIT_MS = 5000;

export interface Repository {
  /** The top of its work tree. */
  top: string;
  /** Its git folder, which a commit writes, unless an agent could have chosen where that is. */
  history: string[];
  files: string[];
  folders: string[];
}

/** Of the repository that `folder` is in, if any. */
export function repositoryOf(folder: string, git: string | undefined): Repository {
  const top = [folder, ...foldersAbove(folder)].find((each) => entryAt(join(each, '.git'))) ?? folder;
  const dotGit = join(top, '.git');
  const pointer = pathIn(dotGit, 'gitdir: ');
  const own = [pointer ?? dotGit, folder].find(isGitFolder);
  const configured = git === undefined ? { files: [], hooks: [] } : configuredFor(top, git);
  if (own === undefined) return { top, history: [], files: configured.files, folders: [] };

  const all = withSubmodules(pathIn(join(own, 'commondir')) ?? own);
  const workTrees = all.flatMap((each) => entriesIn(join(each, 'worktrees')));
  return {
    top,
    history: entryAt(dotGit)?.isDirectory() ? [dotGit] : pointer === undefined ? [] : vouchedFor(top, pointer),
    files: [
      ...(pointer === undefined ? [] : [dotGit]),
      ...all.map((each) => join(each, 'config')),
      ...[...all, ...workTrees].flatMap((each) => [join(each, 'commondir'), join(each, 'config.worktree')]),
      ...configured.files,
    ],
    folders: [...all.map((each) => join(each, 'hooks')), ...configured.hooks].flatMap((hooks) => withLinksIn(hooks)),
  };
}

/** An agent can write a `.git` file. So where it leads counts only if something outside the work tree agrees. */
function vouchedFor(top: string, pointer: string): string[] {
  if (isWithin(pointer, top)) return [];
  const common = dirname(dirname(pointer));
  const isLinked =
    pointer === join(common, 'worktrees', basename(pointer)) &&
    pathIn(join(pointer, 'gitdir')) === join(top, '.git') &&
    pathIn(join(pointer, 'commondir')) === common;
  if (isLinked) return [common];
  const isSubmodule = foldersAbove(top).some((above) => isWithin(pointer, join(above, '.git', 'modules')));
  return isSubmodule && !entryAt(join(pointer, 'commondir')) ? [pointer] : [];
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
  const { stdout, signal } = spawnSync(git, args, { cwd: folder, encoding: 'utf8', timeout: GIT_MS });
  if (signal !== null)
    throw new SetupError(`git hangs in ${folder}, so its hooks cannot be found. Look in .git for a named pipe.`);
  const found = { files: [] as string[], hooks: [] as string[] };
  for (const [, origin = '', key, value = ''] of (stdout ?? '').matchAll(/(?:file:)?([^\0]*)\0([^\n]*)\n([^\0]*)\0/g)) {
    const path = value.replace(/^~(?=\/)/, homedir());
    if (key !== 'core.hookspath') found.files.push(resolve(folder, dirname(origin), path));
    // Husky's hooks are in `.husky/_`, and run those in `.husky`.
    else found.hooks.push(resolve(folder, basename(path) === '_' ? dirname(path) : path));
  }
  return found;
}
