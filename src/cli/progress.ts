/** Prints the progress of a database export or import. */
import { type Header, type Progress, rowsIn } from '../db/transfer/format.js';

const format = (count: number): string => count.toLocaleString('en');

/** Writes to standard error. On a terminal it redraws one line. Otherwise it prints a new line every two seconds. */
export function showProgress(verb: string): Progress {
  const { isTTY } = process.stderr;
  let shownAt = -Infinity;
  return (table, done, total) => {
    if (done < total && performance.now() - shownAt < (isTTY ? 100 : 2000)) return;
    shownAt = performance.now();
    const line = `${verb}: ${Math.floor((100 * done) / total)}%, ${format(done)} of ${format(total)} rows (${table})`;
    // Leave the cursor at the start of the line, so that an error message overwrites it.
    process.stderr.write(isTTY ? `\x1b[K${line}${done < total ? '\r' : '\n'}` : `${line}\n`);
  };
}

export function sizeOf(header: Header): string {
  return `${format(rowsIn(header))} rows of ${header.tables.length} tables`;
}
