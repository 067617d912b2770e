/** Finds the Unix sockets in the file system on which programs outside a sandbox listen. */
import { readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { attempt } from '../attempt.js';
import { entriesIn, entryAt, foldersAbove, realOf } from '../paths.js';
import { allProcesses, textOf } from '../proc.js';
import { pathsFrom } from './mount-table.js';

const LISTENING = /^\S+ \S+ \S+ (?:00010000 \S+|\S+ 0002) \S+ +(\d+) ([^@].*)$/gm;
const CONNECTED = /^\S+ \S+ \S+ 00000000 \S+ 0[23] +\d+ ([^@].*)$/gm;
const NETWORKS_EVERY_MS = 1000;

export class Sockets {
  /** Cached by inode, because resolving a relative path means searching every process. */
  #boundAt = new Map<string, { name: string; paths: string[] }>();
  #witnesses: number[] = [];
  #searchedAt = -Infinity;

  /** `inside` is a process in the sandbox's network namespace, whose sockets are the agent's own. */
  constructor(private readonly inside: number) {}

  paths(): string[] {
    const before = this.#boundAt;
    this.#boundAt = new Map();
    for (const pid of this.#oneInEachNetwork())
      for (const [, inode = '', name = ''] of textOf(`/proc/${pid}/net/unix`).matchAll(LISTENING))
        this.#boundAt.set(inode, before.get(inode) ?? { name, paths: locate(inode, name, pid) });
    const paths = [...this.#boundAt.values()].flatMap((each) => each.paths).flatMap(afterRenaming);
    return [...new Set(paths)].filter((path) => entryAt(path)?.isSocket());
  }

  /**
   * Whether the agent has connected to `path`. Linux lists the server's end of a connection in the client's network
   * namespace, under the name that was bound.
   */
  isConnectedTo(path: string): boolean {
    const dialled = [...textOf(`/proc/${this.inside}/net/unix`).matchAll(CONNECTED)].map(([, name]) => name);
    return [...this.#boundAt.values()].some(
      ({ name, paths }) => dialled.includes(name) && paths.flatMap(afterRenaming).includes(path),
    );
  }

  /**
   * Returns one pid for each network namespace except the sandbox's. Linux lists sockets per namespace, and containers
   * and other runs have their own.
   */
  #oneInEachNetwork(): number[] {
    if (performance.now() - this.#searchedAt < NETWORKS_EVERY_MS) return this.#witnesses;
    const networkOf = (pid: number): number | undefined => entryAt(`/proc/${pid}/net/unix`)?.ino;
    const last = new Map([...allProcesses(), process.pid].map((pid) => [networkOf(pid), pid]));
    last.delete(networkOf(this.inside));
    this.#searchedAt = performance.now();
    return (this.#witnesses = [...last.values()]);
  }
}

/**
 * Returns the paths that a socket may have now. Linux keeps listing the path that was bound, even after the socket or a
 * parent folder is renamed, as ssh does with its socket.
 */
function afterRenaming(path: string): string[] {
  if (entryAt(path)) return [path];
  const gone = [path, ...foldersAbove(path)].findLast((each) => !entryAt(each)) ?? path;
  return entriesIn(dirname(gone)).map((other) => realOf(other + path.slice(gone.length)));
}

/** Returns our paths for a socket. `witness` shares its network namespace, and so probably its mounts too. */
function locate(inode: string, path: string, witness: number): string[] {
  const theirs = path.startsWith('/') ? [path] : foldersOf(inode).map((folder) => join(folder, path));
  return theirs.map(realOf).flatMap(pathsFrom(witness));
}

/** The working folders of the processes that have a socket open. */
function foldersOf(inode: string): string[] {
  const holds = (pid: number): boolean =>
    entriesIn(`/proc/${pid}/fd`).some((each) => attempt(() => readlinkSync(each)) === `socket:[${inode}]`);
  return allProcesses()
    .filter(holds)
    .flatMap((pid) => attempt(() => readlinkSync(`/proc/${pid}/cwd`)) ?? []);
}
