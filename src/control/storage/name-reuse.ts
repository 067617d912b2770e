/**
 * Ends the permissions of an agent or a skill when its name is removed or reused.
 *
 * Keys, grants, policies and bands refer to an agent or a skill by name. A new agent or skill with the same name must
 * not inherit what a person gave to the old one. Those rows are marked as ended, and not deleted. Only an agent's
 * activity is deleted, since it is no part of the record.
 */
import { gatesOf, type Skill } from '../../engine/gate.js';
import { revokeAgentKeys } from './agent-keys.js';
import { endApprovals } from './approval-expiry.js';
import type { Change } from './audited.js';
import type { Catalog } from './catalog.js';
import { unconfirmGates } from './confirmations.js';
import { lapse } from './policy-lapses.js';

interface Name {
  kind: 'agent' | 'skill';
  id: string;
}

/** Returns true if the caller must load the catalog again. */
export async function endOnNameChange(changing: Change, catalog: Catalog): Promise<boolean> {
  const { sql, workspace, audit } = changing;
  const changed = await changedNames(changing, catalog);
  const idsOf = (wanted: Name['kind']): string[] => changed.filter(({ kind }) => kind === wanted).map(({ id }) => id);
  const [agents, skills] = [idsOf('agent'), idsOf('skill')];

  const present = new Set(catalog.agents.map(({ id }) => id));
  // An exclusion never lapses, because other policies could then approve more.
  const orphans = catalog.policies.filter(
    ({ terms: { effect, agent_id }, lapsed }) =>
      effect === 'include' && agent_id !== null && (agents.includes(agent_id) || (!lapsed && !present.has(agent_id))),
  );
  for (const { id, version, terms } of orphans)
    await lapse(changing, id, 'agent', { version, agent_id: terms.agent_id });
  if (changed.length === 0) return orphans.length > 0;

  for (const id of agents) await revokeAgentKeys(changing, id, null);
  await sql.query(
    'update turns set ended_at = clock() where workspace = $1 and agent_id = any ($2) and ended_at is null',
    [workspace, agents],
  );
  await sql.query('delete from activity where workspace = $1 and agent_id = any ($2)', [workspace, agents]);
  // The ledger locks policies before approvals.
  await unacceptGates(changing, skills);
  await lapseBands(changing, skills);
  const ended = await endApprovals(sql, 'workspace = $1 and (agent_id = any ($2) or skill_id = any ($3))', [
    workspace,
    agents,
    skills,
  ]);
  for (const { id, could_be_used } of ended) if (could_be_used) await audit('grant.ended', id, { agents, skills });
  return true;
}

/**
 * Stores the catalog's names, and returns those that were removed, added, or moved between the operator's files and the
 * API. An added name counts because a request may have raised an approval just as the previous agent or skill with that
 * name was removed.
 */
function changedNames({ sql, workspace }: Change, { agents, skills }: Catalog): Promise<Name[]> {
  const names = [
    ...agents.map(({ id, source }) => ({ kind: 'agent', id, source })),
    ...skills.map(({ id, source }) => ({ kind: 'skill', id, source })),
  ];
  return sql.query<Name>(
    `with today as (select kind, id, source from jsonb_populate_recordset(null::current_names, $2)),
       went as (
         delete from current_names where workspace = $1 and (kind, id) not in (select kind, id from today)
         returning kind, id),
       came as (
         insert into current_names (workspace, kind, id, source)
         select $1, * from (table today except select kind, id, source from current_names where workspace = $1) as news
         on conflict (workspace, kind, id) do update set source = excluded.source, since = excluded.since
         returning kind, id)
     select * from went union all select * from came order by id`,
    [workspace, JSON.stringify(names)],
  );
}

/**
 * Removes these skills' gates from every policy's accepted gates. A later skill could declare identical gates, and a
 * person must then accept them like any new gate.
 */
async function unacceptGates(changing: Change, skillIds: string[]): Promise<void> {
  const { sql, workspace, audit } = changing;
  const versions = await sql.query<{ content: Skill }>(
    `select content from skill_versions where owner in ('', $1) and skill_id = any ($2)`,
    [workspace, skillIds],
  );
  const keys = versions.flatMap(({ content }) => gatesOf(content)).map(({ key }) => key);
  const policies = await sql.query<{ id: string }>(
    `update policies set accepted_gate_keys = array(select unnest(accepted_gate_keys) except select unnest($2::text[]))
     where id in (
       select id from policies where workspace = $1 and revoked_at is null and accepted_gate_keys && $2
       order by id for no key update)
     returning id`,
    [workspace, keys],
  );
  await unconfirmGates(changing, null, keys);
  for (const { id } of policies) await audit('policy.gates_removed', id, { skills: skillIds });
}

async function lapseBands({ sql, workspace, audit }: Change, skillIds: string[]): Promise<void> {
  const settings = await sql.query<{ id: string; skill_id: string }>(
    `update band_settings set lapsed = true where workspace = $1 and skill_id = any ($2) and not lapsed
     returning id, skill_id`,
    [workspace, skillIds],
  );
  for (const { id, skill_id } of settings) await audit('bands.lapsed', id, { skill_id });
}
