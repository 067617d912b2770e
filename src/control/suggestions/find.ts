/** Finds a workspace's suggestions. They are not stored: each is worked out again when what it rests on has changed. */
import { LRUCache } from 'lru-cache';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { agentsNamedBy, covers, isAutomatable } from '../../engine/policies/policy.js';
import { ruleKeysOf } from '../../engine/rules/evaluate.js';
import { type Act, subjectOf, suggestForAct, type Suggestion } from '../../engine/suggestions/for-act.js';
import { LEAST_APPROVED } from '../../engine/suggestions/suggest.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import { loadHistory } from './history.js';
import { isLong, suggestInThread } from './thread.js';

/** Approved requests count for this many days, and a dismissal lasts as long. */
export const DAYS = 30;

/** The most acts that one hurried call works out. */
const MOST_IN_A_HURRY = 10;

interface Period {
  now: Date;
  today: Date;
  from: Date;
  disputes: number;
  dismissed: string[];
}

const PERIOD = `
  select now, today, today - interval '${24 * DAYS} hours' as from, (select count(*)::int from disputes) as disputes,
    array(select subject from dismissed_suggestions where workspace = $1 and at > now - interval '${24 * DAYS} hours') as dismissed
  from clock() as now, date_trunc('day', now, 'UTC') as today`;

interface Answered {
  agent_id: string;
  requires: string;
  answers: number;
  last_at: Date;
}

const ANSWERED = `
  select agent_id, requires, count(*)::int as answers, max(answered_at) as last_at from approvals
  where workspace = $1 and answered_at > $2 group by 1, 2
  having count(*) filter (where status = 'approved') >= ${LEAST_APPROVED} order by 1, 2`;

interface Known {
  /** A hash of everything that the suggestions rest on. */
  inputs: string;
  /** While `working` is set, these are the ones from before. */
  suggestions: Suggestion[];
  working?: Promise<void> | undefined;
}

/** By workspace, agent and act. */
const known = new LRUCache<string, Known>({ max: 20_000 });

function workOut(key: string, inputs: string, act: Act): Known {
  const entry: Known = { inputs, suggestions: isLong(act) ? (known.get(key)?.suggestions ?? []) : suggestForAct(act) };
  known.set(key, entry);
  if (!isLong(act)) return entry;
  entry.working = suggestInThread(act).then((suggestions) => {
    Object.assign(entry, { suggestions, working: undefined });
  });
  // A caller that waits gets the error. The next one tries again.
  entry.working.catch(() => known.delete(key));
  return entry;
}

/**
 * The suggestions that nobody has dismissed, those that would spare people the most first. In a hurry, it gives the last
 * known ones for any act that would take long, and a later call catches up.
 */
export async function findSuggestions(sql: Sql, catalog: Catalog, { inHurry = false } = {}): Promise<Suggestion[]> {
  const { workspace, ceiling } = catalog;
  if (ceiling === 'none') return [];
  const { now, today, from, disputes, dismissed } = await one(sql.query<Period>(PERIOD, [workspace]));

  const ruleKeys = ruleKeysOf(catalog.rules);
  const found: Suggestion[] = [];
  let workedOut = 0;
  for (const { agent_id, requires, answers, last_at } of await sql.query<Answered>(ANSWERED, [workspace, from])) {
    const gates = reachedGates(catalog, agent_id).filter(({ gate }) => gate.requires === requires);
    if (!gates.some(({ gate }) => isAutomatable(gate))) continue;
    const policies = catalog.policies.filter((policy) => [null, agent_id].some((id) => agentsNamedBy(policy).has(id)));
    const policyIds = policies.filter(({ terms }) => gates.some((each) => covers(terms, each))).map(({ id }) => id);
    // The period ends at a time that every replica agrees on, so that they all give a suggestion the same id.
    const wanted = { workspace, agent_id, requires, policyIds, ruleKeys, from, to: last_at > today ? last_at : today };

    const states = policies.map(({ id, version, lapsed, terms }) => [
      id,
      version,
      lapsed,
      new Date(terms.expires_at ?? 0) > now,
    ]);
    const inputs = digest(JSON.stringify([wanted, gates, answers, disputes, ceiling, states]));
    const key = JSON.stringify([workspace, agent_id, requires]);
    let entry = known.get(key);
    if (entry?.inputs !== inputs && (!inHurry || (!entry?.working && workedOut++ < MOST_IN_A_HURRY)))
      entry = workOut(key, inputs, { agent_id, gates, policies, ceiling, now, ...(await loadHistory(sql, wanted)) });
    if (!inHurry) await entry?.working;
    found.push(...(entry?.suggestions ?? []));
  }
  return found.filter(({ id }) => !dismissed.includes(subjectOf(id))).toSorted((a, b) => b.spared - a.spared);
}
