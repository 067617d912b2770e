/** A table of records. */
import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { Outcome } from '../components/outcome.js';
import { Names } from '../components/people.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { ValuesSummary } from '../components/values-summary.js';
import { actOf, capitalised } from '../components/wording.js';
import { Marks, Via } from './marks.js';
import type { Recorded } from './words.js';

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
              <ValuesSummary of={row} />
            </>
          ),
          'Approved by': ({ via, approved_by }) => (
            <>
              <Via via={via} />
              <div className="muted small">
                {via === 'policy' && 'set by '}
                <Names of={approved_by} />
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
