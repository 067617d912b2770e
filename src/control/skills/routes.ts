/** Defines the routes that list and read skills, and publish and remove a workspace's own. */
import { z } from 'zod';
import { Faults } from '../../config/errors.js';
import { strict } from '../../config/value-schemas.js';
import { parseSkill } from '../../config/skills/skill.js';
import type { Sql } from '../../db/database.js';
import { decidingFieldsOf, payeeFieldsOf } from '../../engine/deciding-fields.js';
import { type Gate, gatesOf, type Skill } from '../../engine/gate.js';
import { labelOf } from '../../engine/labels.js';
import { READ_AGENTS } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { ApiError, found, invalid } from '../responses/errors.js';
import { pageOf, pageOfAll, pageView, paging } from '../responses/page.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import { actorView } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, type CatalogSkill, loadCatalog, requireOwn } from '../storage/catalog.js';
import { changeKeepingGates } from '../storage/guarded-gates.js';
import { isImported } from './imports.js';
import { ownerOf, readVersion, type SkillFiles, storeSkill } from './versions.js';

const written = strict({
  files: z
    .record(z.string().regex(/^\P{C}{1,200}\.(md|proto)$/iu, 'must be a path that ends in .md or .proto'), z.string())
    .describe(
      "The skill's files by path, as they would be in its folder: SKILL.md, one for each operation, and any .proto files.",
    ),
});

export const skillView = z.object({
  id: z.string(),
  source: z.enum(['operator', 'workspace']),
  version: z.string(),
  description: z.string(),
  hosts: z.array(z.string()),
  gate_count: z.int(),
  acts: z.array(z.string()).describe('What its gates require.'),
});

const versionView = z.object({ version: z.string(), published_at: z.date(), published_by: actorView });

export const skillDetail = skillView.extend({
  ...versionView.shape,
  prose: z.string(),
  operations: z.array(
    z.object({
      file: z.string(),
      prose: z.string(),
      gate: z.custom<Gate>().meta({ type: 'object' }).nullable(),
      shown_first: z.array(z.string()).describe("The labels of the fields in a request's row in the queue."),
      payee: z.array(z.string()).describe('The labels of the fields that say who is paid or written to.'),
    }),
  ),
  files: written.shape.files.nullable().describe("Null for the operator's skills."),
  imported: z.boolean().describe('Whether it came from an OpenAPI document, and so can take a newer one.'),
});

export function viewOf(skill: CatalogSkill): z.infer<typeof skillView> {
  const { id, source, version, description, hosts } = skill;
  const acts = gatesOf(skill).map(({ requires }) => requires);
  return { id, source, version, description, hosts, gate_count: acts.length, acts: [...new Set(acts)] };
}

function skillIn(catalog: Catalog, id: string): CatalogSkill {
  const skill = catalog.skills.find((each) => each.id === id);
  return found(skill, 'skill');
}

function labelsOf(gate: Gate | null, fieldsOf: (gate: Gate) => string[]): string[] {
  if (!gate) return [];
  return fieldsOf(gate)
    .filter((field) => gate.binds.includes(field))
    .map((field) => labelOf(gate, field));
}

async function showSkill(
  sql: Sql,
  workspace: string,
  id: string,
  version?: string,
): Promise<z.infer<typeof skillDetail>> {
  const current = skillIn(await loadCatalog(sql, workspace), id);
  const stored = await readVersion(sql, ownerOf(current, workspace), id, version ?? current.version);
  const { content, ...published } = found(stored, 'version');
  return {
    ...viewOf({ ...content, source: current.source }),
    ...published,
    prose: content.prose,
    operations: content.operations.map((operation) => ({
      ...operation,
      shown_first: labelsOf(operation.gate, decidingFieldsOf),
      payee: labelsOf(operation.gate, payeeFieldsOf),
    })),
    imported: current.source === 'workspace' && (await isImported(sql, workspace, id)),
  };
}

/** Uses the same parser as the operator's files do, and reports the same errors. */
export function parseWritten(files: SkillFiles): Skill {
  try {
    return parseSkill('', files);
  } catch (error) {
    if (!(error instanceof Faults)) throw error;
    const fields = error.faults.map(({ file, line, cause }) => ({
      field: z.core.toDotPath(['files', file]),
      message: `line ${line}: ${cause}`,
    }));
    throw new ApiError('invalid_request', error.message, { faults: error.faults, fields });
  }
}

