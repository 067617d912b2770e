/** Makes a write to disk survive a power cut. */
import fs from 'node:fs';

/** Flushes a file or a folder to disk. Until a folder is flushed, a new entry in it can be lost. */
export function flush(path: string): void {
  const descriptor = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
