/** Lists the keys that a person created, with buttons to revoke them. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { at } from '../api/client.js';
import { useAll } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { RevokeKey } from '../components/revoke-key.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import type { KeyMade } from './words.js';

const UNNAMED = 'Unnamed key';
const LEAD =
  'A key keeps working when its maker leaves, and they may have kept a copy. Revoking one stops what uses it.';

/** The page that is shown after removing a person whose keys are still active. */
export function KeysLeft(): ReactNode {
  return (
    <Page title="Revoke or keep their keys" back={['/people', 'People']} narrow>
      <KeysMade personId={useParams().id ?? ''} />
      <div className="row">
        <Link className="button primary" to="/people">
          Done
        </Link>
      </div>
    </Page>
  );
}

export function KeysMade({ personId }: { personId: string }): ReactNode {
  const { can } = useMe();
  const keys = useAll<KeyMade>(at`/v1/people/${personId}/keys`);
  const columns: Record<string, (key: KeyMade) => ReactNode> = {
    Key: ({ name, agent_id }) => (
      <>
        <Untrusted text={name ?? UNNAMED} />
        <p className="muted small">{agent_id ? `For the agent ${agent_id}` : 'API key'}</p>
      </>
    ),
    Made: ({ created_at }) => <Time at={created_at} />,
    Action: ({ kind, name, href }) =>
      can(kind === 'api_key' ? 'people:manage' : 'turns:open') && <RevokeKey name={name ?? UNNAMED} path={href} />,
  };
  return (
    <Card title="Keys that they made" lead={LEAD}>
      <Loaded from={keys}>
        {(rows) =>
          rows.length === 0 ? (
            <p className="muted">No key of theirs is in use.</p>
          ) : (
            <Table label="Keys that they made" rows={rows} keyOf={({ id }) => id} columns={columns} />
          )
        }
      </Loaded>
    </Card>
  );
}
