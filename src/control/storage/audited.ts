/** Runs a transaction that holds one workspace's lock and can write to its audit log. */
import { type Database, one, type Sql } from '../../db/database.js';
import { stringify } from '../responses/json.js';
import type { Actor } from '../responses/views.js';
import type { AuditAction, AuditDetails } from './audit-actions.js';

export const COMMAND_LINE: Actor = { kind: 'operator', id: 'command-line', name: 'The command line' };

export interface Changer {
  workspace: string;
  actor: Actor;
}

/** A transaction that holds the workspace's lock, so that no other change to the workspace runs at the same time. */
export interface Change extends Changer {
  sql: Sql;
  /** The current time, by the database's clock. */
  now: Date;
  audit: <Action extends AuditAction>(action: Action, subjectId: string, detail: AuditDetails[Action]) => Promise<void>;
}

export async function beginChange(sql: Sql, { workspace, actor }: Changer): Promise<Change> {
  const { now } = await one(
    sql.query<{ now: Date }>('select clock() as now from workspaces where name = $1 for no key update', [workspace]),
  );
  const audit: Change['audit'] = async (action, subjectId, detail) => {
    await sql.query(
      'insert into audit_log (workspace, actor, action, subject_id, detail) values ($1, $2, $3, $4, $5)',
      [workspace, JSON.stringify(actor), action, subjectId, stringify(detail)],
    );
  };
  return { sql, workspace, actor, now, audit };
}

/** Runs a write that cannot affect any manifest, such as creating a key. When in doubt, use `change`. */
export function audited<T>(
  context: { database: Database },
  changer: Changer,
  work: (change: Change) => Promise<T>,
): Promise<T> {
  return context.database.transaction(async (sql) => work(await beginChange(sql, changer)));
}

/** Notes in each of a person's workspaces that they have set their password. Returns the change in each. */
export async function auditPassword(
  sql: Sql,
  { id, email }: { id: string; email: string },
  through: AuditDetails['person.password_set']['through'],
): Promise<Change[]> {
  const memberships = await sql.query<{ workspace: string; name: string }>(
    `select workspace, name from members where person_id = $1 and role_ids <> '{}' order by workspace`,
    [id],
  );
  const changes = [];
  for (const { workspace, name } of memberships) {
    const changing = await beginChange(sql, { workspace, actor: { kind: 'person', id, name, email } });
    await changing.audit('person.password_set', id, { email, through });
    changes.push(changing);
  }
  return changes;
}

export const OPERATOR: Actor = { kind: 'operator', id: 'operator', name: "The operator's files" };
