/** The policy editor's form state, and conversions between that and the API's policy terms. */
import { invalid } from '../api/client.js';
import { readAll, readEach } from '../components/reading.js';
import { toMinor, toWhole } from '../components/whole-units.js';
import { capitalised, inWords } from '../components/wording.js';
import type { Choices, Gate, Policy, Terms } from './words.js';

type Condition = Terms['conditions'][number];
type Exception = NonNullable<Terms['except']>[number];
type Scalar = string | number | boolean;

export interface ConditionRow {
  key: number;
  field: string;
  /** The API writes `absent` as an optional field that must be one of no values. */
  op: Condition['op'] | 'absent';
  /** For a list, one value per line. */
  text: string;
  /** Whether `42` and `true` are strings. A field in the gate's `numbers` is never a string. */
  isText: boolean;
  /** Whether a request that lacks the field passes. */
  ifPresent: boolean;
  /**
   * The stored condition, kept until the row is edited. A text box cannot represent every value: one may end in a
   * space, or a list may mix types.
   */
  saved?: Condition | undefined;
}

export interface Draft extends Pick<Terms, 'selector' | 'effect'> {
  agent_id: string;
  requires: string;
  skill_id: string;
  matches: string;
  max_risk: string;
  /** The policy's limit per request, by currency. At most one may be filled in. */
  limits: Record<string, string>;
  except: Exception[];
  tests: ConditionRow[];
  /** If empty, the same as `per_day`, so that only the day's cap is ever reached. */
  per_turn: string;
  per_day: string;
  sum_field: string;
  sum_max: string;
  totals: Record<string, string>;
  mode: 'trial' | 'on';
  /** A date in UTC. */
  expires: string;
}

export interface Editing {
  choices: Choices;
  draft: Draft;
  change: (changes: Partial<Draft>) => void;
}

export interface Field {
  name: string;
  label: string;
  isNumber: boolean;
  /** Set only if every gate that binds the field treats it as the same kind of amount. */
  money: Gate['amount'];
}

const RISKS = ['low', 'medium', 'high'];

export const isList = (op: ConditionRow['op']): boolean =>
  ['in', 'not_in', 'starts_with', 'email_domain_in'].includes(op);

/** The gates that a draft can name. An exclusion may also name one that no policy could cover. */
export function availableGates({ gates }: Choices, { agent_id, effect }: Draft): Gate[] {
  return gates.filter(
    ({ agent_ids, automatable }) =>
      (automatable || effect === 'exclude') && (!agent_id || agent_ids.includes(agent_id)),
  );
}

export function selectedGates(choices: Choices, draft: Draft): Gate[] {
  return availableGates(choices, draft).filter(({ requires, skill_id, matches, lowest_risk }) => {
    if (draft.selector === 'risk') return RISKS.indexOf(lowest_risk) <= RISKS.indexOf(draft.max_risk);
    return (
      requires === draft.requires &&
      (draft.selector === 'act' || (skill_id === draft.skill_id && matches === draft.matches))
    );
  });
}

export const exceptionKey = ({ requires, skill_id, matches }: Exception): string =>
  `${requires} ${skill_id} ${matches}`;

/** To a policy, gates that differ only in `when` are one operation, so its title lists them all. */
export function operationTitle(gates: Gate[], { skill_id, requires, matches }: Gate): string {
  return gates
    .filter((each) => each.skill_id === skill_id && each.requires === requires && each.matches === matches)
    .map(({ title }) => title)
    .join('; ');
}

/** A policy for a level of risk can leave out acts, and a policy for an act can leave out operations. */
export function exceptionsOffered(choices: Choices, draft: Draft): { exception: Exception; label: string }[] {
  if (draft.selector === 'operation') return [];
  const gates = selectedGates(choices, draft);
  const all = gates.map((gate) => {
    const { name, requires, skill_id, matches } = gate;
    return draft.selector === 'risk'
      ? { exception: { requires }, label: name }
      : { exception: { requires, skill_id: skill_id ?? '', matches }, label: operationTitle(gates, gate) };
  });
  return [...new Map(all.map((each) => [exceptionKey(each.exception), each])).values()];
}

/** What to call an exception that is not on offer: one that was ticked under another selector, or whose gates are gone. */
export function exceptionLabel(choices: Choices, draft: Draft, { requires, skill_id, matches }: Exception): string {
  const gates = selectedGates(choices, draft);
  const gate = gates.find(
    (each) => each.requires === requires && (!matches || (each.skill_id === skill_id && each.matches === matches)),
  );
  if (!gate) return `${capitalised(inWords(requires))} (not among these requests now)`;
  return matches ? operationTitle(gates, gate) : gate.name;
}

