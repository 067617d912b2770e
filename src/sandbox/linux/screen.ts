/**
 * A pseudo-terminal for the standard error of an agent in a pipeline. `countersign run` can read the errors from it,
 * while the agent still sees a terminal.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, openSync } from 'node:fs';
import type { Duplex, Readable, Writable } from 'node:stream';
import { ReadStream } from 'node:tty';
import { attempt } from '../attempt.js';
import { sizeOf, stty } from './terminal.js';
import type { Tools } from './tools.js';

const QUIET_MS = 50;

export interface Screen {
  /** Pass this to the agent, then close it. */
  descriptor: number;
  output: Readable;
  /** Closes the terminal. `output` ends once it has all been read. */
  close(): void;
}

export async function openScreen(tools: Tools): Promise<Screen> {
  // `-opost` leaves line feeds for the user's terminal to translate. `script` exits with this command, which waits for
  // descriptor 3 to close.
  const command = '"$STTY" -opost -echo -isig; "$TTY" >&3; read -r _ <&3';
  const child = spawn(tools('script'), ['--quiet', '--command', command, '/dev/null'], {
    env: { SHELL: '/bin/sh', STTY: tools('stty'), TTY: tools('tty') },
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit', 'pipe'],
  });
  const [input, output, , line] = child.stdio as unknown as [Writable, Readable, null, Duplex];
  const failed = once(child, 'exit').then(() => Promise.reject(new Error('script could not make a terminal')));
  const path = String(await Promise.race([once(line, 'data'), failed])).trim();
  const resize = (): void => void stty(tools, path, ...sizeOf(process.stderr));
  resize();
  process.stderr.on('resize', resize);

  // A pager reads keys from standard error. Forward the user's keys only while one does, because other programs in the
  // pipeline may want them too.
  let giveBack: (() => void) | undefined;
  const lookAtMode = setTimeout(() => {
    const wantsKeys = stty(tools, path, '-a').includes('-icanon');
    if (!wantsKeys) giveBack?.();
    giveBack = wantsKeys ? (giveBack ?? attempt(() => takeKeys(tools, input))) : undefined;
  }, QUIET_MS);
  output.on('data', () => lookAtMode.refresh());
  input.on('error', () => undefined);
  return {
    descriptor: openSync(path, constants.O_RDWR | constants.O_NOCTTY),
    output,
    close: () => {
      clearTimeout(lookAtMode);
      giveBack?.();
      line.end();
    },
  };
}

/** Forwards the user's keystrokes to `to`. Returns a function that stops, and restores the terminal. */
function takeKeys(tools: Tools, to: Writable): () => void {
  const keys = new ReadStream(openSync('/dev/tty', 'r')).on('error', () => undefined);
  const settings = stty(tools, '/dev/tty', '-g').trim();
  stty(tools, '/dev/tty', '-icanon', '-echo');
  keys.pipe(to, { end: false });
  return () => {
    keys.destroy();
    stty(tools, '/dev/tty', settings);
  };
}
