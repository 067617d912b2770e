/**
 * A network namespace with only a loopback interface, and the user namespace that owns it. We are root in it, so that
 * we can mount and bind low ports. The agent runs in a second, nested user namespace, with no capabilities.
 */
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket as UdpSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import type { Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Binding } from './binder.js';
import { refusalOf, type Tools } from './tools.js';

const BINDER = fileURLToPath(new URL('binder.js', import.meta.url));

type Bound = (handle: unknown, code: string | undefined) => void;

export class Namespace {
  readonly #waiting = new Map<number, Bound>();
  #lastId = 0;

  private constructor(
    private readonly child: ChildProcess,
    readonly pid: number,
    /** A folder that is empty on the host, and a tmpfs inside the namespace. */
    readonly scratch: string,
    private readonly nsenter: string,
  ) {
    child.on('message', ({ id, code }: { id: number; code?: string }, handle) => {
      this.#waiting.get(id)?.(handle, code);
      this.#waiting.delete(id);
    });
  }

  /** Creates the namespace, which lasts until this process ends. */
  static async open(tools: Tools, scratch: string): Promise<Namespace> {
    mkdirSync(scratch);
    const args = [
      ['--unshare-user', '--uid', '0', '--gid', '0', '--unshare-net', '--dev-bind', '/', '/', '--die-with-parent'],
      ['--tmpfs', scratch, '--cap-drop', 'ALL', '--cap-add', 'CAP_NET_BIND_SERVICE', process.execPath, BINDER],
    ].flat();
    const [bwrap, nsenter] = [tools('bwrap'), tools('nsenter')];
    const child = spawn(bwrap, args, { env: {}, cwd: '/', detached: true, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    const failed = text(child.stderr!).then((said) => Promise.reject(refusalOf(said)));
    const [{ pid }] = (await Promise.race([once(child, 'message'), failed])) as [{ pid: number }];
    return new Namespace(child, pid, scratch, nsenter);
  }

  /**
   * Wraps a command so that it runs in this namespace. It sees the mounts of the process `mountsOf`. `cwd` is a path as
   * we see it.
   */
  enter(command: string[], { mountsOf = this.pid, cwd = '/proc' } = {}): string[] {
    const namespaces = ['--user', '--preserve-credentials', '--net', `--mount=/proc/${mountsOf}/ns/mnt`, `--wd=${cwd}`];
    return [this.nsenter, '--target', String(this.pid), ...namespaces, ...command];
  }

  bind(protocol: 'tcp', host: string, port: number): Promise<Server>;
  bind(protocol: 'udp', host: string, port: number): Promise<UdpSocket>;
  bind(protocol: Binding['protocol'], host: string, port: number): Promise<unknown> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (handle, code) =>
        handle
          ? resolve(handle)
          : reject(Object.assign(new Error(`could not bind ${host}:${port} (${code})`), { code })),
      );
      this.child.send({ id, protocol, host, port } satisfies Binding);
    });
  }
}
