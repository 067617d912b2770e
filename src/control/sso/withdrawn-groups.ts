/**
 * Applies the operator's removal of a role from a group in `sso_groups`, without waiting for each person's next
 * sign-in.
 */
import { changeRoles, endSessions } from '../people/role-changes.js';
import type { Change } from '../storage/audited.js';

type Groups = Record<string, string[]>;

/**
 * If no group gives the role any more, everyone loses it at once. If another group still gives it, its holders must
 * sign in again, because only the provider knows who is in that group.
 */
export async function applyWithdrawnGroups(changing: Change, before: Groups, now: Groups): Promise<void> {
  const { sql, workspace, audit } = changing;
  const given = new Map(Object.entries(now));
  const withdrawn = Object.entries(before).flatMap(([group, ids]) =>
    ids.filter((id) => !given.get(group)?.includes(id)),
  );
  const holders = await sql.query<{ id: string; email: string; role_ids: string[] }>(
    `select p.id, p.email, m.role_ids from members m join people p on p.id = m.person_id
     where m.workspace = $1 and m.from_groups and m.role_ids && $2 order by p.id`,
    [workspace, withdrawn],
  );
  if (holders.length === 0) return;

  const stillGiven = new Set(Object.values(now).flat());
  const write = async (): Promise<void> => {
    for (const { id, email, role_ids: held } of holders) {
      const role_ids = held.filter((role) => stillGiven.has(role));
      if (role_ids.some((role) => withdrawn.includes(role))) await endSessions(changing, id);
      if (role_ids.length === held.length) continue;
      await sql.query('update members set role_ids = $3 where workspace = $1 and person_id = $2', [
        workspace,
        id,
        role_ids,
      ]);
      if (role_ids.length === 0) await audit('person.removed', id, { email, role_ids: held });
      else await audit('person.changed', id, { email, before: held, role_ids });
    }
  };
  await changeRoles(changing, write, { mayLeaveNoAdmin: true });
}
