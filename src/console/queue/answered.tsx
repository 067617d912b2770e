/** The page that lists past approvals. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { listedApprovalView } from '../../control/approvals/view.js';
import { withQuery } from '../api/client.js';
import { usePaged } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { Select } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { Loaded, More } from '../components/loaded.js';
import { Outcome } from '../components/outcome.js';
import { Card, Empty, Page } from '../components/page.js';
import { Names } from '../components/people.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { ValuesSummary } from '../components/values-summary.js';
import { actOf, capitalised } from '../components/wording.js';
import { TABS } from './words.js';

type Approval = View<typeof listedApprovalView>;

const STATUSES = ['approved', 'declined', 'expired'];

function AnsweredBy({ of: { status, answers, answered_by, approved_by } }: { of: Approval }): ReactNode {
  if (status === 'approved') return <Names of={approved_by} />;
  const yeses = answers.filter(({ decision }) => decision === 'approve').map(({ by }) => by);
  return (
    <>
      {answered_by ? <Names of={[answered_by]} /> : yeses.length > 0 ? 'Too few people' : 'Nobody'}
      {yeses.length > 0 && (
        <div className="muted small">
          <Names of={yeses} /> had said yes
        </div>
      )}
    </>
  );
}

export function Answered(): ReactNode {
  const [filters, setFilters] = useFilters('status');
  const status = filters.status || 'approved';
  const approvals = usePaged<Approval>(withQuery('/v1/approvals', { status }));
  const choice = (
    <Select
      name="status"
      label="Show"
      value={status}
      options={STATUSES.map((each) => [each, capitalised(each)])}
      onChange={({ target }) => setFilters({ status: target.value })}
    />
  );
  return (
    <Page title="Queue" tabs={TABS}>
      <Card title="Past approvals" actions={choice}>
        <Loaded from={approvals}>
          {(rows) =>
            rows.length === 0 ? (
              <Empty title="None yet">Approvals come here once they leave the queue.</Empty>
            ) : (
              <Table<Approval>
                label="Past approvals"
                rows={rows}
                keyOf={({ id }) => id}
                columns={{
                  Request: (row) => (
                    <>
                      <Link to={`/approvals/${row.id}`}>{capitalised(actOf(row))}</Link>
                      <ValuesSummary of={row} />
                    </>
                  ),
                  Agent: (row) => row.agent_id,
                  'Answered by': (row) => <AnsweredBy of={row} />,
                  ...(status === 'approved' && {
                    Result: ({ record, grant }: Approval) =>
                      record ? <Outcome of={record} /> : grant === 'expired' ? 'Never sent' : 'Not sent yet',
                  }),
                  Asked: (row) => <Time at={row.created_at} />,
                }}
              />
            )
          }
        </Loaded>
        <More of={approvals} />
      </Card>
    </Page>
  );
}
