/** Resolves and inspects paths, following symlinks as the kernel does. */
import { accessSync, lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { SetupError } from '../config/errors.js';
import { attempt } from './attempt.js';

const MAX_LINKS = 40;

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === '/' ? '/' : `${folder}/`);
}

/** Returns a path's ancestors, nearest first. */
export function foldersAbove(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

/** Like `lstat`, but returns undefined if the path is missing or inaccessible. */
export function entryAt(path: string | Buffer): Stats | undefined {
  return attempt(() => lstatSync(path));
}

/** `mode` is one of `fs.constants`, such as `X_OK`. */
export function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** Returns an empty list if `folder` is missing, inaccessible or not a folder. */
export function entriesIn(folder: string): string[] {
  return attempt(() => readdirSync(folder))?.map((name) => join(folder, name)) ?? [];
}

/** Resolves a path, and lists every folder and symlink on the way. Replacing any of those would redirect the path. */
export function follow(path: string): { real: string; steps: string[] } {
  const left = resolve(path).split('/');
  const steps: string[] = [];
  let real = '/';
  let links = 0;
  for (let name = left.shift(); name !== undefined; name = left.shift()) {
    const next = join(real, name);
    if (dirname(next) === real && next !== real) steps.push(next);
    if (entryAt(next)?.isSymbolicLink()) {
      if (++links > MAX_LINKS) throw new SetupError(`${path} is a loop of symbolic links.`);
      const target = readlinkSync(next);
      left.unshift(...target.split('/'));
      if (target.startsWith('/')) real = '/';
    } else real = next;
  }
  return { real, steps: steps.filter((step) => step !== real) };
}

export const realOf = (path: string): string => follow(path).real;

/** Returns a folder and the symlinks in it, at any depth, because a link's target counts as part of the folder. */
export function withLinksIn(folder: string, seen = new Set<string>()): string[] {
  const real = realOf(folder);
  if (seen.has(real)) return [folder];
  seen.add(real);
  const below = entriesIn(real).flatMap((path) => withLinksIn(path, seen));
  return [folder, ...below.filter((path) => entryAt(path)?.isSymbolicLink())];
}
