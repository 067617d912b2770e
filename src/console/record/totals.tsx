/** Shows the totals of the matching records, with a row for each act and currency and a column for each result. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Result } from '../../control/records/ending.js';
import { withQuery } from '../api/client.js';
import { RESULTS } from '../components/outcome.js';
import { Card } from '../components/page.js';
import { Table } from '../components/table.js';
import { Term } from '../components/term.js';
import { actOf, capitalised } from '../components/wording.js';
import type { Filters } from './filters.js';
import { type ActTotal, figure, kindOf, type Sum } from './words.js';

export function TotalsByAct({ total: { acts }, filters }: { total: Sum; filters: Filters }): ReactNode {
  if (acts.length === 0) return null;
  const kinds = [...new Map(acts.map((act) => [kindOf(act), act])).values()];
  const results = (Object.keys(RESULTS) as Result[]).filter((result) => acts.some((act) => act.result === result));

  const cell = (kind: ActTotal, result: Result): ReactNode => {
    const act = acts.find((each) => kindOf(each) === kindOf(kind) && each.result === result);
    return (
      act && (
        <>
          {act.money && <span className={result === 'sent' ? 'amount' : undefined}>{act.money.display} </span>}
          <Link className="small" to={withQuery('/record', { ...filters, requires: act.requires, result })}>
            {figure(act.count)} {act.count === 1 ? 'request' : 'requests'}
          </Link>
        </>
      )
    );
  };
  const lead = (
    <>
      Each <Term of="act" /> and currency has its own total. A retry adds nothing, and each item of a batch counts as a
      request.
    </>
  );
  return (
    <Card title="Totals" lead={lead}>
      <div className="record-totals">
        <Table
          label="Totals"
          rows={kinds}
          keyOf={kindOf}
          figures={results.map((result) => RESULTS[result].word)}
          columns={{
            Act: ({ requires, money }) => (
              <strong>
                {capitalised(actOf({ requires }))}
                {money && ` in ${money.currency}`}
              </strong>
            ),
            ...Object.fromEntries(
              results.map((result) => [RESULTS[result].word, (kind: ActTotal) => cell(kind, result)]),
            ),
          }}
        />
      </div>
    </Card>
  );
}
