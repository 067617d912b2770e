/** Creates the logger that a server process writes to. */
import { destination, type DestinationStream, type Logger, pino } from 'pino';

const BETWEEN_WRITES_MS = 10;

/**
 * Batches log lines, because each write is costly. Lines that arrive soon after a write go together in the next one.
 */
function batchedOutput(): DestinationStream & { flush(done?: () => void): void } {
  const output = destination({ sync: true });
  let lines = '';
  let isBatching = false;
  const flush = (): void => {
    isBatching = lines !== '';
    if (!isBatching) return;
    output.write(lines);
    lines = '';
    setTimeout(flush, BETWEEN_WRITES_MS).unref();
  };
  process.on('exit', flush);
  return {
    write(line) {
      lines += line;
      if (!isBatching) flush();
    },
    flush(done) {
      if (lines !== '') output.write(lines);
      lines = '';
      done?.();
    },
  };
}

/** A server's log, on standard output: JSON lines, or plainer ones for a terminal. */
export async function createLog(): Promise<Logger> {
  // As a first argument, pino would take this plain object for its options, and write each line by itself.
  if (!process.stdout.isTTY) return pino({}, batchedOutput());
  const { PinoPretty } = await import('pino-pretty');
  return pino(PinoPretty({ singleLine: true, ignore: 'pid,hostname', sync: true }));
}
