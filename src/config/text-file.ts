import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { fault } from './faults.js';

export function readTextFile(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw fault(file, 1, `cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  // UTF-16 can pass for UTF-8 full of zero bytes, in which no gate would be found.
  if (!isUtf8(bytes) || bytes.includes(0)) throw fault(file, 1, 'is not UTF-8 text; save it as UTF-8');
  return new TextDecoder().decode(bytes);
}
