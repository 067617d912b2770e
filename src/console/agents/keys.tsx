/** The card for listing, creating and revoking an agent's keys. */
import { type ReactNode, useState } from 'react';
import type { agentKeyView } from '../../control/storage/agent-keys.js';
import { api, at } from '../api/client.js';
import { useAction, usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty } from '../components/page.js';
import { RevokeKey } from '../components/revoke-key.js';
import { Secret } from '../components/secret.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';

type Key = View<typeof agentKeyView>;
type NewKey = Key & { key: string };

function nameOf({ name, service_account }: Key): string {
  return name ?? (service_account ? `ServiceAccount ${service_account}` : 'Unnamed key');
}

export function Keys({ agentId }: { agentId: string }): ReactNode {
  const path = at`/v1/agents/${agentId}/keys`;
  const keys = usePaged<Key>(path);
  const mayManage = useMe().can('turns:open');
  // Each secret stays until its own key is revoked, because it cannot be shown again.
  const [made, setMade] = useState<NewKey[]>([]);
  const [revoked, setRevoked] = useState<string[]>([]);
  const make = useAction(
    (form: FormData) => api.post<NewKey>(path, { name: textIn(form, 'name') }),
    (key) => setMade([...made, key]),
  );

  const columns: Record<string, (key: Key) => ReactNode> = {
    Key: (key) => (
      <strong>
        <Untrusted text={nameOf(key)} />
      </strong>
    ),
    Made: ({ created_at, maker }) => (
      <>
        <Time at={created_at} />
        {maker && (
          <p className="small">
            by {maker.kind === 'key' && 'the API key '}
            <Untrusted text={maker.name} />
          </p>
        )}
      </>
    ),
    'Last used': ({ last_used_at }) => (last_used_at ? <Time at={last_used_at} /> : 'No use recorded'),
    Status: (key) => (
      <div className="row">
        <Status of={key} />
        {!key.revoked_at && !key.service_account && mayManage && (
          <RevokeKey name={nameOf(key)} path={path + at`/${key.id}`} onDone={() => setRevoked([...revoked, key.id])} />
        )}
      </div>
    ),
  };
  return (
    <Card title="Keys" lead="An agent shows its key to the proxy. It opens nothing else.">
      {mayManage && (
        <Form key={made.length} action={make} onSubmit={make.mutate}>
          <Input
            name="name"
            label="Name of a new key"
            hint="What will use it, such as Production."
            autoComplete="off"
          />
          <div className="row">
            <button className="button">Make a key</button>
          </div>
        </Form>
      )}
      {made
        .filter(({ id }) => !revoked.includes(id))
        .map((key) => (
          <Secret key={key.id} kind="key" value={key.key}>
            This is <Untrusted text={nameOf(key)} />. It is the password in the agent's{' '}
            <code>HTTPS_PROXY=http://agent:KEY@PROXY</code>.
          </Secret>
        ))}
      <Loaded from={keys}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="It has no key">
              {mayManage
                ? 'Make one to connect it.'
                : 'Someone who may connect agents, such as an admin, can make one.'}
            </Empty>
          ) : (
            <Table label="Keys" rows={rows} keyOf={({ id }) => id} columns={columns} />
          )
        }
      </Loaded>
      <More of={keys} />
    </Card>
  );
}

function Status({ of: { revoked_at, lapses_at } }: { of: Key }): ReactNode {
  if (revoked_at) return <Badge>Revoked</Badge>;
  return lapses_at ? <Badge>While its run lasts</Badge> : <Badge tone="good">Active</Badge>;
}
