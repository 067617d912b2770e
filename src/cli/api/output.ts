/** Prints the result or the failure of a command that calls the API, as lines that are safe on a terminal or as JSON. */
import { Faults, SetupError } from '../../config/errors.js';
import { reveal } from '../../engine/hidden-characters.js';
import { ControlError } from './control-api.js';
import { safeJson } from './safe-json.js';

/** The exit code for each error code. Any other failure exits with 1. */
const EXIT_CODES = new Map([
  ['invalid_request', 2],
  ['unauthenticated', 3],
  ['forbidden', 4],
  ['not_found', 5],
  ['conflict', 6],
  ['not_confirmed', 7],
]);

/** A failure that the command finds by itself. Its code is one of the API's, where one fits. */
export class CommandError extends SetupError {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** What a command prints on standard output: `json` with --json, and otherwise `lines`. */
export interface Result {
  json: unknown;
  lines: string[];
}

/** Each item stays one line, whatever it holds: a line break in it is shown like any other hidden character. */
export function print(stream: NodeJS.WriteStream, lines: string[]): void {
  stream.write(lines.map((line) => `${reveal(line)}\n`).join(''));
}

/** Marks the rest of a line that was too long for the terminal. */
const CONTINUED = '      | ';

/**
 * Breaks long lines before the terminal does. Otherwise a value that is padded to the right length would continue in the
 * first column, and pass for a line of ours. Any character but ASCII counts as two columns, which is the most it takes.
 */
export function wrapped({ isTTY, columns }: NodeJS.WriteStream, lines: string[]): string[] {
  if (!isTTY) return lines;
  const width = Math.max(columns || 80, 20);
  return lines.flatMap((line) => {
    const rows = [''];
    let used = 0;
    for (const [word] of reveal(line).matchAll(/[!-~]{1,12}|[^]/gu)) {
      const size = word > '\x7f' ? 2 : word.length;
      if (used + size > width) {
        rows.push(CONTINUED);
        used = CONTINUED.length;
      }
      rows[rows.length - 1] += word;
      used += size;
    }
    return rows;
  });
}

export async function report({ json }: { json?: boolean | undefined }, command: () => Promise<Result>): Promise<void> {
  // A reader such as `head` may stop early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 1));
  try {
    const result = await command();
    print(process.stdout, json ? [safeJson(result.json)] : result.lines);
  } catch (thrown) {
    const error = errorOf(thrown as Error);
    if (json) print(process.stdout, [safeJson({ message: error.message, error })]);
    else print(process.stderr, error.message.split('\n'));
    if (error.code === 'internal_error' && !(thrown instanceof ControlError)) console.error(thrown);
    process.exitCode = EXIT_CODES.get(error.code) ?? 1;
  }
}

/** In the form of the API's own errors. */
function errorOf(error: Error): { type: string; code: string; message: string } {
  const own = (code: string): ReturnType<typeof errorOf> => ({ type: 'countersign', code, message: error.message });
  if (error instanceof ControlError) return { ...own('control_unavailable'), ...error.response?.error };
  if (error instanceof CommandError) return own(error.code);
  return own(error instanceof SetupError || error instanceof Faults || 'syscall' in error ? 'setup' : 'internal_error');
}

const TIME = new Intl.DateTimeFormat('en-GB', {
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  timeZoneName: 'short',
});

export const timeInWords = (time: string): string => TIME.format(new Date(time));
