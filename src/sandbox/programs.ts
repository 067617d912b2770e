/** Finds and runs the programs that build a sandbox. They run outside it, so none may be one that an agent wrote. */
import { execFile } from 'node:child_process';
import { constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { follow, isWithin, mayAccess } from './paths.js';

export function isProgram(path: string): boolean {
  return mayAccess(path, constants.X_OK) && statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/** npm puts the `node_modules/.bin` of every folder above the working one on PATH, and an earlier run may have had one. */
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

/** Gives its output. It gets none of the user's variables, which could have it load an agent's code. */
export async function outputOf([program, ...args]: string[]): Promise<string> {
  return (await promisify(execFile)(program!, args, { env: {} })).stdout;
}
