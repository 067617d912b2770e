/** Reads and changes a terminal's settings with stty, because Node can only turn raw mode on and off. */
import { spawnSync } from 'node:child_process';
import type { Tools } from './tools.js';

/** Runs stty on the terminal at `path`, or on our standard input if `path` is undefined. */
export function stty(tools: Tools, path: string | undefined, ...args: string[]): string {
  const all = path === undefined ? args : ['--file', path, ...args];
  return spawnSync(tools('stty'), all, { env: {}, stdio: [0, 'pipe', 'ignore'], encoding: 'utf8' }).stdout;
}

/** Returns the terminal's size, as arguments for stty. */
export function sizeOf(terminal: NodeJS.WriteStream): string[] {
  const [columns, rows] = terminal.getWindowSize();
  return ['rows', String(rows), 'cols', String(columns)];
}
