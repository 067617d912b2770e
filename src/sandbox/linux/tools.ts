/** The programs that a sandbox takes on Linux, and what to do where one is missing or refused. */
import { existsSync, readFileSync } from 'node:fs';
import { SetupError } from '../../config/errors.js';
import { findProgram } from '../programs.js';

/** Debian's name for each program's package. */
const PACKAGES = {
  bwrap: 'bubblewrap',
  nsenter: 'util-linux',
  mount: 'mount',
  script: 'bsdutils',
  stty: 'coreutils',
  tty: 'coreutils',
  nice: 'coreutils',
  mkfifo: 'coreutils',
  ip: 'iproute2',
};

export type Tools = (name: keyof typeof PACKAGES) => string;

export class NoSandbox extends SetupError {}

export function noSandbox(cause: string, mend: string): NoSandbox {
  return new NoSandbox(
    `No sandbox can be made: ${cause}.\n${mend}\n` +
      'To start the agent with nothing to contain it, add --uncontained.',
  );
}

export function toolsOutside(writable: string[]): Tools {
  return (name) => {
    const found = findProgram(name, writable);
    if (found !== undefined) return found;
    throw noSandbox(
      `there is no ${name} on PATH`,
      `Install it. On Debian or Ubuntu:\n  sudo apt-get install ${PACKAGES[name]}`,
    );
  };
}

/** Each setting, the value at which it forbids user namespaces, and one that allows them. */
const SWITCHES = [
  ['user.max_user_namespaces', '0', '15000'],
  ['kernel.unprivileged_userns_clone', '0', '1'],
  ['kernel.apparmor_restrict_unprivileged_userns', '1', '0'],
] as const;

/** `said` is what bubblewrap printed. */
export function refusalOf(said: string): SetupError {
  const cause = said.trim().split('\n').at(-1)?.replace(/\.$/, '') || 'bubblewrap failed';
  if (/Unknown option/.test(said)) return noSandbox(cause, 'Install bubblewrap 0.8 or later.');
  for (const [name, off, on] of SWITCHES) {
    const file = `/proc/sys/${name.replaceAll('.', '/')}`;
    if (existsSync(file) && readFileSync(file, 'utf8').trim() === off)
      return noSandbox(`user namespaces are switched off (${cause})`, `Switch them on:\n  sudo sysctl ${name}=${on}`);
  }
  return noSandbox(
    cause,
    'A container must allow user namespaces and a new /proc. With Docker, start it with:\n' +
      '  --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined',
  );
}
