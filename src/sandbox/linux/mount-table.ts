/**
 * Reads a process's mount table. One file can be visible at several paths, and at different ones inside a container.
 */
import { join, relative } from 'node:path';
import { isWithin } from '../paths.js';
import { textOf } from '../proc.js';

interface Mounted {
  device: string;
  /** The folder of that device which is mounted at `point`. */
  root: string;
  point: string;
  type: string;
}

export function mountsOf(pid: number): Mounted[] {
  const plain = (path = ''): string =>
    path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  const lines = textOf(`/proc/${pid}/mountinfo`).split('\n').filter(Boolean);
  return lines.map((line) => {
    const [, , device = '', root, point, ...rest] = line.split(' ');
    return { device, root: plain(root), point: plain(point), type: rest[rest.indexOf('-') + 1] ?? '' };
  });
}

export function mountPointsOf(pid: number): Set<string> {
  return new Set(mountsOf(pid).map(({ point }) => point));
}

/** Returns a function that maps a path as process `pid` sees it to each of our paths that may be the same file. */
export function pathsFrom(pid: number): (path: string) => string[] {
  const ours = mountsOf(process.pid);
  const theirs = mountsOf(pid).toSorted((a, b) => a.point.length - b.point.length);
  return (path) => {
    const holder = theirs.findLast(({ point }) => isWithin(path, point));
    if (holder === undefined) return [path];
    const onDevice = join(holder.root, relative(holder.point, path));
    return ours
      .filter(({ device, root }) => device === holder.device && isWithin(onDevice, root))
      .map(({ root, point }) => join(point, relative(root, onDevice)));
  };
}
