/** A process's mounts. One file can be in sight at several paths, and at others again for a process in a container. */
import { join, relative } from 'node:path';
import { isWithin } from '../paths.js';
import { textOf } from '../proc.js';

interface Mounted {
  device: string;
  /** The folder of that device which is shown at `point`. */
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

/** Gives what turns a path of process `pid` into each of ours that may lead to the same file. */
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
