/** A file system of the run's own, which it can fill. The process must be in a mount namespace of its own. */
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const ROOMY = 2 ** 30;
/** For what is written between measuring the disk and shrinking it. */
const MARGIN = 20 * 2 ** 20;

const run = promisify(execFile);

/** Mounts a tmpfs at `folder`, which must not exist yet. */
export function diskAt(scope, folder, { uid = 0, gid = 0 } = {}) {
  mkdirSync(folder);
  execFileSync('mount', ['-n', '-t', 'tmpfs', '-o', `size=${ROOMY},mode=700,uid=${uid},gid=${gid}`, 'tmpfs', folder]);
  scope.teardown(() => execFileSync('umount', ['-n', '--lazy', folder]));
  const resize = (bytes) => run('mount', ['-n', '-o', `remount,size=${bytes}`, folder]);
  const filler = join(folder, 'filler');

  return {
    /** Shrinks the disk first, so that there is little to write. */
    async fill() {
      const { blocks, bfree, bsize } = statfsSync(folder);
      await resize((blocks - bfree) * bsize + MARGIN);
      await run('dd', ['if=/dev/zero', `of=${filler}`, 'bs=1M', `count=${ROOMY / 2 ** 20}`]).catch(() => {});
    },
    async clear() {
      await resize(ROOMY);
      rmSync(filler);
    },
  };
}
