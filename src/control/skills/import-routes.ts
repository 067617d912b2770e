/**
 * Defines the routes of the OpenAPI import wizard, which store nothing after a preview: confirming sends the document
 * again.
 */
import { z } from 'zod';
import { UNIT_KINDS } from '../../config/openapi/amounts.js';
import type { Approval } from '../../config/openapi/suggest.js';
import { name, strict } from '../../config/value-schemas.js';
import { declarationSchema } from '../../config/skills/declaration.js';
import type { Sql } from '../../db/database.js';
import { unlistedOf } from '../../engine/gate.js';
import { currencyCode, isIsoCurrency } from '../../engine/money.js';
import { parse, route, type Route } from '../http/route.js';
import { ApiError, invalid } from '../responses/errors.js';
import { loadCatalog, requireOwn } from '../storage/catalog.js';
import { changeKeepingGates } from '../storage/guarded-gates.js';
import { opinionOffer, opinionOfferView, opinionRoute } from './import-opinions.js';
import { importInThread } from './import-thread.js';
import { isImported, readEarlier, storeRecord } from './imports.js';
import { publishSkill, skillView, viewOf } from './routes.js';

const MAX_MIB = 32;
/** Allow double the size, because each quote and line break takes two bytes in a JSON string. */
const bodyLimit = 2 * MAX_MIB * 2 ** 20;

const source = {
  document: z
    .string()
    .max(MAX_MIB * 2 ** 20, `may have at most ${MAX_MIB} MiB`)
    .describe('The text of an OpenAPI 3.0, 3.1, 3.2 or Swagger 2.0 document, as JSON or YAML.'),
  name: name.describe("The skill's name. If an import made a skill of this name, the document is brought into it."),
  server: z.string().max(500).optional().describe("Where the API is, in place of the document's servers."),
  currency: currencyCode.pipe(z.string().refine(isIsoCurrency, 'must be an ISO 4217 code, such as GBP')).optional(),
  units: z
    .enum(UNIT_KINDS, 'must be minor or whole')
    .optional()
    .describe('What an integer amount counts, where the document does not say.'),
};

const block = z.record(z.string(), z.unknown()).describe('An approval block, as in a skill file.');
const texts = z.array(z.string());

export const importPreview = z.object({
  replaces: z.string().nullable().describe("The skill's current version, or null for a new skill."),
  description: z.string(),
  hosts: texts,
  unlisted: z.enum(['allow', 'ask', 'refuse']),
  notes: texts,
  changes: z.array(
    z.object({
      kind: z.enum(['added', 'changed', 'gone']),
      file: z.string(),
      operation: z.string().nullable(),
      details: texts,
    }),
  ),
  operations: z.array(
    z.object({
      file: z.string(),
      summary: z.string(),
      description: z.string().describe('Its summary and the start of its description, on one line.'),
      notes: texts,
      treatment: z.enum(['gate', 'pass', 'unlisted']),
      approval: z.custom<Approval>().meta({ type: 'object' }).describe('Its gate, or the one suggested for it.'),
      fields: texts,
    }),
  ),
  second_opinion: opinionOfferView.nullable().describe('The model that can be asked, or null if none is configured.'),
});

/** Returns the version that an import under this name would replace, or null if the skill is new. */
async function currentVersion(sql: Sql, workspace: string, id: string): Promise<string | null> {
  const skill = (await loadCatalog(sql, workspace)).skills.find((each) => each.id === id);
  if (!skill) return null;
  if (await isImported(sql, workspace, requireOwn(skill).id)) return skill.version;
  throw invalid('name', `There is already a skill "${id}", which no import made. Choose another name.`);
}

function requireUnchanged(version: string | null, previewed: string | null): void {
  if (version === previewed) return;
  throw new ApiError('conflict', 'The skill has changed since the preview. Nothing was published: preview it again.');
}

export const importRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/skill-imports/preview',
      summary: 'Suggest a skill from an OpenAPI document, storing nothing',
      needs: ['skills:write'],
      body: strict(source),
      bodyLimit,
      answer: importPreview,
    },
    async ({ context: { database, draftingModel }, caller: { workspace }, body }) => {
      const isNew = (await currentVersion(database, workspace, body.name)) === null;
      const earlier = isNew ? undefined : await readEarlier(database, workspace, body.name);
      const { skill, notes, changes, operations } = await importInThread({ ...body, earlier });
      const { description, hosts } = skill;
      const unlisted = unlistedOf(skill);
      const replaces = earlier?.skill.version ?? null;
      const second_opinion = draftingModel ? opinionOffer(draftingModel) : null;
      return { replaces, description, hosts, unlisted, notes, changes, operations, second_opinion };
    },
  ),

  opinionRoute,

  route(
    {
      at: 'POST /v1/skill-imports/check-gate',
      summary: 'Check one edited gate, storing nothing',
      needs: ['skills:write'],
      body: strict({ approval: block }),
      answer: z.object({}),
    },
    async ({ body: { approval } }) => {
      parse(declarationSchema([]), approval);
      return {};
    },
  ),

  route(
    {
      at: 'POST /v1/skill-imports',
      summary: "Publish what a preview suggested, with a person's edits",
      needs: ['skills:write'],
      body: strict({
        ...source,
        replaces: importPreview.shape.replaces,
        edits: z
          .record(z.string(), block.nullable())
          .default({})
          .describe('By file: its gate, or null to let it pass.'),
      }),
      bodyLimit,
      answer: skillView,
      status: 201,
    },
    async ({ context, caller, body: { replaces, ...job } }) => {
      requireUnchanged(await currentVersion(context.database, caller.workspace, job.name), replaces);
      const earlier = await readEarlier(context.database, caller.workspace, job.name);
      requireUnchanged(earlier?.skill.version ?? null, replaces);
      const { skill, files, record } = await importInThread({ ...job, earlier });
      return changeKeepingGates(context, caller, async (changing) => {
        const { sql, workspace } = changing;
        requireUnchanged(await currentVersion(sql, workspace, skill.id), earlier?.skill.version ?? null);
        await publishSkill(changing, skill, files);
        await storeRecord(sql, workspace, skill.id, record);
        return viewOf({ ...skill, source: 'workspace' });
      });
    },
  ),
];
