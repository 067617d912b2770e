import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from './folders.js';
import { BIN, runCommand, spawnProgram } from './processes.js';
import { eventually } from './waiting.js';

export const sessionFileIn = (home) => join(home, '.countersign-login', 'sessions.json');

/** Starts `countersign login ARGS`, and waits for the code that it shows. */
export async function startLogin(t, home, args) {
  const running = spawnProgram(t, process.execPath, [BIN, 'login', ...args], {
    cwd: folderWith(),
    env: { HOME: home },
  });
  const code = await eventually('login shows a code', () => {
    if (running.isOver) throw new Error(`login exited: ${running.stderr}`);
    return /^ {2}([A-Z-]{14})\n/m.exec(running.stderr)?.[1];
  });
  return Object.assign(running, { code });
}

/** Logs in at the command line as `person`, an API client with a browser's session. `run` runs a command there. */
export async function logIn(t, control, person, home = folderWith()) {
  const { code, exited } = await startLogin(t, home, ['--control', control]);
  await person.post('/v1/logins/confirm', { code });
  const ended = await exited;
  if (ended.code !== 0) throw new Error(`login failed: ${ended.stderr}`);
  const [{ secret }] = JSON.parse(readFileSync(sessionFileIn(home), 'utf8'));
  const run = (args, env) => runCommand(t, args, { cwd: folderWith(), env: { HOME: home, ...env } });
  return { home, secret, run };
}

/** Runs `countersign ARGS` on a pseudo-terminal of 80 columns. `keys` are typed at once, before any question. */
export function onTerminal(t, home, args, keys = '') {
  const command = `stty cols 80; exec ${[process.execPath, BIN, ...args].join(' ')}`;
  const running = spawnProgram(t, 'script', ['--quiet', '--flush', '--return', '--command', command, '/dev/null'], {
    cwd: folderWith(),
    stdin: 'pipe',
    env: { HOME: home, SHELL: '/bin/sh' },
  });
  let screen = '';
  running.child.stdout.setEncoding('utf8').on('data', (chunk) => (screen += chunk));
  running.child.stdin.write(keys);
  return {
    /** Resolves to what the terminal has been sent, once that ends in a question. */
    asked: () =>
      eventually('a question appears', () => {
        if (running.isOver) throw new Error(`it exited: ${screen}`);
        return screen.endsWith('[y/N] ') && screen;
      }),
    reply(line) {
      running.child.stdin.write(`${line}\n`);
      return running.exited;
    },
  };
}
