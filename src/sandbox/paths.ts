/** Paths as the kernel follows them. */
import { accessSync, lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { SetupError } from '../config/errors.js';
import { attempt } from './attempt.js';

const MAX_LINKS = 40;

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === '/' ? '/' : `${folder}/`);
}

/** The nearest comes first. */
export function foldersAbove(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...foldersAbove(dirname(path))];
}

/** Undefined for what is missing or out of this user's reach. */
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

/** Empty for what is missing, no folder, or out of this user's reach. */
export function entriesIn(folder: string): string[] {
  return attempt(() => readdirSync(folder))?.map((name) => join(folder, name)) ?? [];
}

/** Where a path leads, and every folder and link on the way. Whoever can replace one of those can redirect it. */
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

/** A folder and the links in it, at any depth, since what a link leads to counts as part of the folder. */
export function withLinksIn(folder: string, seen = new Set<string>()): string[] {
  const real = realOf(folder);
  if (seen.has(real)) return [folder];
  seen.add(real);
  const below = entriesIn(real).flatMap((path) => withLinksIn(path, seen));
  return [folder, ...below.filter((path) => entryAt(path)?.isSymbolicLink())];
}
