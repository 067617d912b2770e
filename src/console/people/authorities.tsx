/** Components that show or choose authorities and roles, and that check who may manage people. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useAll } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import type { Wording } from '../components/confirm.js';
import { Group, Tick } from '../components/fields.js';
import { Notice } from '../components/page.js';
import { type Authority, HINTS, LABELS, type Member, type Role } from './words.js';

const NOT_YOURS = 'You cannot give this, since it allows more than you may do.';

export function AuthorityList({ of }: { of: Authority[] }): ReactNode {
  return (
    <ul className="authorities">
      {of.map((authority) => (
        <li key={authority}>{LABELS[authority]}</li>
      ))}
    </ul>
  );
}

export function RoleBadges({ ids }: { ids: string[] }): ReactNode {
  return (
    <div className="row">
      {ids.map((id) => (
        <Badge key={id}>{id}</Badge>
      ))}
    </div>
  );
}

export function AuthorityTicks({ among, held }: { among: Partial<typeof HINTS>; held?: Authority[] }): ReactNode {
  const { can } = useMe();
  return (
    <Group name="authorities" label="What it may do">
      {(Object.keys(among) as Authority[]).map((authority) => (
        <Tick
          key={authority}
          name="authorities"
          value={authority}
          label={LABELS[authority]}
          hint={can(authority) ? HINTS[authority] : NOT_YOURS}
          disabled={!can(authority)}
          defaultChecked={held?.includes(authority)}
        />
      ))}
    </Group>
  );
}

export function RoleTicks({ roles, held }: { roles: Role[]; held?: string[] }): ReactNode {
  const { can } = useMe();
  return (
    <Group name="role_ids" label="Roles">
      {roles.map(({ id, authorities }) => (
        <Tick
          key={id}
          name="role_ids"
          value={id}
          label={id}
          hint={can(...authorities) ? authorities.map((each) => LABELS[each]).join(' · ') : NOT_YOURS}
          disabled={!can(...authorities)}
          defaultChecked={held?.includes(id)}
        />
      ))}
    </Group>
  );
}

/** The question to ask if a change takes authorities away. Giving them back does not restore what ended. */
export function takingAway(whom: string, before: Authority[], after: unknown[]): Wording | false {
  const lost = before.filter((authority) => !after.includes(authority));
  return (
    lost.length > 0 && {
      title: `Take permissions away from ${whom}?`,
      verb: 'Take them away',
      children: (
        <>
          <AuthorityList of={lost} />
          <p>
            Any policies, unused approvals, invitations and runs of agents that depend on these end at once. Giving the
            permissions back does not restore them.
          </p>
        </>
      ),
    }
  );
}

/** Shows its children to someone who may manage people. Anyone else is told whom to ask. */
export function ForManagers({ children }: { children?: ReactNode }): ReactNode {
  return useMe().can('people:manage') ? children : <WhoManages />;
}

export function AddLink({ to, children }: { to: string; children: string }): ReactNode {
  return (
    useMe().can('people:manage') && (
      <Link className="button primary" to={to}>
        {children}
      </Link>
    )
  );
}

function WhoManages(): ReactNode {
  const roles = useAll<Role>('/v1/roles').data ?? [];
  const people = useAll<Member>('/v1/people').data ?? [];
  const managing = roles.filter(({ authorities }) => authorities.includes('people:manage'));
  const addresses = people
    .filter(({ status, role_ids }) => status === 'active' && managing.some(({ id }) => role_ids.includes(id)))
    .map(({ email }) => email);
  const whom = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(addresses) || 'an admin';
  return <Notice tone="neutral">Your roles do not let you change people, roles or API keys. Ask {whom}.</Notice>;
}