export function fieldsOf(gates: Gate[]): Field[] {
  // A new condition starts on the first field, and one on a field of a batch would cover batches alone.
  const names = [...new Set(gates.flatMap(({ binds }) => binds))].toSorted(
    (a, b) => Number(a.startsWith('[].')) - Number(b.startsWith('[].')),
  );
  const fields = names.map((name) => {
    const binding = gates.filter(({ binds }) => binds.includes(name));
    const amounts = binding.map(({ amount }) => (amount?.field === name ? amount : null));
    const agree = new Set(amounts.map((amount) => JSON.stringify(amount))).size === 1;
    const isNumber = binding.some(({ numbers }) => numbers.includes(name));
    return { name, label: binding[0]!.labels[name]!, isNumber, money: agree ? amounts[0]! : null, binding };
  });
  return fields.map(({ binding, label, ...field }) => {
    const alike = fields.filter((other) => other.label === label);
    if (alike.length === 1) return { ...field, label };
    // Only its own name can tell a field from another of the same operation that has the same label.
    const isAlone = alike.filter((other) => other.binding[0] === binding[0]).length === 1;
    const titles = binding[0]!.title + (binding.length > 1 ? ` and ${binding.length - 1} more` : '');
    return { ...field, label: `${label} (${isAlone ? titles : field.name})` };
  });
}

export function newDraft(search: URLSearchParams): Draft {
  return {
    selector: 'act',
    effect: 'include',
    agent_id: search.get('agent_id') ?? '',
    requires: search.get('requires') ?? '',
    skill_id: '',
    matches: '',
    max_risk: '',
    limits: {},
    except: [],
    tests: [],
    per_turn: '',
    per_day: '20',
    sum_field: '',
    sum_max: '',
    totals: {},
    mode: 'trial',
    expires: '',
  };
}

export function draftOf(choices: Choices, policy: Policy): Draft {
  const { selector, effect, conditions, sum_per_day, daily_totals_money, limit_money: limit } = policy;
  const draft: Draft = {
    ...newDraft(new URLSearchParams()),
    selector,
    effect,
    agent_id: policy.agent_id ?? '',
    requires: policy.requires ?? '',
    skill_id: policy.skill_id ?? '',
    matches: policy.matches ?? '',
    max_risk: policy.max_risk ?? '',
    limits: limit ? { [limit.currency]: toWhole(limit.amount, limit.minor_units) } : {},
    except: policy.except ?? [],
    per_turn: policy.per_turn === policy.per_day ? '' : String(policy.per_turn),
    per_day: String(policy.per_day),
    totals: Object.fromEntries(
      daily_totals_money.map(({ currency, amount, minor_units }) => [currency, toWhole(amount, minor_units)]),
    ),
    mode: policy.mode ?? 'trial',
    expires: policy.status === 'expired' ? '' : (policy.expires_at?.slice(0, 10) ?? ''),
  };
  const fields = fieldsOf(selectedGates(choices, draft));
  const moneyIn = (field: string): Field['money'] | undefined => fields.find(({ name }) => name === field)?.money;
  const show = (field: string, value: Scalar): string =>
    typeof value === 'number' ? toWhole(value, moneyIn(field)?.minor_units ?? 0) : String(value);
  const tests = conditions.map((saved, key) => {
    const values = [saved.value].flat();
    const text = values.map((value) => show(saved.field, value)).join('\n');
    const isText = values.length === 0 || values.some((value) => typeof value === 'string');
    return {
      key,
      field: saved.field,
      op: values.length === 0 ? ('absent' as const) : saved.op,
      text,
      isText,
      ifPresent: !!saved.if_present,
      saved: moneyIn(saved.field) ? undefined : saved,
    };
  });
  const sum = sum_per_day && { sum_field: sum_per_day.field, sum_max: show(sum_per_day.field, sum_per_day.max) };
  return { ...draft, tests, ...sum };
}

export function numberIn(fieldPath: string, typed: string, money?: Field['money']): number {
  const [, minus, digits = ''] = /^(-?)(.*)$/s.exec(typed.trim())!;
  if (!money && !/^\d+$/.test(digits)) throw invalid(fieldPath, 'must be a whole number');
  return toMinor(fieldPath, digits, money?.minor_units ?? 0, money?.currency ?? '') * (minus ? -1 : 1);
}

function countIn(fieldPath: string, typed: string): number {
  const count = numberIn(fieldPath, typed);
  // The API would report a day's count of zero against an empty `per_turn` as well.
  if (count < 1) throw invalid(fieldPath, 'must be above zero');
  return count;
}

