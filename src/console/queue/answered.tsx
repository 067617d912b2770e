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
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { ValuesSummary } from '../components/values-summary.js';
import { actOf, capitalised } from '../components/wording.js';
import { TABS } from './words.js';

type Approval = View<typeof listedApprovalView>;

const STATUSES = ['approved', 'declined', 'expired'];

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
                  'Answered by': (row) => <Untrusted text={row.answered_by?.name ?? 'Nobody'} />,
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
