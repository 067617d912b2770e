/** Loads a workspace's skills, agents, policies, bands and rules, from the operator's settings and its own tables. */
import type { Channel } from '../../config/connections.js';
import type { CredentialSettings } from '../../config/credentials.js';
import { accessResolver, type Source } from '../../config/agent-access.js';
import type { AgentSettings, WorkspaceSettings } from '../../config/schema.js';
import { one, type Sql } from '../../db/database.js';
import type { Skill } from '../../engine/gate.js';
import type { Agent } from '../../engine/manifest/agent.js';
import type { BandSetting } from '../../engine/policies/bands.js';
import type { Delegation } from '../../engine/policies/delegation.js';
import { type Ceiling, tighter } from '../../engine/risk.js';
import { ApiError } from '../responses/errors.js';
import { loadPolicies } from './policies.js';
import { loadBundle } from './rule-bundles.js';

/** What control needs of the operator's files, as it is stored in `deployment.operator`. */
export interface OperatorSettings {
  auto_approve_max_risk: Ceiling;
  approve_new_hosts: boolean;
  roll_after_ms: number;
  open_approvals_per_agent: number;
  /** Each skill's current version. */
  skills: Record<string, string>;
  credentials?: CredentialSettings;
  sso_issuer?: string | undefined;
  /** For notifications, this stores only the channel names, because a channel's address may contain a token. */
  workspaces: Record<string, Omit<WorkspaceSettings, 'notifications'> & { notifications?: Channel[] }>;
}

/**
 * The part of the operator's settings that one workspace reads. A reload that leaves it the same cannot change that
 * workspace's manifests, except through a new rule bundle.
 */
export type OperatorSettingsForWorkspace = Omit<OperatorSettings, 'workspaces'> & {
  workspace: OperatorSettings['workspaces'][string] | null;
};

export type CatalogSkill = Skill & { source: Source };
export type CatalogAgent = Agent & { source: Source; settings: AgentSettings; version: number | null };

/** Everything that a workspace's manifests are resolved from. */
export interface Catalog extends Delegation {
  skills: CatalogSkill[];
  agents: CatalogAgent[];
  /** The operator's ceiling, and below it the workspace's own. `ceiling` is the lower of the two. */
  operatorCeiling: Ceiling;
  workspaceCeiling: Ceiling | null;
}

/** Throws if the operator's files declare this item, since such items are read-only in the API. */
export function requireOwn<T extends { id: string; source: Source }>(declared: T): T {
  if (declared.source === 'workspace') return declared;
  throw new ApiError('forbidden', `"${declared.id}" comes from the operator's files, and can be changed only there.`);
}

export async function loadCatalog(sql: Sql, workspace: string): Promise<Catalog> {
  const { operator, workspaceCeiling } = await one(
    sql.query<{ operator: OperatorSettingsForWorkspace; workspaceCeiling: Ceiling | null }>(
      `select d.operator - 'workspaces' || jsonb_build_object('workspace', d.operator->'workspaces'->w.name) as operator,
         w.auto_approve_max_risk as "workspaceCeiling"
       from deployment d, workspaces w where w.name = $1`,
      [workspace],
    ),
  );
  const declared = operator.workspace;
  const operatorCeiling = tighter(operator.auto_approve_max_risk, declared?.auto_approve_max_risk ?? null);

  const skills = await loadSkills(sql, workspace, operator);
  const own = await sql.query<{ id: string; settings: AgentSettings; version: number }>(
    `select id, settings, (select max(version) from agent_versions where (workspace, agent_id) = ($1, a.id)) as version
     from workspace_agents a where workspace = $1 order by id`,
    [workspace],
  );
  const accessOf = accessResolver(operator.credentials ?? {}, skills);
  const agents = firstOfEachName([
    ...Object.entries(declared?.agents ?? {}).map(([id, settings]) => ({
      id,
      settings,
      version: null,
      source: 'operator' as const,
    })),
    ...(declared ? own : []).map((agent) => ({ ...agent, source: 'workspace' as const })),
  ]).map((agent) => ({
    ...agent,
    ...accessOf(agent),
    tunnel_hosts: agent.settings.tunnel_hosts,
    wait_for_approval: agent.settings.wait_for_approval ?? 0,
    approve_new_hosts: agent.settings.approve_new_hosts ?? declared?.approve_new_hosts ?? operator.approve_new_hosts,
  }));

  return {
    workspace,
    skills,
    agents,
    operatorCeiling,
    workspaceCeiling,
    ceiling: tighter(operatorCeiling, workspaceCeiling),
    rules: await loadBundle(sql, workspace),
    policies: await loadPolicies(sql, workspace),
    bands: await sql.query<BandSetting>(
      'select id, currency, skill_id, requires, matches, bands, units, lapsed from band_settings where workspace = $1 order by seq desc',
      [workspace],
    ),
  };
}

/**
 * Keeps the first item with each id, and sorts by id. Callers list the operator's items first, so that if the
 * operator's files start to use a name that the workspace already has, the workspace's item is hidden.
 */
function firstOfEachName<T extends { id: string }>(all: T[]): T[] {
  return [...new Map(all.toReversed().map((each) => [each.id, each])).values()].toSorted((a, b) =>
    a.id < b.id ? -1 : 1,
  );
}

async function loadSkills(
  sql: Sql,
  workspace: string,
  operator: OperatorSettingsForWorkspace,
): Promise<CatalogSkill[]> {
  const rows = await sql.query<{ owner: string; content: Skill }>(
    `select v.owner, v.content from skill_versions v join (
       select '' as owner, key as skill_id, value as version from jsonb_each_text($2)
       union all select workspace, id, version from workspace_skills where workspace = $1
     ) as current using (owner, skill_id, version)
     order by v.owner`,
    [workspace, JSON.stringify(operator.skills)],
  );
  return firstOfEachName(
    rows.map(({ owner, content }) => ({ ...content, source: owner === '' ? 'operator' : 'workspace' })),
  );
}
