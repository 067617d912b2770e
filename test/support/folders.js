import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const made = [];
// At exit, since by then whatever a test started in the folder has been stopped.
process.once('exit', () => made.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A temporary folder. `files` maps paths below it to their contents. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-test-'));
  made.push(folder);
  writeFiles(folder, files);
  return folder;
}

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}
