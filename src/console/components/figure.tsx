/** A tile that shows one labelled number. */
import type { ReactNode } from 'react';

interface FigureProps {
  label: ReactNode;
  value: ReactNode;
  note?: ReactNode;
  tone?: string;
}

/** Use it inside a `<dl className="tiles">`. */
export function Figure({ label, value, note, tone = '' }: FigureProps): ReactNode {
  return (
    <div className={`tile ${tone}`}>
      <dt>{label}</dt>
      <dd className="amount">{value}</dd>
      {note && <dd className="small">{note}</dd>}
    </div>
  );
}