export async function publishSkill(
  { sql, workspace, actor, audit }: Change,
  skill: Skill,
  files: SkillFiles,
): Promise<void> {
  await storeSkill(sql, workspace, actor, skill, files);
  const moved = await sql.query(
    `insert into workspace_skills as s (workspace, id, version, files) values ($1, $2, $3, $4)
     on conflict (workspace, id) do update set version = excluded.version, files = excluded.files
     where (s.version, s.files::text) is distinct from (excluded.version, excluded.files::text) returning 1`,
    [workspace, skill.id, skill.version, JSON.stringify(files)],
  );
  if (moved.length > 0) await audit('skill.published', skill.id, { version: skill.version });
}

export const skillRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/skills',
      summary: 'List skills',
      ...READ_AGENTS,
      query: strict(paging),
      answer: pageView(skillView),
    },
    async ({ context, caller, query }) =>
      pageOfAll((await loadCatalog(context.database, caller.workspace)).skills.map(viewOf), query),
  ),

  route(
    { at: 'GET /v1/skills/{id}', summary: 'Read a skill', ...READ_AGENTS, answer: skillDetail },
    ({ context, caller, id }) => showSkill(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'GET /v1/skills/{id}/versions',
      summary: "List a skill's versions",
      needs: ['read'],
      query: strict(paging),
      answer: pageView(versionView),
    },
    async ({ context: { database }, caller: { workspace }, id, query: { cursor, limit } }) => {
      const skill = skillIn(await loadCatalog(database, workspace), id);
      const rows = await database.query<z.infer<typeof versionView> & { seq: string }>(
        `select seq, version, published_at, actor as published_by from skill_versions
         where owner = $1 and skill_id = $2 and seq < $3 order by seq desc limit $4`,
        [ownerOf(skill, workspace), id, cursor, limit + 1],
      );
      return pageOf(rows, limit, (version) => version);
    },
  ),

  route(
    {
      at: 'GET /v1/skills/{id}/versions/{version}',
      summary: 'Read one version of a skill',
      needs: ['read'],
      answer: skillDetail,
    },
    ({ context, caller, id, parameters }) => showSkill(context.database, caller.workspace, id, parameters.version),
  ),

  route(
    {
      at: 'POST /v1/skills',
      summary: "Add a skill of the workspace's own",
      needs: ['skills:write'],
      body: written,
      answer: skillDetail,
      status: 201,
    },
    ({ context, caller, body: { files } }) => {
      const skill = parseWritten(files);
      return changeKeepingGates(context, caller, async (changing) => {
        if ((await loadCatalog(changing.sql, changing.workspace)).skills.some(({ id }) => id === skill.id)) {
          throw new ApiError('conflict', `There is already a skill "${skill.id}".`);
        }
        await publishSkill(changing, skill, files);
        return showSkill(changing.sql, changing.workspace, skill.id);
      });
    },
  ),

  route(
    {
      at: 'PUT /v1/skills/{id}',
      summary: 'Publish a new version of a skill',
      needs: ['skills:write'],
      body: strict({ ...written.shape, version: versionRead }),
      answer: skillDetail,
    },
    ({ context, caller, id, body: { files, version } }) =>
      changeKeepingGates(context, caller, async (changing) => {
        const current = requireOwn(skillIn(await loadCatalog(changing.sql, changing.workspace), id));
        requireCurrent('skill', current.version, version);
        const skill = parseWritten(files);
        if (skill.id !== id) throw invalid('files', `SKILL.md names the skill "${skill.id}", not "${id}"`);
        await publishSkill(changing, skill, files);
        return showSkill(changing.sql, changing.workspace, id);
      }),
  ),

  route(
    {
      at: 'DELETE /v1/skills/{id}',
      summary: 'Withdraw a skill that no agent has. Its versions are kept',
      needs: ['skills:write'],
      answer: skillView,
    },
    ({ context, caller, id }) =>
      changeKeepingGates(context, caller, async ({ sql, workspace, audit }) => {
        const catalog = await loadCatalog(sql, workspace);
        const skill = requireOwn(skillIn(catalog, id));
        const holder = catalog.agents.find(({ skills }) => skills.some((each) => each.id === skill.id));
        if (holder)
          throw new ApiError('conflict', `The agent "${holder.id}" has this skill. Take it from the agent first.`);
        await sql.query('delete from workspace_skills where workspace = $1 and id = $2', [workspace, id]);
        await audit('skill.deleted', id, { version: skill.version });
        return viewOf(skill);
      }),
  ),
];
