/** Stores and loads the published versions of skills. */
import type { Sql } from '../../db/database.js';
import type { Skill } from '../../engine/gate.js';
import type { Actor } from '../responses/views.js';
import type { CatalogSkill } from '../storage/catalog.js';

export type SkillFiles = Record<string, string>;

export interface SkillVersion {
  content: Skill;
  files: SkillFiles | null;
  published_at: Date;
  published_by: Actor;
}

/**
 * `owner` is a workspace, or '' for the operator. A version that is already stored has the same content, so it is left
 * alone.
 */
export async function storeSkill(
  sql: Sql,
  owner: string,
  actor: Actor,
  skill: Skill,
  files: SkillFiles | null,
): Promise<void> {
  await sql.query(
    `insert into skill_versions (owner, skill_id, version, content, files, actor) values ($1, $2, $3, $4, $5, $6)
     on conflict do nothing`,
    [owner, skill.id, skill.version, JSON.stringify(skill), files && JSON.stringify(files), JSON.stringify(actor)],
  );
}

export function ownerOf(skill: CatalogSkill, workspace: string): string {
  return skill.source === 'operator' ? '' : workspace;
}

export async function readVersion(
  sql: Sql,
  owner: string,
  id: string,
  version: string,
): Promise<SkillVersion | undefined> {
  const [row] = await sql.query<SkillVersion>(
    `select content, coalesce(s.files, v.files) as files, published_at, actor as published_by
     from skill_versions v left join workspace_skills s on (s.workspace, s.id, s.version) = (owner, skill_id, v.version)
     where (owner, skill_id, v.version) = ($1, $2, $3)`,
    [owner, id, version],
  );
  return row;
}
