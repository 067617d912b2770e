/** Finds a workspace's suggestions. They are not stored: each is worked out again when what it rests on has changed. */
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import type { Gate } from '../../engine/gate.js';
import { agentsNamedBy, type BandedGate, covers, isAutomatable } from '../../engine/policies/policy.js';
import { LEAST_APPROVED, suggest, type Suggested } from '../../engine/suggestions/suggest.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import { loadExamples, type Wanted } from './history.js';

/** Approved requests count for this many days, and a dismissal lasts as long. */
export const DAYS = 30;

export interface Suggestion extends Suggested {
  /** It changes whenever the terms do, so that nobody accepts terms which they have not seen. */
  id: string;
  /** The start of `id`, which stays the same for one agent and operation. */
  subject: string;
  gate: Gate;
}

const hexOf = (data: unknown): string => hash('sha256', JSON.stringify(data)).slice(0, 16);

export const subjectOf = (id: string): string => id.slice(0, 'sug_'.length + 16);

interface Act {
  agent_id: string;
  requires: string;
  answers: number;
  last_at: Date;
}

interface Answered {
  now: Date;
  today: Date;
  from: Date;
  disputes: number;
  dismissed: string[];
}

const ANSWERED = `
  select now, today, today - interval '${24 * DAYS} hours' as from, (select count(*)::int from disputes) as disputes,
    array(select subject from dismissed_suggestions where workspace = $1 and at > now - interval '${24 * DAYS} hours') as dismissed
  from clock() as now, date_trunc('day', now, 'UTC') as today`;

const ACTS = `
  select agent_id, requires, count(*)::int as answers, max(answered_at) as last_at from approvals
  where workspace = $1 and answered_at > $2 group by 1, 2
  having count(*) filter (where status = 'approved') >= ${LEAST_APPROVED} order by 1, 2`;

/** By workspace, agent and act. `inputs` is a hash of everything that the suggestions were worked out from. */
const known = new LRUCache<string, { inputs: string; suggestions: Suggestion[] }>({ max: 20_000 });

/**
 * The suggestions that nobody has dismissed, those that would spare people the most first. A caller that must be quick
 * gives `mostWorkedOut`, a number of acts. Past that it gets the last known suggestions, and a later call catches up.
 */
export async function findSuggestions(sql: Sql, catalog: Catalog, mostWorkedOut = Infinity): Promise<Suggestion[]> {
  const { workspace, ceiling } = catalog;
  if (ceiling === 'none') return [];
  const { now, today, from, disputes, dismissed } = await one(sql.query<Answered>(ANSWERED, [workspace]));

  const found: Suggestion[] = [];
  let workedOut = 0;
  for (const { agent_id, requires, answers, last_at } of await sql.query<Act>(ACTS, [workspace, from])) {
    const gates = reachedGates(catalog, agent_id).filter(
      ({ gate }) => gate.requires === requires && isAutomatable(gate),
    );
    if (gates.length === 0) continue;
    const policies = catalog.policies.filter((policy) => [null, agent_id].some((id) => agentsNamedBy(policy).has(id)));
    const policyIds = policies.filter(({ terms }) => gates.some((each) => covers(terms, each))).map(({ id }) => id);
    // The period ends at a time that every replica agrees on, so that they all give a suggestion the same id.
    const wanted = { workspace, agent_id, requires, gates, policyIds, from, to: last_at > today ? last_at : today };

    const states = policies.map(({ id, version, lapsed, terms }) => [
      id,
      version,
      lapsed,
      new Date(terms.expires_at ?? 0) > now,
    ]);
    const inputs = digest(JSON.stringify([wanted, answers, disputes, ceiling, states]));
    const key = JSON.stringify([workspace, agent_id, requires]);
    if (known.get(key)?.inputs !== inputs && workedOut++ < mostWorkedOut)
      known.set(key, { inputs, suggestions: await workOut(sql, { ...catalog, policies }, wanted, now) });
    found.push(...(known.get(key)?.suggestions ?? []));
  }
  return found.filter(({ subject }) => !dismissed.includes(subject)).toSorted((a, b) => b.spared - a.spared);
}

function groupsOf(gates: BandedGate[], keyOf: (gate: Gate) => unknown): [string, BandedGate[]][] {
  const keys = gates.map(({ gate }) => JSON.stringify(keyOf(gate)));
  return [...new Set(keys)].map((key) => [key, gates.filter((_each, index) => keys[index] === key)]);
}

async function workOut(sql: Sql, catalog: Catalog, wanted: Wanted, now: Date): Promise<Suggestion[]> {
  const { agent_id, requires } = wanted;
  const all = await loadExamples(sql, wanted);
  return groupsOf(wanted.gates, ({ skill_id, matches }) => [skill_id, matches]).flatMap(([name, operation]) => {
    const examples = all.filter(({ gate }) => operation.some((each) => each.gate === gate));
    return groupsOf(operation, ({ binds, amount }) => [binds.toSorted(), amount]).flatMap(([fields, gates]) => {
      const suggested = suggest({ agent_id, gates, operation, examples }, catalog, now);
      if (!suggested) return [];
      const subject = `sug_${hexOf([agent_id, requires, name, fields])}`;
      const id = subject + hexOf([suggested.terms, suggested.current, operation.map(({ gate }) => gate.key)]);
      return { ...suggested, id, subject, gate: gates[0]!.gate };
    });
  });
}
