/** A table of records. */
import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { Outcome } from '../components/outcome.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { labelIn, Value } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { Marks, Via } from './marks.js';
import type { Recorded } from './words.js';

const MAX_SUMMARY_LENGTH = 120;

/**
 * Shows all of the values or none, because a truncated payee could be mistaken for another. A request with no declared
 * values, such as an unlisted write, is told from others by where it went.
 */
function ValuesSummary({ of }: { of: Recorded }): ReactNode {
  const { labels, amount_field, money, method, host, path } = of;
  // The amount has its own column. Here it would be in minor units, and £12 would read as "Amount 1200".
  const bound = of.bound.filter(([name]) => !money || name !== amount_field);
  if (bound.length === 0) {
    const target = `${method} ${host}${path}`;
    return <Untrusted text={target.length > MAX_SUMMARY_LENGTH ? `${method} to ${host}` : target} />;
  }
  if (bound.flat().join('').length > MAX_SUMMARY_LENGTH) return 'Open it to read its values';
  return bound.map(([name, json]) => (
    <span key={name}>
      <Untrusted text={labelIn(labels, name)} /> <Value json={json} />
    </span>
  ));
}

/** A retry or a second gate repeats an amount, and must not look like a second payment. */
function Amount({ of: { money, counted, result } }: { of: Recorded }): ReactNode {
  if (!money) return null;
  if (!counted) return <span className="muted">the same {money.display}</span>;
  return <span className={`amount ${result}`}>{money.display}</span>;
}

/** Each link carries the page's filters, so that the record's page can lead back to the same list. */
export function RecordTable({ label, rows }: { label: string; rows: Recorded[] }): ReactNode {
  const { search } = useLocation();
  return (
    <div className="records">
      <Table
        label={label}
        rows={rows}
        keyOf={({ id }) => id}
        figures={['Amount']}
        columns={{
          Request: (row) => (
            <>
              <Link to={`/record/${row.id}${search}`}>
                <strong>{capitalised(actOf({ requires: row.requires }))}</strong> by {row.agent_id}
              </Link>
              <div className="brief muted small">
                <ValuesSummary of={row} />
              </div>
            </>
          ),
          'Approved by': ({ via, by }) => (
            <>
              <Via via={via} />
              <div className="muted small">
                {via === 'policy' && 'set by '}
                <Untrusted text={by.name} />
              </div>
            </>
          ),
          When: ({ at }) => <Time at={at} utc />,
          Result: (row) => (
            <span className="row">
              <Outcome of={row} />
              <Marks of={row} />
            </span>
          ),
          Amount: (row) => <Amount of={row} />,
        }}
      />
    </div>
  );
}
