/** Lists the hosts that a person has allowed an agent to write to until the grant is withdrawn. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useMe } from '../api/session.js';
import { Card } from '../components/page.js';
import { Names } from '../components/people.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Withdraw } from '../components/withdraw.js';
import type { Agent } from './words.js';

export function KeptGrants({ grants }: { grants: Agent['kept_grants'] }): ReactNode {
  const { can } = useMe();
  const mayWithdraw = can('approvals:answer');
  if (grants.length === 0) return null;
  return (
    <Card title="Hosts that it may write to" lead="A wildcard lets it read. A person has also let it write to these.">
      <Table
        label="Hosts that it may write to"
        rows={grants}
        keyOf={({ approval_id }) => approval_id}
        columns={{
          Host: ({ approval_id, host }) =>
            can('read') || mayWithdraw ? (
              <Link to={`/approvals/${approval_id}`}>
                <Untrusted text={host} />
              </Link>
            ) : (
              <Untrusted text={host} />
            ),
          Approved: ({ approval_id, host, answered_at, approved_by }) => (
            <div className="row">
              <span>
                <Time at={answered_at} /> by <Names of={approved_by} />
              </span>
              {mayWithdraw && <Withdraw approvalId={approval_id} subject={host} />}
            </div>
          ),
        }}
      />
    </Card>
  );
}
