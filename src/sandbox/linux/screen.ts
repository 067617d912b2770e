/** A terminal that an agent can only print to, so that `run` reads its errors and it still finds a terminal there. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants, openSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import type { Tools } from './tools.js';

export interface Screen {
  path: string;
  /** To be lent to the agent, and then closed. */
  descriptor: number;
  output: Readable;
  /** `output` ends once all of it is read. */
  close(): void;
}

export async function openScreen(tools: Tools): Promise<Screen> {
  // Line feeds are left to the person's terminal. `script` ends with its command, which waits for descriptor 3 to close.
  const command = '"$STTY" -opost -echo; "$TTY" >&3; read -r _ <&3';
  const child = spawn(tools('script'), ['--quiet', '--command', command, '/dev/null'], {
    env: { SHELL: '/bin/sh', STTY: tools('stty'), TTY: tools('tty') },
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit', 'pipe'],
  });
  const line = child.stdio[3] as Readable & Writable;
  const failed = once(child, 'exit').then(() => Promise.reject(new Error('script could not make a terminal')));
  const path = String(await Promise.race([once(line, 'data'), failed])).trim();
  return {
    path,
    descriptor: openSync(path, constants.O_RDWR | constants.O_NOCTTY),
    output: child.stdout!,
    close: () => void line.end(),
  };
}
