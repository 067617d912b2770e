/** A table of records. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Fields } from '../api/wire.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Value } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { Status, Via } from './marks.js';
import type { Recorded } from './words.js';

const MAX_SUMMARY_LENGTH = 120;

/** Shows all of the values or none, because a truncated payee could be mistaken for another. */
function ValuesSummary({ bound }: { bound: Fields }): ReactNode {
  if (bound.flat().join('').length > MAX_SUMMARY_LENGTH) return 'Open it to read its values';
  return bound.map(([name, json]) => (
    <span key={name}>
      <Untrusted text={name} /> <Value json={json} />
    </span>
  ));
}

/** A retry repeats the first attempt's amount, and must not look like a second payment. */
function Amount({ of: { money, outcome, retry_of } }: { of: Recorded }): ReactNode {
  if (!money) return null;
  if (retry_of) return <span className="muted">the same {money.display}</span>;
  return <span className={outcome === 'not_sent' ? 'amount unspent' : 'amount'}>{money.display}</span>;
}

export function RecordTable({ label, rows }: { label: string; rows: Recorded[] }): ReactNode {
  return (
    <div className="records">
      <Table
        label={label}
        rows={rows}
        keyOf={({ id }) => id}
        figures={['Amount']}
        columns={{
          Request: ({ id, requires, agent_id, bound }) => (
            <>
              <Link to={`/record/${id}`}>
                <strong>{capitalised(actOf({ requires }))}</strong> by {agent_id}
              </Link>
              <div className="brief muted small">
                <ValuesSummary bound={bound} />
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
          When: ({ at }) => <Time at={at} />,
          Outcome: (row) => <Status of={row} />,
          Amount: (row) => <Amount of={row} />,
        }}
      />
    </div>
  );
}
