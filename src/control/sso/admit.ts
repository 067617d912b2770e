/** Finds or creates the account of someone who signed in at the provider, and gives it the roles of their groups. */
import type { Logger } from 'pino';
import { one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { AUTHORITIES, authoritiesOf, rolesOf } from '../auth/authorities.js';
import { membershipsOf } from '../auth/callers.js';
import type { Identity } from '../auth/sso-provider.js';
import type { Context } from '../context.js';
import { adminsOf, changeRoles } from '../people/role-changes.js';
import type { Account } from '../people/sessions.js';
import type { Actor } from '../responses/views.js';
import { beginChange } from '../storage/audited.js';
import type { OperatorSettings } from '../storage/catalog.js';
import { change } from '../storage/change.js';
import { endSlackLink } from '../storage/slack-links.js';

const PROVIDER: Actor = { kind: 'operator', id: 'sso', name: 'Single sign-on' };

/** The message goes to the log. The person sees only the code. */
export class NotAdmitted extends Error {
  constructor(
    readonly code: 'sso_failed' | 'sso_no_role' | 'sso_unverified',
    message: string,
  ) {
    super(message);
  }
}

export async function admit(context: Context, identity: Identity, log: Logger): Promise<Account> {
  const { database } = context;
  const given = await rolesFromGroups(database, identity.groups, log);
  const noRole = new NotAdmitted('sso_no_role', `none of the ${identity.groups.length} groups given has a role`);

  let account = await knownAccount(database, identity);
  if (!account) {
    const { email } = identity;
    if (!email) throw new NotAdmitted('sso_unverified', 'the provider gave no verified e-mail address');
    if ([...given.values()].every((roleIds) => roleIds.length === 0)) throw noRole;
    account = await database.transaction((sql) => link(sql, identity, email));
  }

  const held = await database.query<{ workspace: string }>(
    'select workspace from members where person_id = $1 and from_groups',
    [account.id],
  );
  for (const workspace of new Set([...held.map((member) => member.workspace), ...given.keys()])) {
    await setRoles(context, workspace, { ...account, name: identity.name }, given.get(workspace) ?? [], log);
  }
  if ((await membershipsOf(database, account.id)).length > 0) return account;
  await database.query('delete from sessions where person_id = $1', [account.id]);
  throw noRole;
}

/** Returns the roles that the groups give in each workspace that has `sso_groups`. */
async function rolesFromGroups(sql: Sql, groups: string[], log: Logger): Promise<Map<string, string[]>> {
  const { operator } = await one(sql.query<{ operator: OperatorSettings }>('select operator from deployment'));
  const given = new Map<string, string[]>();
  for (const [workspace, { sso_groups }] of Object.entries(operator.workspaces)) {
    if (!sso_groups) continue;
    const named = new Set(Object.entries(sso_groups).flatMap(([group, ids]) => (groups.includes(group) ? ids : [])));
    const known = (await rolesOf(sql, workspace)).map(({ id }) => id);
    const unknown = [...named].filter((id) => !known.includes(id));
    if (unknown.length > 0) log.warn({ workspace, role_ids: unknown }, 'sso_groups names a role that does not exist');
    given.set(workspace, known.filter((id) => named.has(id)).toSorted());
  }
  return given;
}

/** Finds the linked account, and updates its email address unless another account has the new one. */
async function knownAccount(sql: Sql, { issuer, subject, email }: Identity): Promise<Account | undefined> {
  const [account] = await sql.query<Account>(
    `update people set email = coalesce((select $3::text where not exists (select from people where email = $3)), email)
     where sso_issuer = $1 and sso_subject = $2 returning id, email`,
    [issuer, subject, email ?? null],
  );
  return account;
}

/**
 * Links the identity to the account with this address, and removes that account's password. Any workspace's admin can
 * create an account for any address. If its password stayed, it would open every workspace that the real owner's groups
 * give access to.
 */
async function link(sql: Sql, { issuer, subject }: Identity, email: string): Promise<Account> {
  const memberships = await sql.query<{ workspace: string }>(
    `select workspace from members m join people p on p.id = m.person_id where email = $1 order by workspace`,
    [email],
  );
  const changes = [];
  for (const { workspace } of memberships) changes.push(await beginChange(sql, { workspace, actor: PROVIDER }));

  const [account] = await sql.query<Account>(
    `insert into people as p (id, email, sso_issuer, sso_subject) values ($1, $2, $3, $4)
     on conflict (email) do update set sso_issuer = $3, sso_subject = $4, password_hash = null
     where p.sso_issuer is distinct from $3 or p.sso_subject = $4 returning id, email`,
    [newId('per'), email, issuer, subject],
  );
  if (!account) throw new NotAdmitted('sso_failed', `${email} belongs to another subject of this provider`);
  await sql.query(
    'with ended as (delete from sessions where person_id = $1) delete from invitations where person_id = $1',
    [account.id],
  );
  for (const changing of changes) {
    await changing.audit('person.linked', account.id, { email, issuer, subject });
    await endSlackLink(changing, account.id, 'sign_in_changed');
  }
  return account;
}

/**
 * The last admin keeps a role that was granted in Countersign, whatever their groups say. A role that came from groups
 * is removed with them, even from the last admin: keeping someone whom the provider has dropped is worse than having no
 * admin.
 */
async function setRoles(
  context: Context,
  workspace: string,
  { id, email, name = email }: Account & { name: string | undefined },
  role_ids: string[],
  log: Logger,
): Promise<void> {
  const read = async (sql: Sql): Promise<{ before: string[]; fromGroups: boolean; isSettled: boolean }> => {
    const [member] = await sql.query<{ role_ids: string[]; from_groups: boolean }>(
      'select role_ids, from_groups from members where workspace = $1 and person_id = $2',
      [workspace, id],
    );
    const [before, fromGroups] = [member?.role_ids ?? [], member?.from_groups ?? false];
    return { before, fromGroups, isSettled: before.join() === role_ids.join() && (before.length === 0 || fromGroups) };
  };
  // Most sign-ins change nothing, and need not wait for the workspace's lock.
  if ((await read(context.database)).isSettled) return;

  await change(context, { workspace, actor: PROVIDER }, async (changing) => {
    const { sql, audit } = changing;
    const { before, fromGroups, isSettled } = await read(sql);
    if (isSettled) return;
    const staysAdmin = authoritiesOf(role_ids, await rolesOf(sql, workspace)).length === AUTHORITIES.length;
    if (!staysAdmin && (await adminsOf(sql, workspace)).join() === id) {
      if (!fromGroups) return log.warn({ workspace, email }, 'the last admin keeps a role that no group gives them');
      log.warn(
        { workspace, email },
        'the groups took away the last admin; make one with a group, or with restore-admin',
      );
    }
    const write = (): Promise<unknown> =>
      sql.query(
        `insert into members (workspace, person_id, name, role_ids, from_groups) values ($1, $2, $3, $4, true)
       on conflict (workspace, person_id) do update set role_ids = $4, from_groups = true`,
        [workspace, id, name, role_ids],
      );
    await changeRoles(changing, write, { mayLeaveNoAdmin: true });
    if (role_ids.length === 0) await audit('person.removed', id, { email, role_ids: before });
    else if (before.length === 0) await audit('person.added', id, { email, name, role_ids });
    else await audit('person.changed', id, { email, before, role_ids });
  });
}
