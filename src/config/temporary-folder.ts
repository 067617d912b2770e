/** Finds the system's folder for temporary files, with a clear error if it is missing. */
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { SetupError } from './errors.js';

export function temporaryFolder(): string {
  if (existsSync(tmpdir())) return tmpdir();
  throw new SetupError(`The folder for temporary files, ${tmpdir()}, does not exist. Create it, or change TMPDIR.`);
}
