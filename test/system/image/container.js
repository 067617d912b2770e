import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { spawnProgram } from '../../support/processes.js';
import { folderWith } from '../../support/folders.js';

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * Starts the image as an engine would: its own user, folder, variables and command, on a read-only root with nothing
 * writable but `volumes`. The options are a Compose service's, and `hosts` are names that resolve to loopback.
 */
export function startContainer(t, image, { entrypoint, command, environment, volumes = [], user, hosts = [] }) {
  const inside = (path) => join(image.root, path);
  for (const { target } of volumes) mkdirSync(inside(target), { recursive: true });
  const hostsFile = join(folderWith({ hosts: `127.0.0.1 localhost ${hosts.join(' ')}\n` }), 'hosts');

  const [uid, gid] = (user ?? image.User).split(':');
  const program = [...(entrypoint ?? image.Entrypoint), ...(command ?? (entrypoint ? [] : image.Cmd))];
  const steps = [
    ['touch', inside('etc/hosts')],
    ['mount', '--bind', '--read-only', image.root, image.root],
    ['mount', '--bind', '--read-only', hostsFile, inside('etc/hosts')],
    ['mount', '--rbind', '/dev', inside('dev')],
    ['mount', '--rbind', '/proc', inside('proc')],
    ...volumes.map(({ source, target, read_only }) => [
      'mount',
      '--bind',
      read_only ? '-r' : '-w',
      source,
      inside(target),
    ]),
    ['exec', 'unshare', `--root=${image.root}`, `--wd=${image.WorkingDir}`, '-S', uid, '-G', gid, ...program],
  ];
  const script = steps.map((step) => step.map(quoted).join(' ')).join(' && ');
  const env = { ...Object.fromEntries(image.Env.map((each) => each.split(/=(.*)/s, 2))), ...environment };
  return spawnProgram(t, 'unshare', ['--mount', 'sh', '-c', script], { env });
}
