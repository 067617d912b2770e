import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readdir, rm, symlink } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { SetupError } from '../config/faults.js';

/**
 * Keeps a second process off the embedded store, which has no lock of its own and would lose rows.
 *
 * The holder listens on a socket in `folder`. Unlike a process id or a timestamp, a socket cannot outlive a killed
 * process or lapse under a paused one. Each contender listens before it looks, so two can both lose but never both win.
 */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const own = randomBytes(6).toString('hex');
  // A socket's path may be only about a hundred bytes long.
  const shortcut = join(tmpdir(), `countersign-${own}`);
  await symlink(resolve(folder), shortcut);

  const server = createServer((socket) => socket.destroy()).unref();
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(folder, own), { force: true });
  };
  try {
    await once(server.listen(join(shortcut, own)), 'listening');
    for (const other of (await readdir(folder)).filter((name) => name !== own)) {
      if (await isHeld(join(shortcut, other))) {
        throw new SetupError(
          `The embedded store in ${dirname(folder)} is in use by another process. ` +
            'Stop that one, or set COUNTERSIGN_DATABASE_URL to share a PostgreSQL server.',
        );
      }
      await rm(join(folder, other), { force: true });
    }
    return release;
  } catch (error) {
    await release();
    throw error;
  } finally {
    await rm(shortcut);
  }
}

async function isHeld(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}