/** An empty cap per turn becomes the day's. */
export function countsOf({ per_turn, per_day }: Pick<Draft, 'per_turn' | 'per_day'>): Record<string, number> {
  const { inDay, inTurn } = readAll({
    inDay: () => countIn('per_day', per_day),
    inTurn: () => (per_turn.trim() === '' ? undefined : countIn('per_turn', per_turn)),
  });
  return { per_day: inDay, per_turn: inTurn ?? inDay };
}

const filledIn = (amounts: Record<string, string>): [currency: string, text: string][] =>
  Object.entries(amounts).filter(([, text]) => text.trim() !== '');

/** The API knows one `limit`. A box takes that name only if it alone is filled in, so that no two boxes share it. */
export function limitField({ limits }: Draft, currency: string): string {
  const filled = filledIn(limits);
  return filled.length === 1 && filled[0]![0] === currency ? 'limit' : `limits.${currency}`;
}

function conditionOf(
  { field, op, text, isText, ifPresent, saved }: ConditionRow,
  index: number,
  fields: Field[],
): unknown {
  if (op === 'absent') return { field, op: 'in', value: [], if_present: true };
  const known = fields.find(({ name }) => name === field);
  if (saved && !known?.money) return { ...saved, if_present: ifPresent };
  const fieldPath = `conditions[${index}].value`;
  const lines = text
    .split('\n')
    .map((line) => line.trim())
    .filter((line) => line !== '');
  const values = readEach(lines, (line): Scalar => {
    if (known?.isNumber) return numberIn(fieldPath, line, known.money);
    if (isText) return line;
    return line === 'true' || line === 'false' ? line === 'true' : numberIn(fieldPath, line);
  });
  if (values.length === 0) throw invalid(fieldPath, 'needs a value');
  return {
    field,
    op,
    value: isList(op) && (op !== 'starts_with' || values.length > 1) ? values : values[0],
    if_present: ifPresent,
  };
}

function scopeOf({ selector, effect, agent_id, requires, skill_id, matches, max_risk }: Draft): object {
  if (selector === 'act' && !requires) throw invalid('requires', 'must be chosen');
  if (selector === 'operation' && !matches) throw invalid('matches', 'must be chosen');
  if (selector === 'risk' && !max_risk) throw invalid('max_risk', 'must be chosen');
  const selects = { risk: { max_risk }, act: { requires }, operation: { skill_id, requires, matches } }[selector];
  return { selector, effect, agent_id: agent_id || null, ...selects };
}

/** Converts a draft to the API's terms, or throws with every field that is invalid. Pass `policy` when editing one. */
export function termsOf(choices: Choices, draft: Draft, policy?: Policy): unknown {
  const { selector, effect, max_risk, sum_field, expires } = draft;
  if (effect === 'exclude') return scopeOf(draft);

  const fields = fieldsOf(selectedGates(choices, draft));
  const unitsOf = (currency: string): number =>
    choices.minor_units[currency] ??
    [policy!.limit_money, ...policy!.daily_totals_money].find((each) => each?.currency === currency)!.minor_units;
  const typedLimits = selector === 'risk' ? [] : filledIn(draft.limits);
  const summed = fields.find(({ name }) => name === sum_field);
  const { scope, limits, conditions, counts, totals, sum_per_day } = readAll({
    scope: () => scopeOf(draft),
    limits: () =>
      readEach(typedLimits, ([currency, text]) => {
        const field = limitField(draft, currency);
        if (typedLimits.length > 1) throw invalid(field, 'can be in one currency only; write a policy for each');
        return { currency, under: toMinor(field, text, unitsOf(currency), currency) };
      }),
    conditions: () => readEach(draft.tests, (test, index) => conditionOf(test, index, fields)),
    counts: () => countsOf(draft),
    totals: () =>
      readEach(filledIn(draft.totals), ([currency, text]) => [
        currency,
        toMinor(`daily_totals.${currency}`, text, unitsOf(currency), currency),
      ]),
    sum_per_day: () =>
      sum_field ? { field: sum_field, max: numberIn('sum_per_day.max', draft.sum_max, summed?.money) } : null,
  });
  return {
    ...scope,
    ...(policy && { id: policy.id, version: policy.version }),
    max_risk: max_risk || null,
    limit: limits[0] ?? null,
    conditions,
    except: selector === 'operation' ? [] : draft.except,
    ...counts,
    sum_per_day,
    daily_totals: Object.fromEntries(totals),
    mode: draft.mode,
    expires_at:
      expires === '' ? null : policy?.expires_at?.startsWith(expires) ? policy.expires_at : `${expires}T00:00:00Z`,
  };
}
