/** The pages for listing, creating and revoking API keys. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction, usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Input } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { RevokeKey } from '../components/revoke-key.js';
import { Secret } from '../components/secret.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { AddLink, AuthorityList, AuthorityTicks, ForManagers } from './authorities.js';
import { type ApiKey, KEY_HINTS, TABS } from './words.js';

const LIMIT = 'A key lets a program call the API. It can never approve a request or set a policy.';

export function Keys(): ReactNode {
  const keys = usePaged<ApiKey>('/v1/keys');
  const mayManage = useMe().can('people:manage');
  const columns: Record<string, (key: ApiKey) => ReactNode> = {
    Key: ({ name }) => (
      <strong>
        <Untrusted text={name} />
      </strong>
    ),
    May: ({ authorities }) => <AuthorityList of={authorities} />,
    Made: ({ created_at, made_by, maker_has_left }) => (
      <>
        <Time at={created_at} />
        {made_by && (
          <p className="small">
            by{' '}
            <Link to={at`/people/${made_by.id}/keys`}>
              <Untrusted text={made_by.name} />
            </Link>{' '}
            {maker_has_left && <Badge tone="warning">Has left</Badge>}
          </p>
        )}
      </>
    ),
    Status: ({ id, name, revoked_at }) => (
      <div className="row">
        {revoked_at ? <Badge>Revoked</Badge> : <Badge tone="good">Active</Badge>}
        {!revoked_at && mayManage && <RevokeKey name={name} path={at`/v1/keys/${id}`} />}
      </div>
    ),
  };
  return (
    <Page title="API keys" tabs={TABS} actions={<AddLink to="/keys/+new">Make a key</AddLink>}>
      <ForManagers />
      <Loaded from={keys}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="There is no API key yet">
              Make one for a program such as a card feed. An agent's own keys are on that agent's page.
            </Empty>
          ) : (
            <Card title="Keys for programs" lead={LIMIT}>
              <Table label="API keys" rows={rows} keyOf={({ id }) => id} columns={columns} />
              <More of={keys} />
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

export function NewKey(): ReactNode {
  const make = useAction((form: FormData) =>
    api.post<{ key: string }>('/v1/keys', { name: textIn(form, 'name'), authorities: form.getAll('authorities') }),
  );
  return (
    <Page title="Make an API key" back={['/keys', 'API keys']} narrow>
      <ForManagers>
        {make.data ? (
          <Card title="The key is ready">
            <Secret kind="key" value={make.data.key}>
              The program sends it as <code>Authorization: Bearer KEY</code>.
            </Secret>
            <div className="row">
              <Link className="button primary" to="/keys">
                Done
              </Link>
            </div>
          </Card>
        ) : (
          <Card title="The new key" lead={LIMIT}>
            <Form action={make} onSubmit={make.mutate}>
              <Input name="name" label="Name" hint="What will use it, such as Card feed." autoComplete="off" />
              <AuthorityTicks among={KEY_HINTS} />
              <div className="row">
                <button className="button primary">Make the key</button>
              </div>
            </Form>
          </Card>
        )}
      </ForManagers>
    </Page>
  );
}
