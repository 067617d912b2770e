/** Defines the routes that publish and read bundles of spend rules. */
import { z } from 'zod';
import { bundleShape, checkBundle } from '../../config/rule-bundle.js';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import type { Bundle } from '../../engine/rules/bundle.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { ApiError, found } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import { type Actor, actorView } from '../responses/views.js';
import { change } from '../storage/change.js';
import { activate, bundleFile, loadBundle } from '../storage/rule-bundles.js';

export const ruleView = z.looseObject({ id: z.string(), kind: z.string(), name: z.string(), enabled: z.boolean() });

export const bundleView = z.object({
  version: z.string(),
  active: z.boolean(),
  usd_per_unit: z.record(z.string(), z.string()),
  rules: z.array(ruleView),
  published_at: z.date(),
  published_by: actorView,
});

export const ruleSettingsView = z.object({
  active_version: z.string().nullable(),
  from_file: z.boolean().describe("Whether the operator's rule_bundle file sets the bundle, so that the API cannot."),
  drafts: z.boolean().describe('Whether a model is configured for drafts in plain language.'),
});

const replacedVersion = versionRead
  .nullable()
  .describe(
    'The version that was active when you began, or null for none. If another is active now, the answer is 409.',
  );

interface BundleRow {
  content: Bundle;
  active: boolean;
  published_at: Date;
  published_by: Actor;
}

const BUNDLES = `
  select b.seq, b.content, b.version = w.rules_version as active, b.published_at, b.actor as published_by
  from rule_bundles b join workspaces w on w.name = b.workspace where b.workspace = $1`;

function viewOf({ content, active, published_at, published_by }: BundleRow): z.infer<typeof bundleView> {
  return { ...content, active, published_at, published_by };
}

async function showBundle(sql: Sql, workspace: string, version: string): Promise<z.infer<typeof bundleView>> {
  const [row] = await sql.query<BundleRow>(`${BUNDLES} and b.version = $2`, [workspace, version]);
  return viewOf(found(row, 'rule bundle'));
}

export const bundleRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/rule-bundles',
      summary: 'Publish a bundle of spend rules, whole. It becomes the active one, and never changes',
      needs: DELEGATE,
      body: strict({ ...bundleShape, replaces: replacedVersion }).transform(checkBundle),
      answer: bundleView,
      status: 201,
    },
    ({ context, caller, body: { replaces, ...body } }) =>
      change(context, caller, async (changing) => {
        const { sql, workspace } = changing;
        if (await bundleFile(sql, workspace)) {
          const what = "This workspace's rules come from the operator's rule_bundle file";
          throw new ApiError('conflict', `${what}, and can be changed only there.`);
        }
        requireCurrent('set of spend rules', (await loadBundle(sql, workspace))?.version ?? null, replaces);
        if (await loadBundle(sql, workspace, body.version)) {
          const message = `Version "${body.version}" is already published, and never changes. Give a new version.`;
          throw new ApiError('conflict', message, { fields: [{ field: 'version', message }] });
        }
        await activate(changing, body);
        return showBundle(sql, workspace, body.version);
      }),
  ),

  route(
    {
      at: 'GET /v1/rule-bundles',
      summary: 'List rule bundles',
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: pageView(bundleView),
    },
    async ({ context, caller, query: { cursor, limit } }) => {
      const rows = await context.database.query<BundleRow & { seq: string }>(
        `${BUNDLES} and b.seq < $2 order by b.seq desc limit $3`,
        [caller.workspace, cursor, limit + 1],
      );
      return pageOf(rows, limit, viewOf);
    },
  ),

  route(
    {
      at: 'GET /v1/rule-bundles/{id}',
      summary: 'Read a rule bundle, by its version',
      ...READ_TO_DECIDE,
      answer: bundleView,
    },
    ({ context, caller, id }) => showBundle(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'GET /v1/rule-settings',
      summary: 'Which bundle is active, and how another can be written',
      ...READ_TO_DECIDE,
      answer: ruleSettingsView,
    },
    async ({ context: { database, draftingModel }, caller: { workspace } }) => {
      const { rules_version } = await one(
        database.query<{ rules_version: string | null }>('select rules_version from workspaces where name = $1', [
          workspace,
        ]),
      );
      const from_file = (await bundleFile(database, workspace)) !== null;
      return { active_version: rules_version, from_file, drafts: draftingModel !== undefined };
    },
  ),
];
