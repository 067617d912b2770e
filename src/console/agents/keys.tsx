/** The card for listing, creating and revoking an agent's keys. */
import type { ReactNode } from 'react';
import type { agentKeyView } from '../../control/storage/agent-keys.js';
import { api, at } from '../api/client.js';
import { useAction, usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Failure } from '../components/page.js';
import { Secret } from '../components/secret.js';
import { SteadyButton } from '../components/steady-button.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';

export function Keys({ agentId }: { agentId: string }): ReactNode {
  const path = at`/v1/agents/${agentId}/keys`;
  const keys = usePaged<View<typeof agentKeyView>>(path);
  const make = useAction(() => api.post<{ key: string }>(path));
  const revoke = useAction((id: string) => api.delete(path + at`/${id}`), make.reset);
  const mayManage = useMe().can('turns:open');
  const error = make.error ?? revoke.error;

  const button = mayManage && (
    <button type="button" className="button" disabled={make.isPending} onClick={() => make.mutate()}>
      Make a key
    </button>
  );
  return (
    <Card title="Keys" lead="An agent shows its key to the proxy. It opens nothing else." actions={button}>
      <Failure error={error} />
      {make.data && (
        <Secret key={make.data.key} kind="key" value={make.data.key}>
          It is the password in the agent's <code>HTTPS_PROXY=http://agent:KEY@PROXY</code>.
        </Secret>
      )}
      <Loaded from={keys}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="It has no key">
              {mayManage ? 'Make one to connect it.' : 'An operator or an admin can make one.'}
            </Empty>
          ) : (
            <Table
              label="Keys"
              rows={rows}
              keyOf={({ id }) => id}
              columns={{
                Key: ({ id, service_account }) => (
                  <code className="value">{service_account ? `ServiceAccount ${service_account}` : id}</code>
                ),
                Made: ({ created_at, made_by }) => (
                  <>
                    <Time at={created_at} />
                    {made_by && (
                      <p className="small">
                        by <Untrusted text={made_by.name} />
                      </p>
                    )}
                  </>
                ),
                Status: ({ id, revoked_at, lapses_at, service_account }) => (
                  <div className="row">
                    {revoked_at ? (
                      <Badge>Revoked</Badge>
                    ) : lapses_at ? (
                      <Badge>While its run lasts</Badge>
                    ) : (
                      <Badge tone="good">Active</Badge>
                    )}
                    {!revoked_at && !service_account && mayManage && (
                      <SteadyButton className="button small danger" onClick={() => revoke.mutate(id)}>
                        Revoke<span className="visually-hidden"> {id}</span>
                      </SteadyButton>
                    )}
                  </div>
                ),
              }}
            />
          )
        }
      </Loaded>
      <More of={keys} />
    </Card>
  );
}
