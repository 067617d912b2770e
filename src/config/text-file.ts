/** Reads a UTF-8 file, with a clear error if it is unreadable or in another encoding. */
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { fault } from './errors.js';

export function readTextFile(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw fault(file, 1, `cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  // UTF-16 can be valid UTF-8 that is full of zero bytes, and no gate would be found in it.
  if (!isUtf8(bytes) || bytes.includes(0)) throw fault(file, 1, 'is not UTF-8 text; save it as UTF-8');
  return new TextDecoder().decode(bytes);
}
