/** Plants a bug in a copy of the product, so that the product itself needs no switch for it. */
import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { folderWith } from '../support/folders.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));

/** Gives each patched file's text, by its path. It throws unless each patch finds its text exactly once. */
export function patched({ patches }) {
  const texts = new Map();
  for (const [file, find, put] of patches) {
    const parts = (texts.get(file) ?? readFileSync(join(ROOT, file), 'utf8')).split(find);
    if (parts.length !== 2)
      throw new Error(`${file} no longer has one "${find}": bring test/faults/breaks.js up to date`);
    texts.set(file, parts.join(put.replaceAll('$&', () => find)));
  }
  return texts;
}

/** Gives the copy's command. */
export async function plant(bug) {
  const copy = folderWith();
  const texts = patched(bug);
  const isCode = [...texts.keys()].some((file) => file.endsWith('.ts'));
  for (const name of ['src', 'package.json', isCode ? 'tsconfig.json' : 'dist'])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  for (const [file, text] of texts) writeFileSync(join(copy, file), text);
  if (isCode) await promisify(execFile)('npm', ['run', '--silent', 'compile'], { cwd: copy });
  return join(copy, 'dist/cli/main.js');
}
