/** The page that lists the roles. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useAll } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { AddLink, AuthorityList, ForManagers } from './authorities.js';
import { type Member, type Role, TABS } from './words.js';

export function Roles(): ReactNode {
  const { can } = useMe();
  const roles = useAll<Role>('/v1/roles');
  const people = useAll<Member>('/v1/people').data;
  return (
    <Page title="Roles" tabs={TABS} actions={<AddLink to="/roles/+new">Add a role</AddLink>}>
      <ForManagers />
      <Loaded from={roles}>
        {(rows) => (
          <Card title="What each role allows" lead="Someone with several roles may do all that any of them allows.">
            <Table
              label="Roles"
              rows={rows}
              keyOf={({ id }) => id}
              figures={['People']}
              columns={{
                Role: ({ id, built_in, authorities }) => (
                  <>
                    <strong>
                      {!built_in && can('people:manage', ...authorities) ? <Link to={`/roles/${id}`}>{id}</Link> : id}
                    </strong>
                    <p className="muted small">{built_in ? 'Built in' : 'Made here'}</p>
                  </>
                ),
                May: ({ authorities }) => <AuthorityList of={authorities} />,
                People: ({ id }) => people?.filter(({ role_ids }) => role_ids.includes(id)).length,
              }}
            />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
