/** Stores the versions of a workspace's spend rules, and which one is active. */
import { SetupError } from '../../config/errors.js';
import type { Sql } from '../../db/database.js';
import { digestOf } from '../../engine/digest.js';
import type { Bundle } from '../../engine/rules/bundle.js';
import type { Change } from './audited.js';

/** Loads the bundle with this version, or the active bundle if no version is given. */
export async function loadBundle(sql: Sql, workspace: string, version?: string): Promise<Bundle | undefined> {
  const [row] = await sql.query<{ content: Bundle }>(
    `select content from rule_bundles b join workspaces w on w.name = b.workspace
     where b.workspace = $1 and b.version = coalesce($2, w.rules_version)`,
    [workspace, version ?? null],
  );
  return row?.content;
}

export async function activate({ sql, workspace, actor, audit }: Change, bundle: Bundle): Promise<void> {
  const { version } = bundle;
  await sql.query(
    'insert into rule_bundles (workspace, version, content, actor) values ($1, $2, $3, $4) on conflict do nothing',
    [workspace, version, JSON.stringify(bundle), JSON.stringify(actor)],
  );
  const moved = await sql.query(
    'update workspaces set rules_version = $2 where name = $1 and rules_version is distinct from $2 returning 1',
    [workspace, version],
  );
  if (moved.length > 0) await audit('rules.published', version, { rule_ids: bundle.rules.map(({ id }) => id) });
}

/** Makes the file's bundle the active one, even if the operator has gone back to an earlier version. */
export async function publishFromFile(changing: Change, bundle: Bundle, file: string): Promise<void> {
  const stored = await loadBundle(changing.sql, changing.workspace, bundle.version);
  if (stored && digestOf(stored) !== digestOf(bundle)) {
    throw new SetupError(
      `${file}: version "${bundle.version}" is already published in the workspace ${changing.workspace} with other ` +
        'content, and a published bundle never changes. Give the file a new version.',
    );
  }
  await activate(changing, bundle);
}

/** The file that a workspace's bundle comes from, if the operator has named one. */
export async function bundleFile(sql: Sql, workspace: string): Promise<string | null> {
  const [row] = await sql.query<{ file: string | null }>(
    `select operator->'workspaces'->$1::text->>'rule_bundle' as file from deployment`,
    [workspace],
  );
  return row?.file ?? null;
}
