/** Finds what a workspace's skills call their operations and fields. A manifest has none of these words. */
import type { Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import type { Gate } from '../../engine/gate.js';
import { labelOf } from '../../engine/labels.js';
import type { BandedGate } from '../../engine/policies/policy.js';
import { actInWords, allOf } from '../../engine/policies/words.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';

const LISTED = 5;

interface Named {
  gate: Gate;
  /** Made from the name of the operation's file: `payment-intent.md` is "Payment intent". */
  title: string;
}

const namesBySkills = new WeakMap<Catalog['skills'], Map<string, Named>>();

/** By gate key. */
function namesIn({ skills }: Catalog): Map<string, Named> {
  let names = namesBySkills.get(skills);
  if (names) return names;
  names = new Map();
  for (const { file, gate } of skills.flatMap(({ operations }) => operations))
    if (gate) names.set(gate.key, { gate, title: labelOf({}, file.replace(/\.md$/, '')) });
  namesBySkills.set(skills, names);
  return names;
}

function atMostFive(names: string[]): string {
  return allOf(names.length > LISTED ? [...names.slice(0, LISTED), `${names.length - LISTED} more`] : names);
}

/** Such as "Payment intent in stripe". */
export function titleOf(catalog: Catalog, { key, skill_id }: Gate): string {
  return `${namesIn(catalog).get(key)?.title} in ${skill_id}`;
}

/**
 * The same for an operation as a policy selects it, which takes in every gate that differs only in `when`. If the policy
 * covers only some of those, pass them as `covered`.
 */
export function selectedTitle(
  catalog: Catalog,
  selected: Partial<Record<'skill_id' | 'requires' | 'matches', string | null | undefined>>,
  covered: BandedGate[] = [],
): string {
  const titles = [...namesIn(catalog).values()]
    .filter(({ gate }) => (['skill_id', 'requires', 'matches'] as const).every((part) => gate[part] === selected[part]))
    .filter(({ gate }) => covered.length === 0 || covered.some((each) => each.gate.key === gate.key))
    .map(({ title }) => title);
  return titles.length > 0
    ? `${atMostFive(titles)} in ${selected.skill_id}`
    : `one that ${selected.skill_id} no longer has`;
}

/** Names the acts of these gates, such as "refunds". Of an act that has other operations too, it says which it means. */
export function operationsInWords(catalog: Catalog, banded: BandedGate[]): string {
  const gates = [...new Map(banded.map(({ gate }) => [gate.key, gate])).values()];
  const all = [...namesIn(catalog).values()];
  const acts = [...new Set(gates.map(({ requires }) => requires))].map((act) => {
    const meant = gates.filter(({ requires }) => requires === act);
    const isWhole = meant.length === all.filter(({ gate }) => gate.requires === act).length;
    return actInWords(act) + (isWhole ? '' : ` (${atMostFive(meant.map((gate) => titleOf(catalog, gate)))})`);
  });
  return atMostFive(acts);
}

/** Gives each call's gate its skill's labels, so that the reason why it is held can use them. */
export function withLabels(catalog: Catalog, calls: Call[]): Call[] {
  const names = namesIn(catalog);
  return calls.map((call) => ({ ...call, gate: { ...call.gate, show: names.get(call.gate.key)?.gate.show } }));
}

/** Only a policy's objection names a field, so the skills are not loaded for calls that no policy covers. */
export async function loadLabels(sql: Sql, workspace: string, calls: Call[]): Promise<Call[]> {
  const isCovered = calls.some(({ coverage }) => coverage.live.length + coverage.trial.length > 0);
  return isCovered ? withLabels(await loadCatalog(sql, workspace), calls) : calls;
}
