/** Reads an export as a spreadsheet would, into one object for each row. */
export function rowsOfCsv(text) {
  const rows = [[]];
  for (const [, cell, end] of text.replace(/^\uFEFF/, '').matchAll(/("(?:[^"]|"")*"|[^,\r]*)(,|\r\n)/gy)) {
    rows.at(-1).push(cell.replace(/^"(.*)"$/s, '$1').replaceAll('""', '"'));
    if (end !== ',') rows.push([]);
  }
  const [head, ...body] = rows.slice(0, -1);
  return body.map((row) => Object.fromEntries(head.map((name, index) => [name, row[index]])));
}

/** The sum of a column of amounts, in hundredths. */
export const columnSum = (rows, name) => rows.reduce((sum, row) => sum + Math.round(100 * Number(row[name])), 0);
