/** Describes a policy's terms in English. */
import type { Gate } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { type Condition, namesOtherCurrency, type Scalar } from '../../engine/policies/conditions.js';
import type { Terms } from '../../engine/policies/policy.js';
import { isList } from '../../engine/request/fields.js';

const OPERATOR_IN_WORDS: Record<Condition['op'], string> = {
  '=': 'is',
  '!=': 'is not',
  in: 'is one of',
  not_in: 'is none of',
  '<': 'is under',
  '<=': 'is at most',
  '>': 'is over',
  '>=': 'is at least',
  starts_with: 'starts with',
  email_domain_in: 'is an address at',
};

const and = new Intl.ListFormat('en-GB');

/**
 * Formats a field's value. It shows money if every covered gate uses that field as its amount, in the same currency and
 * units.
 */
export function valueInWords({ conditions }: Terms, gates: Gate[], field: string, value: Scalar | bigint): string {
  const kinds = gates.map(({ amount }) =>
    amount?.field === field && !namesOtherCurrency(conditions, amount) ? amount : undefined,
  );
  const [first] = kinds;
  const agree = kinds.every((kind) => kind?.currency === first?.currency && kind?.minor_units === first?.minor_units);
  if (typeof value !== 'number' && typeof value !== 'bigint') return JSON.stringify(value);
  return first && agree ? money(value, first.currency, first.minor_units).display : String(value);
}

/** Describes the policy in one sentence. */
export function summarise(terms: Terms, gates: Gate[]): string {
  const what = {
    risk: 'any request',
    act: `any ${terms.requires}`,
    operation: `${terms.requires} (${terms.matches} in ${terms.skill_id})`,
  }[terms.selector];
  const risk =
    terms.max_risk === null ? '' : ` of ${terms.max_risk} risk${terms.max_risk === 'low' ? '' : ' or lower'}`;
  const size = terms.limit ? ` under ${money(terms.limit.under, terms.limit.currency).display}` : risk;
  const subject = `${what}${size} by ${terms.agent_id ?? 'any agent'}`;
  if (terms.effect === 'exclude') return `Never approve ${subject} automatically.`;

  const tests = terms.conditions.map(({ field, op, value }) => {
    const values = [value].flat().map((each) => valueInWords(terms, gates, field, each));
    return `${isList(field) ? 'each of ' : ''}${field} ${OPERATOR_IN_WORDS[op]} ${values.join(', ')}`;
  });
  const caps = [`${terms.per_turn} a turn`, `${terms.per_day} a day`];
  if (terms.sum_per_day) {
    caps.push(
      `${valueInWords(terms, gates, terms.sum_per_day.field, terms.sum_per_day.max)} of ${terms.sum_per_day.field} a day`,
    );
  }
  for (const [currency, total] of Object.entries(terms.daily_totals))
    caps.push(`${money(total, currency).display} a day`);

  const verb = terms.mode === 'trial' ? 'In trial: would approve' : 'Approve';
  const where = tests.length > 0 ? ` where ${and.format(tests)}` : '';
  return `${verb} ${subject} automatically${where}, up to ${and.format(caps)}, until ${terms.expires_at?.slice(0, 10)}.`;
}
