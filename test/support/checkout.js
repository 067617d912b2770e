import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderWith } from './folders.js';
import { spawnProgram } from './processes.js';

export const CHECKOUT = fileURLToPath(new URL('../../', import.meta.url));

/** What `npm start` leaves in a checkout. It must reach neither the package nor the image. */
export const LEFT_BEHIND = 'config/.countersign/ca-key.pem';

/** Runs a build tool with the caller's variables, which say how to reach registries. Throws unless it succeeds. */
export async function runTool(t, program, args, { cwd } = {}) {
  const { code, stdout, stderr } = await spawnProgram(t, program, args, {
    cwd,
    env: { ...process.env, NODE_OPTIONS: undefined },
  }).exited;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${`${stdout}\n${stderr}`.slice(-4000)}`);
  return stdout;
}

/** A copy of the files that git would commit, and `LEFT_BEHIND`. A build there disturbs no other test. */
export async function copyCheckout(t) {
  const copy = folderWith({ [LEFT_BEHIND]: 'a private key' });
  const list = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  for (const path of (await runTool(t, 'git', list, { cwd: CHECKOUT })).split('\0')) {
    if (path && existsSync(join(CHECKOUT, path))) cpSync(join(CHECKOUT, path), join(copy, path));
  }
  return copy;
}
