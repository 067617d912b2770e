/** The page that lists the workspace's people. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useAll } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Untrusted } from '../components/untrusted.js';
import { AddLink, ForManagers, RoleBadges } from './authorities.js';
import { type Member, TABS } from './words.js';

export function People(): ReactNode {
  const { session, workspace } = useMe();
  const people = useAll<Member>('/v1/people');
  const columns: Record<string, (member: Member) => ReactNode> = {
    Name: ({ id, name }) => (
      <>
        <Link to={`/people/${id}`}>
          <Untrusted text={name} />
        </Link>
        {id === session.id && <span className="muted"> (you)</span>}
      </>
    ),
    'E-mail': ({ email }) => <Untrusted text={email} />,
    Roles: ({ role_ids }) => <RoleBadges ids={role_ids} />,
    Status: (member) => <MemberStatus of={member} />,
  };
  return (
    <Page title="People" tabs={TABS} actions={<AddLink to="/people/+new">Invite someone</AddLink>}>
      <ForManagers />
      <Loaded from={people}>
        {(all) => (
          <Card title={`Who is in ${workspace.id}`} lead="Their roles say what they may see, approve and change.">
            <Table
              label="People"
              rows={all.toSorted((a, b) => a.status.localeCompare(b.status) || a.name.localeCompare(b.name))}
              keyOf={({ id }) => id}
              columns={columns}
            />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}

export function MemberStatus({ of: { status, from_groups } }: { of: Member }): ReactNode {
  if (status === 'invited') return <Badge tone="warning">Invited</Badge>;
  if (status === 'invitation_expired') return <Badge tone="bad">Invitation expired</Badge>;
  return from_groups ? <Badge tone="info">Single sign-on</Badge> : <Badge tone="good">Active</Badge>;
}
