/** Cores, CPU time and memory, as Linux reports them. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { folderWith } from '../../support/folders.js';
import { run } from '../../support/script.js';
import { eventually } from '../../support/waiting.js';

const PROXY_CORE = cpus().length - 1;
const TICK_MS = 1000 / Number(execFileSync('getconf', ['CLK_TCK']));

export const hardware = () =>
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;

/** Keeps this process, and all that it starts, off the core that each proxy has to itself. */
export function leaveProxyCore() {
  if (PROXY_CORE === 0) throw new Error('the benchmark needs two cores');
  execFileSync('taskset', ['-apc', `0-${PROXY_CORE - 1}`, String(process.pid)]);
}

// PostgreSQL hears no Ctrl-C, and is stopped only by a proper exit.
process.once('SIGINT', () => process.exit(130));

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(socket.end())).on('error', () => resolve(false));
  });

/** Starts a server with its output in a file, and waits until it listens on `port`. */
export async function startServer([program, ...args], { port, env, isProxy = true, signal = 'SIGTERM' }) {
  const log = join(folderWith(), 'output');
  const output = openSync(log, 'a');
  const [first, ...rest] = [...(isProxy ? ['taskset', '-c', String(PROXY_CORE)] : []), program, ...args];
  const child = spawn(first, rest, { env: { PATH: process.env.PATH, ...env }, stdio: ['ignore', output, output] });
  const exited = once(child, 'exit');
  const stop = () => child.kill(signal) && exited;
  run.teardown(stop);
  await eventually(`${program} listens`, () => {
    if (child.exitCode !== null) throw new Error(`${program} exited: ${readFileSync(log, 'utf8')}`);
    return accepts(port);
  });
  return { pid: child.pid, port, log, stop };
}

function family(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
  );
  return [pid, ...children.flatMap(family)];
}

/** User and system time of a process with all its threads and children. */
export function cpuMs(pid) {
  const ticks = family(pid).flatMap((each) =>
    readFileSync(`/proc/${each}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15),
  );
  return ticks.reduce((sum, each) => sum + Number(each), 0) * TICK_MS;
}
