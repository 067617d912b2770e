/** A person's page: their roles, keys and invitation, and the form that removes them. */
import { type ReactNode, useState } from 'react';
import { useParams } from 'react-router';
import { reveal } from '../../engine/hidden-characters.js';
import { api, at } from '../api/client.js';
import { useAction, useAll, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Confirm } from '../components/confirm.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Removal } from '../components/removal.js';
import { Untrusted } from '../components/untrusted.js';
import { AuthorityList, ForManagers, RoleBadges, RoleTicks, takingAway } from './authorities.js';
import { InvitationLink, type Invited } from './invite.js';
import { KeysMade } from './keys-made.js';
import { MemberStatus } from './people.js';
import type { Authority, KeyMade, Member, Role } from './words.js';

export function PersonPage(): ReactNode {
  const person = useGet<Member>(at`/v1/people/${useParams().id ?? ''}`, { fresh: true });
  const roles = useAll<Role>('/v1/roles');
  const lead = person.data && (
    <div className="row">
      <Untrusted text={person.data.email} /> <MemberStatus of={person.data} />
    </div>
  );
  return (
    <Page title={reveal(person.data?.name ?? 'A person')} lead={lead} back={['/people', 'People']} narrow>
      <Loaded from={person}>
        {(member) => <Loaded from={roles}>{(all) => <Person member={member} roles={all} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

function authoritiesIn(roles: Role[], ids: unknown[]): Authority[] {
  return [...new Set(roles.flatMap(({ id, authorities }) => (ids.includes(id) ? authorities : [])))];
}

function Person({ member, roles }: { member: Member; roles: Role[] }): ReactNode {
  const { can } = useMe();
  const { id, email, role_ids, status, from_groups } = member;
  const held = authoritiesIn(roles, role_ids);
  const source = 'These come from their groups at each single sign-on. Change them at the identity provider.';
  return (
    <>
      {can('people:manage', ...held) && !from_groups ? (
        <RolesForm key={id} member={member} roles={roles} />
      ) : (
        <Card title="What they may do" lead={from_groups && source}>
          <RoleBadges ids={role_ids} />
          <AuthorityList of={held} />
        </Card>
      )}
      {status === 'active' && <KeysMade personId={id} />}
      <ForManagers>
        {can(...held) ? (
          <>
            {status !== 'active' && <NewLink member={member} />}
            <Removal
              name={email}
              path={at`/v1/people/${id}`}
              next={({ keys }: { keys: KeyMade[] }) => (keys.length > 0 ? at`/people/${id}/keys` : '/people')}
              effect={effectOfRemoving(member)}
            />
          </>
        ) : (
          <Notice tone="neutral">They may do more than you may, so you can neither change nor remove them.</Notice>
        )}
      </ForManagers>
    </>
  );
}

function effectOfRemoving({ status, from_groups }: Member): string {
  if (status !== 'active') return 'The invitation is withdrawn, and its link stops working.';
  const effect =
    'Their access ends at once, with their open invitations and any approvals of theirs not yet used, and the policies that they set stop. ' +
    'Their answers stay in the record. You then choose which of their keys to revoke.';
  return from_groups ? `${effect} Take them out of their groups too, or their next sign-in brings them back.` : effect;
}

function RolesForm({ member, roles }: { member: Member; roles: Role[] }): ReactNode {
  // The page refetches in the background. Keep the version that filled the form, so that a stale save is refused.
  const [opened, setOpened] = useState(member);
  const save = useAction(
    (form: FormData) =>
      api.put<Member>(at`/v1/people/${member.id}`, { role_ids: form.getAll('role_ids'), version: opened.version }),
    setOpened,
  );
  return (
    <Card title="What they may do" lead="A change applies at once.">
      <Form
        action={save}
        onSubmit={save.mutate}
        confirm={(form) =>
          takingAway(
            reveal(member.name),
            authoritiesIn(roles, opened.role_ids),
            authoritiesIn(roles, form.getAll('role_ids')),
          )
        }
      >
        <RoleTicks roles={roles} held={opened.role_ids} />
        <div className="row">
          <button className="button primary">Save the roles</button>
        </div>
        {save.data && <Notice tone="good" role="status" title={`Saved: ${save.data.role_ids.join(', ')}`} />}
      </Form>
    </Card>
  );
}

function NewLink({ member: { email, name, role_ids } }: { member: Member }): ReactNode {
  const [invited, setInvited] = useState<Invited>();
  return (
    <Card title="Invitation" lead="They have not accepted yet. A link lasts a week, and a new one replaces the old.">
      <div className="row">
        <Confirm
          label="Make a new link"
          className="button"
          title="Replace their invitation link?"
          verb="Replace the link"
          write={() => api.post<Invited>('/v1/people', { email, name, role_ids })}
          onDone={setInvited}
        >
          <p>The link that they were sent stops working.</p>
        </Confirm>
      </div>
      {invited && <InvitationLink key={invited.invitation_url} to={invited} />}
    </Card>
  );
}
