/** Turns a plan into the mounts that the agent sees, over a read-only view of the machine. */
import { existsSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { entryAt, foldersAbove, follow, isWithin, realOf } from '../paths.js';
import { accessTo } from '../plan.js';
import type { Confines, Launch } from '../sandbox.js';
import { pathsFrom } from './mount-table.js';
import { isClosedToRoot, PRIVATE, type View } from './view.js';

export type Mount =
  | { path: string; kind: 'writable' | 'private' | 'hidden' }
  | { path: string; kind: 'read-only' | 'link'; source: string };

const readOnly = (path: string, source = path): Mount => ({ path, kind: 'read-only', source });

/** Returns the mounts in order, each folder before its contents. */
export function mountsFor({ plan, folder, substitutes }: Confines, launch: Launch, scratch: string): Mount[] {
  const emptied = PRIVATE.filter((path) => entryAt(path)?.isDirectory());
  const isEmptied = (path: string): boolean => emptied.some((each) => path !== each && isWithin(path, each));
  const named = namedIn(launch, plan.cwd).map(follow);
  const replace = (path: string, text: string): Mount => {
    const source = join(folder, path.replace('/etc/', ''));
    writeFileSync(source, text);
    return readOnly(realOf(path), source);
  };
  const replaced = [
    replace('/etc/resolv.conf', 'nameserver 127.0.0.1\n'),
    replace('/etc/hosts', `127.0.0.1 localhost\n::1 localhost\n127.0.1.1 ${hostname()}\n`),
    ...substitutes.map(({ path, source }) => readOnly(realOf(path), source)),
  ].filter(({ path }) => existsSync(path) || isEmptied(path));

  const mounts: Mount[] = [
    ...emptied.map((path) => ({ path, kind: 'private' as const })),
    ...named
      .map(({ real }) => real)
      .filter((path) => isEmptied(path) && accessTo(plan, path) === 'read-only')
      .map((path) => readOnly(path)),
    // Bind each project whole. git stops looking for its repository at a file system boundary, and an overlay is one.
    ...plan.projects.filter((path) => accessTo(plan, path) === 'read-only').map((path) => readOnly(path)),
    readOnly(folder),
    // The scratch folder holds the view of the host with nothing hidden, so the agent must not see it.
    { path: scratch, kind: 'hidden' },
    ...plan.pinned.filter((path) => entryAt(path)?.isDirectory()).map((path) => ({ path, kind: 'writable' as const })),
    ...plan.rules.map(({ path, access }) => (access === 'read-only' ? readOnly(path) : { path, kind: access })),
    ...replaced,
  ];
  const planned = inOrder(mounts.map(withinReach));
  // Recreate each symlink. Mounting its target in its place would expose the target without the mounts inside it.
  const links = named
    .flatMap(({ steps }) => steps)
    .filter((path) => entryAt(path)?.isSymbolicLink() && kindAround(path, planned) === 'private')
    .map((path) => ({ path, kind: 'link' as const, source: realOf(path) }));
  const hidden = plan.rules.filter(({ access }) => access === 'hidden').map(({ path }) => path);
  return inOrder([...planned, ...links, ...masksOver(otherPathsTo(hidden), planned)]);
}

function inOrder(mounts: Mount[]): Mount[] {
  const last = new Map(mounts.map((mount) => [mount.path, mount]));
  return [...last.values()].toSorted((a, b) => a.path.length - b.path.length);
}

/** Root can see into another user's private folder, but bubblewrap cannot mount there. So hide the whole folder. */
function withinReach(mount: Mount): Mount {
  const closed = foldersAbove(mount.path).findLast(isClosedToRoot);
  return closed === undefined ? mount : { path: closed, kind: 'hidden' };
}

function kindAround(path: string, mounts: Mount[]): Mount['kind'] | undefined {
  return mounts.findLast((mount) => isWithin(dirname(path), mount.path))?.kind;
}

/** Finds other paths to the same files. A folder may be mounted twice, as WSL does with the whole disk. */
function otherPathsTo(paths: string[]): string[] {
  const pathsTo = pathsFrom(process.pid);
  const identity = (path: string): string => `${entryAt(path)?.dev} ${entryAt(path)?.ino}`;
  return paths.flatMap((path) => pathsTo(path).filter((other) => other !== path && identity(other) === identity(path)));
}

/**
 * Finds the paths in private folders, such as /tmp, that the command or its variables mention. The agent could not
 * otherwise read them.
 */
function namedIn({ command, env }: Launch, cwd: string): string[] {
  const texts = [cwd, ...command, ...Object.values(env)].flatMap((text) => text ?? []);
  const named = texts.filter((text) => !entryAt(text)?.isSocket()).join(' ');
  const temporary = [...named.matchAll(/(?<![\w./-])(?:file:\/\/)?((?:\/var)?\/tmp\/[^\s/'"`:;,)]+)/g)].map(
    ([, path]) => path!,
  );
  const paths = [...(env.PATH ?? '').split(':'), ...texts.filter((text) => entryAt(text)?.isFile())];
  return [...temporary, ...paths.filter((path) => path.startsWith('/run/'))].filter((path) => {
    const entry = existsSync(path) && !path.endsWith('.') ? statSync(path) : undefined;
    return entry?.isDirectory() || entry?.isFile();
  });
}

/** Returns mounts that hide those `sockets` that are not behind an overlay. */
export function socketMasks(sockets: string[], mounts: Mount[], view: View): Mount[] {
  const real = sockets.filter((path) => kindAround(path, mounts) !== undefined || view.isReal(path));
  return masksOver(real, mounts);
}

/** Returns mounts that hide those `paths` that the agent could reach. */
function masksOver(paths: string[], mounts: Mount[]): Mount[] {
  const isInSight = (path: string): boolean => {
    const kind = kindAround(path, mounts);
    return kind === undefined ? !isWithin(path, '/dev') : kind === 'writable' || kind === 'read-only';
  };
  const masks = paths.filter(isInSight).map((path) => withinReach({ path, kind: 'hidden' }));
  return inOrder(masks.filter(({ path }) => !mounts.some((mount) => mount.kind === 'hidden' && mount.path === path)));
}

export function bubblewrapArguments(view: View, mounts: Mount[]): string[] {
  const isFolder = (path: string): boolean => entryAt(path)?.isDirectory() ?? false;
  const argumentsOf = (mount: Mount): string[] => {
    if (mount.kind === 'read-only') return ['--ro-bind', mount.source, mount.path];
    if (mount.kind === 'link') return ['--symlink', mount.source, mount.path];
    if (mount.kind === 'writable') return ['--bind', mount.path, mount.path];
    return isFolder(mount.path) ? ['--tmpfs', mount.path] : ['--ro-bind', '/dev/null', mount.path];
  };
  return [
    ['--ro-bind', view.root, '/', '--dev', '/dev', '--proc', '/proc'],
    // An agent run as root could otherwise change kernel settings, since writing them needs no capability.
    ['--ro-bind', '/proc/sys', '/proc/sys'],
    ...mounts.map(argumentsOf),
    ...mounts.filter(({ kind, path }) => kind === 'hidden' && isFolder(path)).map(({ path }) => ['--remount-ro', path]),
  ].flat();
}
