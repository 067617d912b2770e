/** The routes that read and lower a workspace's ceiling on automatic approval. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { CEILINGS, exceeds } from '../../engine/risk.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { invalid } from '../responses/errors.js';
import { requireCurrent, versionOf, versionRead } from '../responses/version.js';
import { loadCatalog } from '../storage/catalog.js';
import { change } from '../storage/change.js';
import { unconfirmAbove } from '../storage/confirmations.js';

const ceiling = z.enum(CEILINGS, 'must be none, low, medium or high');

export const settingsView = z.object({
  auto_approve_max_risk: ceiling.describe('The ceiling in force: the tighter of the next two.'),
  operator_max_risk: ceiling,
  workspace_max_risk: ceiling.nullable(),
  version: z.string().describe("Changes with the workspace's own ceiling."),
});

async function showSettings(sql: Sql, workspace: string): Promise<z.infer<typeof settingsView>> {
  const catalog = await loadCatalog(sql, workspace);
  return {
    auto_approve_max_risk: catalog.ceiling,
    operator_max_risk: catalog.operatorCeiling,
    workspace_max_risk: catalog.workspaceCeiling,
    version: versionOf([catalog.workspaceCeiling]),
  };
}

export const settingsRoutes: Route[] = [
  route(
    { at: 'GET /v1/settings', summary: "Read the workspace's settings", ...READ_TO_DECIDE, answer: settingsView },
    ({ context, caller }) => showSettings(context.database, caller.workspace),
  ),

  route(
    {
      at: 'PUT /v1/settings',
      summary: "Lower the ceiling for this workspace. Null follows the operator's again",
      needs: DELEGATE,
      body: strict({ auto_approve_max_risk: ceiling.nullable(), version: versionRead }),
      answer: settingsView,
    },
    ({ context, caller, body: { version, ...body } }) =>
      change(context, caller, async (changing) => {
        const { sql, workspace, audit } = changing;
        const wanted = body.auto_approve_max_risk;
        const before = await showSettings(sql, workspace);
        requireCurrent('setting', before.version, version);
        if (wanted !== null && exceeds(wanted, before.operator_max_risk)) {
          const cause = `the operator's configuration sets ${before.operator_max_risk}, and a workspace may only lower that`;
          throw invalid('auto_approve_max_risk', cause);
        }
        await unconfirmAbove(changing, await loadCatalog(sql, workspace), wanted ?? before.operator_max_risk);
        await sql.query('update workspaces set auto_approve_max_risk = $2 where name = $1', [workspace, wanted]);
        await audit('settings.changed', workspace, { before: before.workspace_max_risk, ...body });
        return showSettings(sql, workspace);
      }),
  ),
];
