/** A responsive table. */
import type { ReactNode } from 'react';

interface TableProps<Row> {
  label: string;
  rows: Row[];
  keyOf: (row: Row) => string;
  /** How to render each column's cells, keyed by its heading. */
  columns: Record<string, (row: Row) => ReactNode>;
  /** The headings of the numeric columns, which are right-aligned. */
  figures?: string[];
}

/** On a phone each row becomes a card, so that nothing is cut off or hidden behind a sideways scroll. */
export function Table<Row>({ label, rows, keyOf, columns, figures = [] }: TableProps<Row>): ReactNode {
  const classOf = (heading: string): string | undefined => (figures.includes(heading) ? 'figure' : undefined);
  return (
    <table className="table" aria-label={label}>
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th key={heading} scope="col" className={classOf(heading)}>
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([heading, cell]) => (
              <td key={heading} data-heading={heading} className={classOf(heading)}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
