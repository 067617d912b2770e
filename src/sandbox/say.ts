/** Prints messages for the user who started a run. */
import { isatty } from 'node:tty';

/** Adds a carriage return on a terminal, because in raw mode a line feed does not return to the first column. */
export function say(line: string): void {
  const printable = line.replace(/\p{Cc}/gu, '?');
  process.stderr.write(`countersign: ${printable}${isatty(2) ? '\r' : ''}\n`);
}
