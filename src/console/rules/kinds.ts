/** For each kind of spend rule, its description in words and its form's initial values. */
import { counted } from '../components/wording.js';
import type { Rule } from './views.js';
import { anyOf, categoryName, countryName, moneyInWords } from './words.js';

export type Term =
  'amount' | 'currency' | 'mccs' | 'countries' | 'from' | 'to' | 'timezone' | 'count' | 'window_days' | 'severity';

interface Kind<Of> {
  label: string;
  terms: Partial<Record<Term, string>>;
  /** Describes what the rule fires on. The text follows "Flags" or "Denies". */
  catches(rule: Of): string;
}

const within = (mccs: string[] | undefined): string => (mccs ? ` for ${anyOf(mccs, categoryName)}` : '');

export const KINDS: { [Name in Rule['kind']]: Kind<Extract<Rule, { kind: Name }>> } = {
  amount_cap: {
    label: 'Cap on one payment',
    terms: { amount: '', currency: 'USD', severity: 'flag', mccs: '' },
    catches: ({ amount, currency, mccs }) => `a payment over ${moneyInWords(amount, currency)}${within(mccs)}`,
  },
  mcc_block: {
    label: 'Blocked merchant categories',
    terms: { mccs: '', severity: 'deny' },
    catches: ({ mccs }) => `any payment${within(mccs)}`,
  },
  geo_block: {
    label: 'Blocked countries',
    terms: { countries: '', severity: 'deny' },
    catches: ({ countries }) => `any payment to ${anyOf(countries, countryName)}`,
  },
  receipt_required: {
    label: 'Receipt required',
    terms: { amount: '', currency: 'USD' },
    catches: ({ amount, currency }) =>
      `a card payment of ${moneyInWords(amount, currency)} or more until it has a legible receipt`,
  },
  after_hours: {
    label: 'Allowed hours',
    terms: {
      from: '07:00',
      to: '22:00',
      timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      severity: 'flag',
      mccs: '',
    },
    catches: ({ from, to, timezone, mccs }) =>
      `a payment${within(mccs)} made outside ${from} to ${to}, ${timezone} time`,
  },
  structuring: {
    label: 'Split payments',
    terms: { count: '3', window_days: '7', amount: '', currency: 'USD', severity: 'flag' },
    catches: ({ count, amount, currency, window_days }) =>
      `${count} or more payments to one vendor that come to ${moneyInWords(amount, currency)} or more within ${counted(window_days, 'day')}`,
  },
};

export function sentenceOf(rule: Rule): string {
  const kind = KINDS[rule.kind] as Kind<Rule>;
  return `${rule.severity === 'deny' ? 'Denies' : 'Flags'} ${kind.catches(rule)}.`;
}
