/** Stores and loads the record of a workspace skill's last OpenAPI import. */
import type { Earlier } from '../../config/openapi/merge.js';
import type { ImportRecord } from '../../config/openapi/import-record.js';
import type { Sql } from '../../db/database.js';

export async function isImported(sql: Sql, workspace: string, id: string): Promise<boolean> {
  const rows = await sql.query(
    'select 1 from workspace_skills where (workspace, id) = ($1, $2) and import_record is not null',
    [workspace, id],
  );
  return rows.length > 0;
}

/** Loads an imported skill's current files, with the record of its last import. */
export async function readEarlier(sql: Sql, workspace: string, id: string): Promise<Earlier | undefined> {
  const [earlier] = await sql.query<Earlier>(
    `select coalesce(s.files, v.files) as files, v.content as skill, s.import_record as record
     from workspace_skills s join skill_versions v on (v.owner, v.skill_id, v.version) = (s.workspace, s.id, s.version)
     where (s.workspace, s.id) = ($1, $2) and s.import_record is not null`,
    [workspace, id],
  );
  return earlier;
}

export async function storeRecord(sql: Sql, workspace: string, id: string, record: ImportRecord): Promise<void> {
  await sql.query('update workspace_skills set import_record = $3 where (workspace, id) = ($1, $2)', [
    workspace,
    id,
    JSON.stringify(record),
  ]);
}
