/** Sums up a past request's deciding values in one cell of a table. */
import type { ReactNode } from 'react';
import { labelIn } from '../../engine/approval-words.js';
import type { labelledRecordView } from '../../control/records/view.js';
import type { View } from '../api/wire.js';
import { Untrusted } from './untrusted.js';
import { NamedValue } from './values.js';

const MAX_SUMMARY_LENGTH = 120;

type Request = Pick<
  View<typeof labelledRecordView>,
  'method' | 'host' | 'path' | 'bound' | 'names' | 'labels' | 'deciding_fields' | 'amount_field' | 'money'
>;

export function ValuesSummary({ of }: { of: Request }): ReactNode {
  return <div className="brief muted small">{summaryOf(of)}</div>;
}

/**
 * Shows all of those values or none, because a truncated payee could be mistaken for another. A request that has none,
 * such as an unlisted write, is told from others by where it went.
 */
function summaryOf(request: Request): ReactNode {
  const { labels, names, deciding_fields, amount_field, money, method, host, path } = request;
  // An amount that could be read is shown as money, outside this summary.
  const fields = new Set([...deciding_fields, amount_field].filter((name) => !money || name !== amount_field));
  const bound = [...fields].flatMap((field) => request.bound.filter(([name]) => name === field));
  if (bound.length === 0) {
    const target = `${method} ${host}${path}`;
    return <Untrusted text={target.length > MAX_SUMMARY_LENGTH ? `${method} to ${host}` : target} />;
  }
  if (bound.map(([, json]) => json).join('').length > MAX_SUMMARY_LENGTH) return 'Open it to read its values';
  return bound.map((field) => (
    <span key={field[0]}>
      <Untrusted text={labelIn(labels, field[0])} /> <NamedValue names={names} field={field} />
    </span>
  ));
}
