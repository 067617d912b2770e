/** The macOS sandbox: a Seatbelt profile, applied by `sandbox-exec`. The agent shares the host's network. */
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { runBesideUs } from './child.js';
import { LOOPBACK } from './exits.js';
import { frontProxy } from './front-proxy.js';
import { sweepAtEnd } from './git/sweep.js';
import { isWithin } from './paths.js';
import { writableIn } from './plan.js';
import type { Confines, Sandbox } from './sandbox.js';

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/**
 * The services that every program needs: users and groups, time zones and logging. None of them can resolve a host name
 * or start a program.
 */
const SERVICES = [
  'com.apple.system.opendirectoryd.libinfo',
  'com.apple.system.opendirectoryd.membership',
  'com.apple.system.notification_center',
  'com.apple.system.logger',
  'com.apple.logd',
  'com.apple.bsd.dirhelper',
];

const TIOCSTI = 0x80017472;

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&')}"`;

/** Builds the profile. The last rule that matches an operation wins. `port` is where the agent finds the proxy. */
export function seatbeltProfile(
  { plan, exits }: Pick<Confines, 'plan' | 'exits'>,
  temporary: string,
  port: number,
): string {
  const below = (path: string): string => `(subpath ${quoted(path)})`;
  const RULES = {
    writable: (path: string) => `(allow file-read* file-write* ${below(path)})`,
    'read-only': (path: string) => `(allow file-read* ${below(path)})\n(deny file-write* ${below(path)})`,
    hidden: (path: string) => `(deny file-read* file-write* ${below(path)})`,
  };
  const direct = exits.direct.filter(({ name }) => name === 'localhost' || name === '*');
  const loopback = (each: number | undefined): string => `(remote tcp "localhost:${each ?? '*'}")`;
  const terminals = '(literal "/dev/tty") (literal "/dev/ptmx") (regex #"^/dev/ttys[0-9]+$")';
  // Rules go by path, so renaming a writable folder would move what it holds out from under them.
  const holders = writableIn(plan).filter((root) =>
    plan.rules.some(({ path }) => path !== root && isWithin(path, root)),
  );
  return [
    '(version 1)',
    '(deny default)',
    '(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)',
    '(allow signal process-info* (target same-sandbox))',
    '(allow sysctl-read)',
    // This sysctl would reveal other processes' arguments and environment variables.
    '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
    `(allow mach-lookup ${SERVICES.map((name) => `(global-name ${quoted(name)})`).join(' ')})`,

    '(allow file-read*)',
    '(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
    `(allow file-write-data file-ioctl ${terminals})`,
    `(deny file-ioctl (ioctl-command ${TIOCSTI}))`,
    ...plan.rules.map(({ path, access }) => RULES[access](path)),
    ...plan.absent.map(RULES['read-only']),
    ...[...plan.pinned, ...holders].map((path) => `(deny file-write-unlink (literal ${quoted(path)}))`),
    RULES.writable(temporary),

    '(allow system-socket (socket-domain AF_UNIX))',
    `(allow network-bind network-inbound network-outbound ${below(temporary)})`,
    '(allow network-bind network-inbound (local tcp "localhost:*"))',
    ...direct.map((each) => `(allow network-outbound ${loopback(each.port)})`),
    ...[...exits.ownPorts, Number(exits.control.port)]
      .filter(Boolean)
      .map((own) => `(deny network-outbound ${loopback(own)})`),
    `(allow network-outbound ${loopback(port)})`,
  ].join('\n');
}

export async function containOnMacOs(confines: Confines, sandboxExec = SANDBOX_EXEC): Promise<Sandbox> {
  const { exits, folder } = confines;
  const front = createServer(frontProxy(exits)).listen(0, '127.0.0.1').unref();
  await once(front, 'listening');
  const { port } = front.address() as AddressInfo;
  const temporary = join(folder, 'tmp');
  mkdirSync(temporary);
  return {
    proxyUrl: `http://${exits.proxy.username}:${exits.proxy.password}@127.0.0.1:${port}`,
    noProxy: exits.direct
      .filter(({ name }) => LOOPBACK.includes(name))
      .map(({ name, port: own }) => (own ? `${name}:${own}` : name)),
    isTransparent: false,
    async run({ command, env, capture }) {
      // macOS cannot list everything that a process started. A process that outlives the agent stays under the profile.
      const sweep = capture ? undefined : sweepAtEnd(confines);
      const profile = seatbeltProfile(confines, temporary, port);
      const code = await runBesideUs({
        command: [sandboxExec, '-p', profile, '--', ...command],
        env: { ...env, TMPDIR: temporary },
        capture,
      });
      sweep?.now();
      return code;
    },
  };
}
