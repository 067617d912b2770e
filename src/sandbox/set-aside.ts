/**
 * Disables a file that an agent wrote by renaming it, and deletes nothing. Paths are Buffers, since a name need not be
 * UTF-8.
 */
import { chmodSync, renameSync } from 'node:fs';
import { basename } from 'node:path';
import { entryAt } from './paths.js';

/**
 * Restores the owner's permissions on a folder. An agent could remove them to stop us from searching or changing the
 * folder, and git would still use it.
 */
export function openUp(folder: Buffer): void {
  const entry = entryAt(folder);
  if (entry?.isDirectory() && entry.uid === process.getuid!() && (entry.mode & 0o700) !== 0o700)
    chmodSync(folder, entry.mode | 0o700);
}

/** Adds `.disabled` to the name, and returns the new name. */
export function renameAside(path: Buffer): string {
  const spare = (count: number): Buffer =>
    Buffer.concat([path, Buffer.from(count > 1 ? `.${count}.disabled` : '.disabled')]);
  let count = 1;
  while (entryAt(spare(count))) count++;
  openUp(path.subarray(0, path.lastIndexOf('/')));
  renameSync(path, spare(count));
  return basename(String(spare(count)));
}

export function setAside(path: string | Buffer, say: (line: string) => void): void {
  const name = renameAside(Buffer.from(path));
  say(`${String(path)} was written during the run, and would act outside the sandbox. It is now ${name}.`);
}
