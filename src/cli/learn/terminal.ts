/** Asks the person at the terminal for a yes, after an agent has had that terminal. */
import { once } from 'node:events';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { FROM_THE_KEYBOARD, PASSED_ON } from '../../sandbox/child.js';
import { isInBackground } from '../../sandbox/proc.js';

/** Long enough for a terminal to answer a query that the agent printed just before it ended. */
const QUIET_MS = 300;

/** Ends an unfinished escape sequence, and resets the colours, the character set, wrapping and the scrolling region. */
const RESET = '\x18\x1b[0m\x1b(B\x0f\x1b[?7h\x1b7\x1b[r\x1b8';

/** Piped input does not count: an agent that was given a pipe can open it again for writing. */
export function hasPerson(): boolean {
  return isatty(0) && isatty(2) && !(process.platform === 'linux' && isInBackground());
}

/** Undoes what an agent could have printed to hide the draft. Signals stop going to the agent, and end this process. */
export function takeTerminalBack(): void {
  if (isatty(2)) process.stderr.write(RESET);
  for (const signal of [...PASSED_ON, ...FROM_THE_KEYBOARD])
    process.removeAllListeners(signal).on(signal, () => process.exit(128 + constants.signals[signal]));
}

/** Only a line that is typed after the question appears can answer it. */
export async function confirm(question: string): Promise<boolean> {
  await discardInput();
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const [answer = ''] = (await Promise.race([once(lines, 'line'), once(lines, 'close')])) as string[];
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** In raw mode, so that the terminal also gives up a line that is not finished. */
async function discardInput(): Promise<void> {
  let hasInput = true;
  const discard = (typed: Buffer): void => {
    hasInput = true;
    if (typed.includes(0x03)) process.exit(128 + constants.signals.SIGINT);
  };
  process.stdin.unpipe().setRawMode(true).on('data', discard).resume();
  while (hasInput) {
    hasInput = false;
    await setTimeout(QUIET_MS);
  }
  process.stdin.off('data', discard).setRawMode(false).pause();
}
