/**
 * The machine's files as a sandbox sees them. A read-only mount does not stop the use of a socket or a named pipe. Seen
 * through an overlay, though, each is a new file that no program listens on, whenever it was made.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, mkdirSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../attempt.js';
import { entriesIn, entryAt, foldersAbove, isWithin, mayAccess } from '../paths.js';
import { mountPointsOf, mountsOf } from './mount-table.js';
import type { Namespace } from './namespace.js';

/** Most programs keep their sockets in these. The agent gets empty ones. */
export const PRIVATE = ['/tmp', '/var/tmp', '/run', '/var/run'];
const REPLACED = [...PRIVATE, '/dev', '/proc'];
const WITHOUT_SOCKETS = /^(sysfs|squashfs|iso9660|vfat|exfat|msdos)$/;

interface ViewEntry {
  path: string;
  /** A `folder` is made anew, with what it holds now. What is `bound` is the real thing. */
  how: 'overlay' | 'bound' | 'folder' | 'link' | 'blank';
}

export class View {
  readonly root: string;
  /** The namespace's scratch folder, as we reach it from outside. */
  readonly #scratch: string;
  #bound: string[] = [];
  #isRefreshing = false;

  constructor(
    private readonly namespace: Namespace,
    private readonly mountProgram: string,
  ) {
    this.root = join(namespace.scratch, 'root');
    this.#scratch = `/proc/${namespace.pid}/root${namespace.scratch}`;
  }

  /** Gives the folders that should have had an overlay, and could not. */
  async build(): Promise<string[]> {
    const entries = planView();
    mkdirSync(join(this.#scratch, 'empty'));
    for (const [index, { path, how }] of entries.entries()) {
      const place = join(this.#scratch, 'root', path);
      if (how === 'link') attempt(() => symlinkSync(readlinkSync(path), place));
      else if (entryAt(path)?.isDirectory()) mkdirSync(place);
      else writeFileSync(place, '');
      // An overlay's options have no way to hold every name.
      if (how === 'overlay') symlinkSync(path, join(this.#scratch, String(index)));
    }

    const lineFor = ({ path, how }: ViewEntry, index: number): string[] => {
      const place = escaped(join(this.root, path));
      if (how === 'overlay') return [`overlay ${place} overlay ro,nosuid,nodev,lowerdir=${index}:empty`];
      return how === 'bound' ? [`${escaped(path)} ${place} none rbind`] : [];
    };
    const mountAll = async (some: ViewEntry[]): Promise<void> => {
      writeFileSync(join(this.#scratch, 'fstab'), `${some.flatMap(lineFor).join('\n')}\n`);
      await this.#mount(['--all', '--fstab', 'fstab']);
    };
    await mountAll(entries);
    const mounted = mountPointsOf(this.namespace.pid);
    const failed = entries.filter(({ path, how }) => how === 'overlay' && !mounted.has(join(this.root, path)));
    if (failed.length > 0) await mountAll(failed.map(({ path }) => ({ path, how: 'bound' })));
    this.#bound = [...entries.filter(({ how }) => how === 'bound'), ...failed].map(({ path }) => path);
    return failed.map(({ path }) => path);
  }

  /** Whether the agent would find the real file at `path`. */
  isReal(path: string): boolean {
    return this.#bound.some((each) => isWithin(path, each));
  }

  /** An overlay remembers where each name led, and that one was missing, until it is mounted again. */
  async refresh(): Promise<void> {
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    await this.#mount(['--all', '--types', 'overlay', '--options', 'remount,ro']).catch(() => undefined);
    this.#isRefreshing = false;
  }

  async #mount(options: string[]): Promise<void> {
    const [program, ...args] = this.namespace.enter([this.mountProgram, '--no-mtab', '--no-canonicalize', ...options], {
      cwd: this.#scratch,
    });
    // Through Linux's newer calls for mounting, an overlay refuses its own options the second time.
    await once(
      spawn(program!, args, { env: { LIBMOUNT_FORCE_MOUNT2: 'always' }, stdio: 'ignore', detached: true }),
      'exit',
    );
  }
}

/** Without privileges, Linux makes no overlay of a folder that has a mount below it. So each entry in it is planned separately. */
function planView(): ViewEntry[] {
  const mounts = mountsOf(process.pid);
  const types = new Map(mounts.map(({ point, type }) => [point, type]));
  const aboveMounts = new Set(mounts.flatMap(({ point }) => foldersAbove(point)));

  const planPath = (path: string, typeAbove = ''): ViewEntry[] => {
    const [entry, type] = [entryAt(path), types.get(path) ?? typeAbove];
    if (entry === undefined) return [];
    if (entry.isSymbolicLink()) return [{ path, how: 'link' }];
    if (!entry.isDirectory()) return [{ path, how: entry.isFile() ? 'bound' : 'blank' }];
    if (REPLACED.includes(path)) return [{ path, how: 'folder' }];
    const isClosed = isClosedToRoot(path) || !mayAccess(path, constants.X_OK);
    // Looking into an automounter's folder would mount all that it offers.
    if (WITHOUT_SOCKETS.test(type) || type === 'autofs' || isClosed) return [{ path, how: 'bound' }];
    if (!aboveMounts.has(path) || !mayAccess(path, constants.R_OK)) return [{ path, how: 'overlay' }];
    return [{ path, how: 'folder' }, ...entriesIn(path).flatMap((each) => planPath(each, type))];
  };
  return planPath('/');
}

/** Whether we are root, and could not enter this folder without root's capabilities, which no sandbox has. */
export function isClosedToRoot(folder: string): boolean {
  const { uid, gid, mode } = entryAt(folder) ?? { uid: 0, gid: 0, mode: 0 };
  return process.getuid!() === 0 && uid !== 0 && (mode & (process.getgroups!().includes(gid) ? 0o010 : 0o001)) === 0;
}

/** As a field of fstab. */
function escaped(path: string): string {
  return path.replace(/[\t-\r \\]/g, (each) => `\\${each.charCodeAt(0).toString(8).padStart(3, '0')}`);
}
