import { isatty } from 'node:tty';

/** Tells the person who started a run. A terminal may be in raw mode, where a line feed does not go back to the margin. */
export function say(line: string): void {
  const printable = line.replace(/\p{Cc}/gu, '?');
  process.stderr.write(`countersign: ${printable}${isatty(2) ? '\r' : ''}\n`);
}
