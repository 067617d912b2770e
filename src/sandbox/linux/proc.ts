/** What /proc says of this machine's sockets, mounts and processes. */
import { closeSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { entriesIn, entryAt, realOf } from '../paths.js';

const O_CLOEXEC = 0o2000000;

/** A process may end while it is read. */
function ifThere<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const textOf = (file: string): string => ifThere(() => readFileSync(file, 'utf8')) ?? '';

const allProcesses = (): number[] =>
  entriesIn('/proc')
    .map((path) => Number(basename(path)))
    .filter(Boolean);

function statusOf(pid: number | 'self'): { parent: number; group: number; foreground: number } {
  const stat = textOf(`/proc/${pid}/stat`);
  const [, parent, group, , , foreground] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { parent: Number(parent), group: Number(group), foreground: Number(foreground) };
}

/** T is stopped, Z has ended, and X is gone. */
export function stateOf(pid: number): string {
  return /^State:\t(.)/m.exec(textOf(`/proc/${pid}/status`))?.[1] ?? 'X';
}

/** Whether a shell has given the terminal to another job. */
export function isInBackground(): boolean {
  const { group, foreground } = statusOf('self');
  return foreground > 0 && foreground !== group;
}

/** Each parent comes before its children. */
export function descendantsOf(root: number): { pid: number; parent: number }[] {
  const all = allProcesses().map((pid) => ({ pid, parent: statusOf(pid).parent }));
  const found = all.filter(({ parent }) => parent === root);
  for (const { pid } of found) found.push(...all.filter(({ parent }) => parent === pid));
  return found;
}

/** A process's number in the innermost PID namespace, where numbers go up from 1 as processes start. */
export function innerPidOf(pid: number): number {
  return Number(/^NSpid:.*\t(\d+)$/m.exec(textOf(`/proc/${pid}/status`))?.[1]);
}

export function signal(pid: number, name: NodeJS.Signals): void {
  ifThere(() => process.kill(pid, name));
}

export function hasOpenForWriting(pid: number, file: string): boolean {
  const wanted = entryAt(file);
  return entriesIn(`/proc/${pid}/fd`).some((descriptor) => {
    const open = ifThere(() => statSync(descriptor));
    return open?.ino === wanted?.ino && open?.dev === wanted?.dev && ((entryAt(descriptor)?.mode ?? 0) & 0o200) !== 0;
  });
}

/** A descriptor that our own parent left open could be a folder or a socket outside the sandbox. */
export function closeInherited(): void {
  for (const path of entriesIn('/proc/self/fdinfo')) {
    const [descriptor, flags] = [Number(basename(path)), /^flags:\s*(\d+)/m.exec(textOf(path))?.[1]];
    if (descriptor > 2 && flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0) closeSync(descriptor);
  }
}

export function mountPointsOf(pid: number): Set<string> {
  const lines = textOf(`/proc/${pid}/mountinfo`).split('\n').filter(Boolean);
  const plain = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return new Set(lines.map((line) => plain(line.split(' ')[4]!)));
}

export function listeningPorts(): number[] {
  const table = textOf('/proc/net/tcp') + textOf('/proc/net/tcp6');
  return [...new Set([...table.matchAll(/:(\w{4}) \w+:0000 0A /g)].map(([, port]) => Number.parseInt(port!, 16)))];
}

/** By inode, since finding a relative path takes a search of every process. */
const boundAt = new Map<string, string[]>();

/** The Unix sockets in the file system that programs outside the sandbox listen on. */
export function unixSockets(): string[] {
  const listening = /^\S+ \S+ \S+ (?:00010000 \S+|\S+ 0002) \S+ +(\d+) ([^@].*)$/gm;
  const now = new Map([...textOf('/proc/net/unix').matchAll(listening)].map(([, inode, path]) => [inode!, path!]));
  for (const inode of boundAt.keys()) if (!now.has(inode)) boundAt.delete(inode);
  for (const [inode, path] of now)
    if (!boundAt.has(inode))
      boundAt.set(
        inode,
        (path.startsWith('/') ? [path] : foldersOf(inode).map((each) => join(each, path))).map(realOf),
      );
  // Some programs, such as ssh, bind under one name and then rename the socket.
  const paths = [...boundAt.values()].flat().flatMap((path) => (entryAt(path) ? path : entriesIn(dirname(path))));
  return [...new Set(paths)].filter((path) => entryAt(path)?.isSocket());
}

/** The working folders of the processes that have a socket open. */
function foldersOf(inode: string): string[] {
  const holds = (pid: number): boolean =>
    entriesIn(`/proc/${pid}/fd`).some((each) => ifThere(() => readlinkSync(each)) === `socket:[${inode}]`);
  return allProcesses()
    .filter(holds)
    .flatMap((pid) => ifThere(() => readlinkSync(`/proc/${pid}/cwd`)) ?? []);
}
