import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { eventually } from './waiting.js';

export const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A test's embedded store is short-lived: optimising its WebAssembly would take longer than running it. */
export const BRIEF_RUN = ['--no-wasm-tier-up', '--no-wasm-dynamic-tiering'];

/** Runs any program with no variable of the caller's but PATH, and kills it if it outlives the test. */
export function spawnProgram(t, program, args, { env = {}, cwd, stdin = 'ignore' } = {}) {
  // tap adds NODE_OPTIONS to whatever a test spawns, which would load its hooks from this checkout.
  const own = env.NODE_OPTIONS === undefined ? [] : [`NODE_OPTIONS=${env.NODE_OPTIONS}`];
  const child = spawn('/usr/bin/env', ['-u', 'NODE_OPTIONS', ...own, program, ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    stdio: [stdin, 'pipe', 'pipe'],
  });
  const running = { child, lines: [], stderr: '', isOver: false };
  createInterface(child.stdout).on('line', (line) => running.lines.push(line));
  child.stderr.on('data', (chunk) => (running.stderr += chunk));
  running.exited = once(child, 'close').then(([code, signal]) => {
    running.isOver = true;
    return { code, signal, stdout: running.lines.join('\n'), stderr: running.stderr };
  });
  t.teardown(async () => {
    child.kill('SIGKILL');
    await running.exited;
  });
  return running;
}

/** Runs `countersign ARGS` to its end. */
export const runCommand = (t, args, options) =>
  spawnProgram(t, process.execPath, [...BRIEF_RUN, BIN, ...args], options).exited;

/** Starts `countersign serve`, `proxy` or `control`, and waits for its ready line. */
export async function startProcess(t, command, file, env = {}) {
  const running = spawnProgram(t, process.execPath, [...BRIEF_RUN, BIN, command, '--config', file], { env });
  running.logs = () => running.lines.map((line) => JSON.parse(line));
  running.logged = (msg) =>
    eventually(`${command} logs "${msg}"`, () => {
      const line = running.logs().find((each) => each.msg === msg);
      if (!line && running.isOver) throw new Error(`${command} exited: ${running.stderr}`);
      return line;
    });
  running.urls = await running.logged('ready');
  return running;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** `field` is VmRSS for what is resident now, or VmHWM for the most so far. */
export function megabytes(pid, field = 'VmRSS') {
  const [, kibibytes] = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return (Number(kibibytes) * 1024) / 1e6;
}
