/**
 * Keeps a sandbox's protective mounts in place while the host changes. When a file is replaced from outside, as an
 * editor does on saving, Linux drops the mount that covered it. Programs that start later also open new sockets, which
 * must be hidden.
 */
import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync, watch } from 'node:fs';
import { dirname } from 'node:path';
import { entryAt } from '../paths.js';
import { accessTo, writableIn } from '../plan.js';
import { descendantsOf, hasOpenForWriting } from '../proc.js';
import type { Confines } from '../sandbox.js';
import { setAside } from '../set-aside.js';
import { mountPointsOf } from './mount-table.js';
import { type Mount, socketMasks } from './mounts.js';
import type { Namespace } from './namespace.js';
import type { Sockets } from './sockets.js';
import { noSandbox } from './tools.js';
import type { View } from './view.js';

const O_PATH = 0o10000000;

export class Guard {
  constructor(
    private readonly namespace: Namespace,
    private readonly mountProgram: string,
    private readonly confines: Confines,
    private readonly mounts: Mount[],
    private readonly sockets: Sockets,
    private readonly view: View,
  ) {}

  /** Whether bubblewrap has made all its mounts. */
  isReady(init: number): boolean {
    const mounted = mountPointsOf(init);
    return mounted.has(this.confines.folder) && !mounted.has('/newroot');
  }

  /**
   * Makes each pinned symlink a mount point, so that it cannot be renamed or removed. bubblewrap would follow the link,
   * so this mounts it by file descriptor.
   */
  pinLinks(init: number): void {
    for (const link of this.confines.plan.pinned.filter((path) => entryAt(path)?.isSymbolicLink())) {
      const descriptor = openSync(`/proc/${init}/root${link}`, O_PATH | constants.O_NOFOLLOW);
      const failure = this.#mount(['--bind', 'self/fd/3', 'self/fd/3'], init, descriptor);
      closeSync(descriptor);
      if (failure)
        throw noSandbox(`the link ${link} cannot be protected (${failure})`, 'Put what it leads to in its place.');
    }
  }

  /** Calls `changed` when a protected path in a writable folder changes. Returns a function that stops watching. */
  watch(changed: () => void): () => void {
    const { plan } = this.confines;
    const paths = [...this.mounts.map(({ path }) => path), ...plan.absent];
    const folders = new Set(
      paths.map(dirname).filter((folder) => accessTo(plan, folder) === 'writable' && entryAt(folder)),
    );
    const watchers = [...folders].map((folder) =>
      watch(folder, (_event, name) => paths.includes(`${folder}/${name}`) && changed()).on('error', changed),
    );
    return () => watchers.forEach((watcher) => watcher.close());
  }

  /**
   * Restores lost mounts and hides new sockets. Throws if the agent must be stopped. `init` is the sandbox's first
   * process.
   */
  mend(init: number): void {
    const { plan, say } = this.confines;
    const mounted = mountPointsOf(init);
    if (mounted.size === 0) return;
    // Rename a forbidden file now only if its folder is a mount point. The agent could swap any other folder for a
    // symlink, so those renames wait until it has ended.
    for (const path of plan.absent) if (mounted.has(dirname(path)) && entryAt(path)) setAside(path, say);

    const roots = writableIn(plan);
    const masks = socketMasks(this.sockets.paths(), this.mounts, this.view);
    for (const mount of [...this.mounts, ...masks]) {
      const { path } = mount;
      if (mount.kind === 'link' || mounted.has(path) || roots.includes(path)) continue;
      const entry = entryAt(`/proc/${init}/root${path}`);
      if (!entry) continue;
      const failure = entry.isSymbolicLink()
        ? 'it is now a link'
        : this.#mount(optionsFor(mount, entry.isDirectory()), init);
      if (failure && entryAt(`/proc/${init}/root${path}`))
        throw new Error(`${path} could not be protected again: ${failure}`);
      if (masks.includes(mount) && this.sockets.isConnectedTo(path))
        throw new Error(`it connected to ${path}, which another program had just opened`);
      if (mount.kind !== 'read-only' || accessTo(plan, dirname(path)) !== 'writable') continue;

      const isHeld = (): boolean => descendantsOf(init).some(({ pid }) => hasOpenForWriting(pid, path));
      if (entry.isFile() && ((entryAt(path)?.nlink ?? 0) > 1 || isHeld()))
        throw new Error(`${path} was replaced, and the agent took hold of the new file. Check what it says`);
      say(`${path} was replaced from outside. It is read-only again, but the agent could write it for a moment.`);
    }
  }

  /** Runs `mount` in the sandbox. Returns the error message if it fails. */
  #mount(options: string[], mountsOf: number, descriptor?: number): string | undefined {
    const [program, ...args] = this.namespace.enter([this.mountProgram, '--no-mtab', '--no-canonicalize', ...options], {
      mountsOf,
    });
    const { status, stderr } = spawnSync(program!, args, { env: {}, stdio: ['ignore', 'ignore', 'pipe', descriptor] });
    return status === 0 ? undefined : String(stderr).split('\n')[0] || 'mount failed';
  }
}

function optionsFor(mount: Mount, isFolder: boolean): string[] {
  const { path } = mount;
  if (mount.kind === 'read-only') return ['-o', 'bind,ro,nosuid,nodev', mount.source, path];
  if (mount.kind === 'writable') return ['--rbind', path, path];
  return isFolder ? ['-t', 'tmpfs', '-o', 'ro', 'tmpfs', path] : ['--bind', '/dev/null', path];
}
