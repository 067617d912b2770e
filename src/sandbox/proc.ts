/** Reads this machine's processes and ports from /proc. */
import { closeSync, fstatSync, readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { attempt } from './attempt.js';
import { entriesIn, entryAt } from './paths.js';

const O_CLOEXEC = 0o2000000;

export const textOf = (file: string): string => attempt(() => readFileSync(file, 'utf8')) ?? '';

export const allProcesses = (): number[] =>
  entriesIn('/proc')
    .map((path) => Number(basename(path)))
    .filter(Boolean);

function statusOf(pid: number | 'self'): { parent: number; group: number; foreground: number } {
  const stat = textOf(`/proc/${pid}/stat`);
  const [, parent, group, , , foreground] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { parent: Number(parent), group: Number(group), foreground: Number(foreground) };
}

/** Returns the process's state letter: T if it is stopped, Z if it is a zombie, and X if it is gone. */
export function stateOf(pid: number): string {
  return /^State:\t(.)/m.exec(textOf(`/proc/${pid}/status`))?.[1] ?? 'X';
}

export const hasEnded = (pid: number): boolean => 'ZX'.includes(stateOf(pid));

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

/** Returns a process's pid in its innermost PID namespace, where pids count up from 1 as processes start. */
export function innerPidOf(pid: number): number {
  return Number(/^NSpid:.*\t(\d+)$/m.exec(textOf(`/proc/${pid}/status`))?.[1]);
}

export function signal(pid: number, name: NodeJS.Signals): void {
  attempt(() => process.kill(pid, name));
}

export function hasOpenForWriting(pid: number, file: string): boolean {
  const wanted = entryAt(file);
  return entriesIn(`/proc/${pid}/fd`).some((descriptor) => {
    const open = attempt(() => statSync(descriptor));
    return open?.ino === wanted?.ino && open?.dev === wanted?.dev && ((entryAt(descriptor)?.mode ?? 0) & 0o200) !== 0;
  });
}

/**
 * Closes the descriptors that we inherited, since one could be a folder or a socket outside the sandbox. Pipes stay
 * open, so that `<(…)` works.
 */
export function closeInherited(): void {
  for (const path of entriesIn('/proc/self/fdinfo')) {
    const [descriptor, flags] = [Number(basename(path)), /^flags:\s*(\d+)/m.exec(textOf(path))?.[1]];
    const isInherited = descriptor > 2 && flags && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
    if (isInherited && !fstatSync(descriptor).isFIFO()) closeSync(descriptor);
  }
}

export function listeningPorts(): number[] {
  const table = textOf('/proc/net/tcp') + textOf('/proc/net/tcp6');
  return [...new Set([...table.matchAll(/:(\w{4}) \w+:0000 0A /g)].map(([, port]) => Number.parseInt(port!, 16)))];
}
