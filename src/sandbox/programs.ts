/** Finds and runs the programs that build a sandbox. They run outside it, so none may be one that an agent wrote. */
import { execFile } from 'node:child_process';
import { constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { follow, isWithin, mayAccess } from './paths.js';

export function isProgram(path: string): boolean {
  return mayAccess(path, constants.X_OK) && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/**
 * Searches PATH, skipping any program that an agent could have written. That includes everything in `node_modules`: npm
 * puts each ancestor's `node_modules/.bin` on PATH, and one may have been writable in an earlier run.
 */
export function findProgram(name: string, writable: string[]): string | undefined {
  const isPlanted = (path: string): boolean =>
    path.includes('/node_modules/') || writable.some((folder) => isWithin(path, folder));
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin']
    .filter((folder) => isAbsolute(folder) && isProgram(join(folder, name)))
    .map((folder) => join(folder, name))
    .find((path) => {
      const { real, steps } = follow(path);
      return ![real, ...steps].some(isPlanted);
    });
}

/**
 * Runs a program and returns its output. The environment is empty, since a variable could make it load an agent's code.
 */
export async function outputOf([program, ...args]: string[]): Promise<string> {
  return (await promisify(execFile)(program!, args, { env: {} })).stdout;
}
