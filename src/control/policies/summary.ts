/** Describes a policy's terms as a person would say them. */
import type { Gate } from '../../engine/gate.js';
import { type Condition, isAbsence } from '../../engine/policies/conditions.js';
import type { BandedGate, Exception, Terms } from '../../engine/policies/policy.js';
import {
  absencesInWords,
  actInWords,
  allOf,
  capitalised,
  conditionInWords,
  countInWords,
  dateInWords,
  fieldInWords,
  riskInWords,
  sumInWords,
  valueInWords,
} from '../../engine/policies/words.js';
import { isList } from '../../engine/request/fields.js';
import { exceeds, rangesOf, tighter } from '../../engine/risk.js';
import type { Catalog } from '../storage/catalog.js';
import { coveredGates } from '../storage/gates.js';
import { selectedTitle } from './names.js';

/** What a cap per turn is per, unless the agent's turns are known to have a fixed length. */
export const IN_ONE_RUN = 'in one run of the agent';

/** Which requests the terms are about, such as "refunds under £20 by support". */
function subjectOf(catalog: Catalog, terms: Terms, size: string, anyAgent = ''): string {
  const { selector, requires, agent_id } = terms;
  const by = agent_id === null ? anyAgent : ` by ${agent_id}`;
  const operation =
    selector === 'operation' ? ` (only ${selectedTitle(catalog, terms, coveredGates(catalog, terms))})` : '';
  return actInWords(requires, size + by) + operation;
}

/** The size of request that the terms themselves state. */
function statedSize({ limit, max_risk }: Terms): string {
  if (limit) return ` under ${sumInWords(limit.under, limit.currency)}`;
  return max_risk === null ? '' : ` of ${riskInWords(max_risk)}`;
}

/** A short name. Two policies can have the same one until `loadPolicyContext` numbers them. */
export function nameOf(catalog: Catalog, terms: Terms): string {
  const subject = subjectOf(catalog, terms, terms.limit || terms.selector === 'risk' ? statedSize(terms) : '');
  return terms.effect === 'exclude' ? `Always ask about ${subject}` : capitalised(subject);
}

/** The amount from which a request is too risky for the policy, if that is the same at all of its gates. */
function edgeOfRisk(terms: Terms, covered: BandedGate[], { ceiling }: Catalog): string | undefined {
  const bound = ceiling === 'none' ? terms.max_risk : tighter(ceiling, terms.max_risk);
  if (terms.selector === 'risk' || terms.limit || bound === null || bound === 'none') return undefined;
  const edges = covered.map(({ gate, bands }) => {
    const edge = rangesOf(gate, bands).find(({ risk }) => exceeds(risk, bound))?.from;
    return gate.amount && edge ? sumInWords(edge, gate.amount.currency, gate.amount.minor_units) : undefined;
  });
  return new Set(edges).size === 1 && edges[0] ? ` under ${edges[0]} (today's limit for ${bound} risk)` : undefined;
}

/** The condition that is the policy's upper limit on the amount, if it has no limit of its own. */
function upperBoundOf({ limit, conditions }: Terms, gates: Gate[]): Condition | undefined {
  const isAmount = (field: string): boolean => gates.length > 0 && gates.every(({ amount }) => amount?.field === field);
  const bounds = conditions.filter(({ field, op }) => op.startsWith('<') && isAmount(field) && !isList(field));
  return limit || bounds.length > 1 ? undefined : bounds[0];
}

function exceptionInWords(catalog: Catalog, exception: Exception): string {
  return exception.matches === undefined ? actInWords(exception.requires) : selectedTitle(catalog, exception);
}

function capsInWords(terms: Terms, gates: Gate[], perTurn: string): string[] {
  const { requires, conditions, per_turn, per_day, sum_per_day, daily_totals } = terms;
  const [inTurn, inDay] = [per_turn ?? 0, per_day ?? 0];
  // A cap per turn that is no lower than the day's is never the first to be reached.
  const caps = inTurn < inDay ? [`${countInWords(inTurn, requires)} ${perTurn}`] : [];
  caps.push(`${countInWords(inDay, requires)} a day`);
  if (sum_per_day) {
    const { field, max } = sum_per_day;
    const isAmount = gates.length > 0 && gates.every(({ amount }) => amount?.field === field);
    caps.push(
      `${valueInWords(gates, conditions, field, max)}${isAmount ? '' : ` in ${fieldInWords(gates, field)}`} a day`,
    );
  }
  return [...caps, ...Object.entries(daily_totals).map(([currency, total]) => `${sumInWords(total, currency)} a day`)];
}

/** Says that the requests go somewhere, or only that they would. */
function claimOf({ mode }: Terms, requests: string, go: string, isIdle: boolean): string {
  if (isIdle) return `If it were in force, ${requests} would ${go}`;
  return mode === 'trial' ? `In trial: ${requests} would ${go}` : `${capitalised(requests)} ${go}`;
}

/** Describes the policy in one sentence. `isIdle` is for one that has ended, or that something keeps from applying. */
export function summarise(catalog: Catalog, terms: Terms, perTurn = IN_ONE_RUN, isIdle = false): string {
  const { effect, conditions, except = [], max_risk, expires_at } = terms;
  if (effect === 'exclude')
    return claimOf(
      terms,
      subjectOf(catalog, terms, statedSize(terms), ' by any agent'),
      'always go to a person.',
      isIdle,
    );

  const covered = coveredGates(catalog, terms);
  const gates = covered.map(({ gate }) => gate);
  const bound = upperBoundOf(terms, gates);
  const figure = bound && valueInWords(gates, conditions, bound.field, Number(bound.value));
  const size = bound
    ? ` ${bound.op === '<' ? 'under' : 'of up to'} ${figure}`
    : (edgeOfRisk(terms, covered, catalog) ?? statedSize(terms));
  const absences = conditions.filter(isAbsence);
  const tests = conditions
    .filter((each) => each !== bound && !isAbsence(each))
    .map((each) => conditionInWords(gates, conditions, each));
  if (absences.length > 0) tests.push(absencesInWords(gates, absences));
  if (bound && max_risk !== null && max_risk !== 'high') tests.push(`they are of ${riskInWords(max_risk)}`);

  const subject = subjectOf(catalog, terms, size, ' by any agent');
  const exceptions =
    except.length > 0 ? `, except ${allOf(except.map((each) => exceptionInWords(catalog, each)))},` : '';
  const claim = claimOf(terms, subject + exceptions, 'go out by themselves', isIdle);
  const when = tests.length > 0 ? ` when ${allOf(tests)}` : '';
  const until = expires_at === null ? '' : `, until ${dateInWords(expires_at)}`;
  return `${claim}${when}, up to ${allOf(capsInWords(terms, gates, perTurn))}${until}.`;
}
