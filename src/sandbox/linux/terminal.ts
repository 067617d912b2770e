/** A terminal's settings, which Node can only switch to raw and back. */
import { spawnSync } from 'node:child_process';
import type { Tools } from './tools.js';

/** `path` is undefined for our standard input. */
export function stty(tools: Tools, path: string | undefined, ...args: string[]): string {
  const all = path === undefined ? args : ['--file', path, ...args];
  return spawnSync(tools('stty'), all, { env: {}, stdio: [0, 'pipe', 'ignore'], encoding: 'utf8' }).stdout;
}

/** As arguments of stty. */
export function sizeOf(terminal: NodeJS.WriteStream): string[] {
  const [columns, rows] = terminal.getWindowSize();
  return ['rows', String(rows), 'cols', String(columns)];
}
