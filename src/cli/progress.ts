import { type Header, type Progress, rowsIn } from '../db/transfer/format.js';

const figure = (count: number): string => count.toLocaleString('en');

/** On standard error: one line that is redrawn on a terminal, and elsewhere a new line every few seconds. */
export function showProgress(verb: string): Progress {
  const { isTTY } = process.stderr;
  let shownAt = -Infinity;
  return (table, done, total) => {
    if (done < total && performance.now() - shownAt < (isTTY ? 100 : 2000)) return;
    shownAt = performance.now();
    const line = `${verb}: ${Math.floor((100 * done) / total)}%, ${figure(done)} of ${figure(total)} rows (${table})`;
    // The cursor waits at the line's start, so that an error takes the line over.
    process.stderr.write(isTTY ? `\x1b[K${line}${done < total ? '\r' : '\n'}` : `${line}\n`);
  };
}

export function sizeOf(header: Header): string {
  return `${figure(rowsIn(header))} rows of ${header.tables.length} tables`;
}
