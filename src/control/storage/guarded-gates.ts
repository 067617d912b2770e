/**
 * Keeps one person from editing away a gate that needs several.
 *
 * A workspace's own skills set their gates' risks and bands, and its own agents choose their skills. Without this check,
 * either would be a way round a route. The operator's gates need none, since they follow the host.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Database } from '../../db/database.js';
import { type Gate, gatesOf, operationOf } from '../../engine/gate.js';
import { isAnyHost, overlaps, splitPattern } from '../../engine/network/hosts.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import { rangesOf, type Risk, riskOf } from '../../engine/risk.js';
import { ApiError } from '../responses/errors.js';
import type { Change, Changer } from './audited.js';
import { type Catalog, type CatalogSkill, loadCatalog } from './catalog.js';
import { change } from './change.js';
import { peopleNeeded } from './routing.js';

/** An amount from each of the gate's ranges, and one that cannot be read. */
function amountsAt({ bands }: Catalog, gate: Gate): (bigint | undefined)[] {
  const ranges = gate.amount ? rangesOf(gate, effectiveBands(gate, bands).bands) : [];
  return [undefined, ...ranges.map(({ from }) => BigInt(from))];
}

function riskAt({ bands }: Catalog, gate: Gate, amount: bigint | undefined): Risk {
  return riskOf(gate, effectiveBands(gate, bands).bands, amount);
}

function isGuarded(catalog: Catalog, gate: Gate): boolean {
  return amountsAt(catalog, gate).some((amount) => peopleNeeded(catalog.routes[riskAt(catalog, gate, amount)]) > 1);
}

/** Whether `next` stops the same requests as `gate`, and asks at least as many people about each. */
function keeps(before: Catalog, gate: Gate, after: Catalog, next: Gate): boolean {
  const identity = ({ matches, when, body, amount }: Gate): unknown => [matches, when, body, amount];
  if (!isDeepStrictEqual(identity(gate), identity(next))) return false;
  const needed = (risk: Risk): number => peopleNeeded(before.routes[risk]);
  return [...amountsAt(before, gate), ...amountsAt(after, next)].every(
    (amount) => needed(riskAt(after, next, amount)) >= needed(riskAt(before, gate, amount)),
  );
}

/** The agents that name one of the skill's hosts and do not have the skill. Under `'*'`, a write still asks. */
function agentsPast({ agents }: Catalog, skill: CatalogSkill): string[] {
  const isItsHost = (host: string): boolean =>
    !isAnyHost(host) && skill.hosts.some((own) => overlaps(splitPattern(host), splitPattern(own)));
  return agents
    .filter(({ hosts, skills }) => hosts.some(isItsHost) && !skills.some(({ id }) => id === skill.id))
    .map(({ id }) => id);
}

function faultIn(before: Catalog, after: Catalog, skill: CatalogSkill): string | undefined {
  const guarded = gatesOf(skill).filter((gate) => isGuarded(before, gate));
  if (guarded.length === 0) return undefined;
  const next = after.skills.find(({ id }) => id === skill.id);
  const gates = next && skill.hosts.every((host) => next.hosts.includes(host)) ? gatesOf(next) : [];
  const weakened = guarded.find((gate) => !gates.some((each) => keeps(before, gate, after, each)));
  if (weakened) return `remove or weaken the gate ${operationOf(weakened)} in the skill "${skill.id}"`;
  const known = agentsPast(before, skill);
  const agent = agentsPast(after, skill).find((id) => !known.includes(id));
  return agent && `let the agent "${agent}" reach a host of the skill "${skill.id}" without its gates`;
}

/** `change`, for a write to a workspace's own skills or agents. */
export function changeKeepingGates<T>(
  context: { database: Database },
  changer: Changer,
  work: (change: Change) => Promise<T>,
): Promise<T> {
  return change(context, changer, async (changing) => {
    const { sql, workspace } = changing;
    const before = await loadCatalog(sql, workspace);
    const result = await work(changing);
    const after = await loadCatalog(sql, workspace);
    for (const skill of before.skills.filter(({ source }) => source === 'workspace')) {
      const fault = faultIn(before, after, skill);
      if (!fault) continue;
      const next = 'To do that, first set the route for its risk to one person, which takes two of you';
      throw new ApiError('conflict', `Nothing was saved: this would ${fault}, where two people are needed. ${next}.`);
    }
    return result;
  });
}
