/** A sandbox on Linux: namespaces of its own, made by bubblewrap. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { SetupError } from '../../config/errors.js';
import { exitCodeOf } from '../child.js';
import { sweepAtEnd } from '../git/sweep.js';
import { writableIn } from '../plan.js';
import { closeInherited, signal } from '../proc.js';
import { CAPTURE_MS, type Confines, type Launch, type Sandbox } from '../sandbox.js';
import { Guard } from './guard.js';
import { bubblewrapArguments, mountsFor, socketMasks } from './mounts.js';
import { Namespace } from './namespace.js';
import { Network } from './network.js';
import { makePipe } from './pipe.js';
import { Processes } from './processes.js';
import { Sockets } from './sockets.js';
import { Streams } from './streams.js';
import { refusalOf, type Tools, toolsOutside } from './tools.js';
import { View } from './view.js';

const CHECK_EVERY_MS = 200;
const REFRESH_EVERY_MS = 1000;
const [ARGUMENTS, STATUS, GO] = [5, 6, 7];

/** In a user namespace of its own making, an agent could drop the mounts and then rename what they covered. */
const ISOLATION = [
  ['--unshare-user', '--disable-userns', '--cap-drop', 'ALL', '--unshare-pid', '--unshare-ipc', '--unshare-cgroup-try'],
  ['--new-session', '--die-with-parent', '--json-status-fd', String(STATUS), '--block-fd', String(GO), '--clearenv'],
].flat();

export async function containOnLinux(confines: Confines): Promise<Sandbox> {
  const tools = toolsOutside(writableIn(confines.plan));
  const namespace = await Namespace.open(tools, join(confines.folder, 'namespace'));
  const network = new Network(namespace, confines);
  const view = new View(namespace, tools('mount'));
  const { username, password } = confines.exits.proxy;
  closeInherited();
  const [port, uncovered] = await Promise.all([network.open(tools), view.build()]);
  if (uncovered.length > 0)
    confines.say(
      `Linux made no overlay of ${uncovered.slice(0, 3).join(', ')}${uncovered.length > 3 ? ' and more' : ''}. ` +
        'The agent can use a named pipe there, and for a moment a new socket. It takes Linux 5.11 or later.',
    );
  return {
    proxyUrl: `http://${username}:${password}@127.0.0.1:${port}`,
    noProxy: ['localhost', '127.0.0.1', '::1', '0.0.0.0'],
    isTransparent: true,
    run: (launch) => run({ namespace, network, view, tools, confines }, launch),
  };
}

interface PreparedSandbox {
  namespace: Namespace;
  network: Network;
  view: View;
  tools: Tools;
  confines: Confines;
}

async function run({ namespace, network, view, tools, confines }: PreparedSandbox, given: Launch): Promise<number> {
  const { plan } = confines;
  const launch = {
    ...given,
    env: { ...given.env, TMPDIR: '/tmp', TMP: undefined, TEMP: undefined, XDG_RUNTIME_DIR: undefined },
  };
  const mounts = mountsFor(confines, launch, namespace.scratch);
  const sockets = new Sockets(namespace.pid);
  const guard = new Guard(namespace, tools('mount'), confines, mounts, sockets, view);

  const streams = await Streams.open(tools, confines, launch);
  const { command, env, depth } = streams.wrapped();
  const options = [
    ISOLATION,
    ['--uid', String(process.getuid!()), '--gid', String(process.getgid!()), '--chdir', plan.cwd],
    bubblewrapArguments(view, [...mounts, ...socketMasks(sockets.paths(), mounts, view)]),
    Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : ['--setenv', name, value])),
  ].flat();
  const [program, ...args] = namespace.enter([tools('bwrap'), '--args', String(ARGUMENTS), '--', ...command]);
  // bubblewrap takes the end of this pipe for a word to start. Open for writing too, it has none, even if we are killed.
  const go = makePipe(tools, confines.folder, (path) => openSync(path, 'r+'));
  const sweep = launch.capture ? undefined : sweepAtEnd(confines);
  const child = spawn(program!, args, {
    env: {},
    detached: true,
    stdio: [...streams.stdio, 'pipe', 'pipe', go],
    timeout: launch.capture && CAPTURE_MS,
  });
  sweep?.alsoKill(-child.pid!);
  const pipes = child.stdio as unknown[];
  // Through a pipe, since any user can read a command line, and the variables hold the key.
  (pipes[ARGUMENTS] as Writable).on('error', () => undefined).end(options.map((each) => `${each}\0`).join(''));
  const status: { 'child-pid'?: number; 'exit-code'?: number } = {};
  const reports = createInterface(pipes[STATUS] as Readable).on('line', (line) =>
    Object.assign(status, JSON.parse(line)),
  );
  const ended = Promise.all([exitCodeOf(child), once(reports, 'close')]);

  // Until the agent starts, the first process does not die with its parent.
  const abandon = (): void => {
    if (status['child-pid'] !== undefined) signal(status['child-pid'], 'SIGKILL');
    child.kill('SIGKILL');
  };
  const processes = new Processes(() => status['child-pid'], depth, { abandon, beforeResuming: () => check() });
  if (sweep) process.prependListener('exit', () => processes.killAll());
  streams.attach(
    pipes,
    () => status['child-pid'],
    () => processes.suspend(0),
  );
  if (!launch.capture) processes.passOnSignals(streams.isInteractive);

  let fault: Error | undefined;
  let init: number | undefined;
  const check = (): void => {
    try {
      const first = status['child-pid'];
      if (init === undefined && first !== undefined && guard.isReady(first)) {
        guard.pinLinks(first);
        guard.mend((init = first));
        sweep?.alsoKill(init);
        writeSync(go, '\n');
      } else if (init !== undefined) guard.mend(init);
      void network.mirror();
    } catch (error) {
      fault ??= error as Error;
      abandon();
    }
  };
  const unwatch = guard.watch(check);
  let checking = setTimeout(function again() {
    check();
    checking = setTimeout(again, init === undefined ? 2 : CHECK_EVERY_MS);
  });
  const refreshing = setInterval(() => void view.refresh(), REFRESH_EVERY_MS);
  const [code] = await ended;
  clearInterval(refreshing);
  clearTimeout(checking);
  unwatch();
  await processes.end();
  await streams.detach();
  closeSync(go);
  sweep?.now();

  if (fault instanceof SetupError) throw fault;
  if (fault) throw new SetupError(`countersign: the agent was stopped, since ${fault.message}.`);
  if (status['exit-code'] !== undefined || child.signalCode !== null) return code;
  if (init === undefined) throw refusalOf('bubblewrap failed, as it says above');
  // The sandbox was made, and bubblewrap has said why the program would not start there.
  return 127;
}
