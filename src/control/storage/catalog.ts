/** Loads a workspace's skills, agents, policies, bands and rules, from the operator's settings and its own tables. */
import { LRUCache } from 'lru-cache';
import type { Channel } from '../../config/connections.js';
import type { CredentialSettings } from '../../config/credentials.js';
import { accessResolver, type Source } from '../../config/agent-access.js';
import type { AgentSettings, WorkspaceSettings } from '../../config/schema.js';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import type { Skill } from '../../engine/gate.js';
import type { Agent } from '../../engine/manifest/agent.js';
import type { BandSetting } from '../../engine/policies/bands.js';
import type { Delegation } from '../../engine/policies/delegation.js';
import { type Ceiling, tighter } from '../../engine/risk.js';
import { ApiError } from '../responses/errors.js';
import { withUnconfirmed } from './confirmations.js';
import { loadPolicies } from './policies.js';
import { type ApprovalRoutes, routesFrom, type StoredRoutes } from './routing.js';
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
  workspaces: Record<
    string,
    Omit<WorkspaceSettings, 'notifications'> & { notifications?: Channel[]; slack_high_risk?: true }
  >;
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
  routes: ApprovalRoutes;
}

/** Throws if the operator's files declare this item, since such items are read-only in the API. */
export function requireOwn<T extends { id: string; source: Source }>(declared: T): T {
  if (declared.source === 'workspace') return declared;
  throw new ApiError('forbidden', `"${declared.id}" comes from the operator's files, and can be changed only there.`);
}

/** The rows that a workspace's skills and agents come from. */
interface Declarations {
  operator: OperatorSettingsForWorkspace;
  /** The operator's come first. Their `owner` is empty. */
  skills: { owner: string; content: Skill }[];
  agents: { id: string; settings: AgentSettings; version: number }[];
}

type Declared = Pick<Catalog, 'skills' | 'agents' | 'operatorCeiling'>;

const DECLARATIONS = `
  select w.auto_approve_max_risk as "workspaceCeiling", w.approval_routes as stored, json_build_object(
    'operator', d.operator - 'workspaces' || jsonb_build_object('workspace', d.operator->'workspaces'->w.name),
    'skills', array(
      select json_build_object('owner', v.owner, 'content', v.content) from skill_versions v join (
        select '' as owner, key as skill_id, value as version from jsonb_each_text(d.operator->'skills')
        union all select workspace, id, version from workspace_skills where workspace = w.name
      ) as current using (owner, skill_id, version)
      order by v.owner, v.skill_id),
    'agents', array(
      select json_build_object('id', id, 'settings', settings, 'version',
        (select max(version) from agent_versions where (workspace, agent_id) = (w.name, a.id)))
      from workspace_agents a where workspace = w.name order by id)
  )::text as text
  from deployment d, workspaces w where w.name = $1`;

/** Keyed by the hash of the text that each was built from, so it never needs invalidating. Sized by that text. */
const declaredByHash = new LRUCache<string, Declared>({ max: 200, maxSize: 16 * 2 ** 20 });

/** Catalogs share their skills and agents, so a caller must not change them. */
export async function loadCatalog(sql: Sql, workspace: string): Promise<Catalog> {
  const { text, workspaceCeiling, stored } = await one(
    sql.query<{ text: string; workspaceCeiling: Ceiling | null; stored: StoredRoutes }>(DECLARATIONS, [workspace]),
  );
  const hash = digest(text);
  const declared = declaredByHash.get(hash) ?? buildDeclared(JSON.parse(text) as Declarations);
  declaredByHash.set(hash, declared, { size: text.length });

  const catalog = {
    workspace,
    ...declared,
    workspaceCeiling,
    routes: routesFrom(stored),
    ceiling: tighter(declared.operatorCeiling, workspaceCeiling),
    rules: await loadBundle(sql, workspace),
    policies: await loadPolicies(sql, workspace),
    bands: await sql.query<BandSetting>(
      'select id, currency, skill_id, requires, matches, bands, units, lapsed from band_settings where workspace = $1 order by seq desc',
      [workspace],
    ),
  };
  return { ...catalog, policies: await withUnconfirmed(sql, catalog) };
}

/** Where the operator's credentials go, which `accessResolver` needs. It holds no secret. */
export async function loadCredentialSettings(sql: Sql): Promise<CredentialSettings> {
  const { credentials } = await one(
    sql.query<{ credentials: CredentialSettings | null }>(
      `select operator->'credentials' as credentials from deployment`,
    ),
  );
  return credentials ?? {};
}

function buildDeclared({ operator, ...rows }: Declarations): Declared {
  const { workspace } = operator;
  const skills = firstOfEachName<CatalogSkill>(
    rows.skills.map(({ owner, content }) => ({ ...content, source: owner === '' ? 'operator' : 'workspace' })),
  );
  const accessOf = accessResolver(operator.credentials ?? {}, skills);
  const agents = firstOfEachName([
    ...Object.entries(workspace?.agents ?? {}).map(([id, settings]) => ({
      id,
      settings,
      version: null,
      source: 'operator' as const,
    })),
    ...(workspace ? rows.agents : []).map((agent) => ({ ...agent, source: 'workspace' as const })),
  ]).map((agent) => ({
    ...agent,
    ...accessOf(agent),
    tunnel_hosts: agent.settings.tunnel_hosts,
    tcp_hosts: agent.settings.tcp_hosts,
    wait_for_approval: agent.settings.wait_for_approval ?? 0,
    approve_new_hosts: agent.settings.approve_new_hosts ?? workspace?.approve_new_hosts ?? operator.approve_new_hosts,
  }));
  const operatorCeiling = tighter(operator.auto_approve_max_risk, workspace?.auto_approve_max_risk ?? null);
  return { skills, agents, operatorCeiling };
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
