/**
 * Import this first. It runs the test file again, as root, in network, mount and process namespaces of its own, so
 * that no address, firewall rule, mount or process of the test's is ever the machine's.
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';

const network = readlinkSync('/proc/self/ns/net');
const outer = process.env.TEST_OUTER_NETWORK;

if (outer === undefined || outer === network) {
  const [program, ...args] = [
    process.getuid() === 0 ? [] : ['sudo', '--non-interactive', '--preserve-env'],
    // tap's loader, in NODE_OPTIONS, would follow into containers that cannot read it.
    ['env', '--unset=NODE_OPTIONS', `PATH=${process.env.PATH}:/usr/sbin:/sbin`, `TEST_OUTER_NETWORK=${network}`],
    ['setpriv', '--pdeathsig=KILL', 'unshare', '--net', '--mount', '--pid', '--mount-proc', '--kill-child'],
    process.argv,
  ].flat();
  const { status, error } = spawnSync(program, args, { stdio: 'inherit' });
  if (error) console.error(`This test needs Linux, and root or sudo: ${error.message}`);
  process.exit(status ?? 1);
}

if (process.pid !== 1) throw new Error('TEST_OUTER_NETWORK is set, but this is not a namespace that the test made');
execFileSync('mount', ['-n', '-t', 'tmpfs', 'tmpfs', '/run']);
