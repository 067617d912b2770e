import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { bundleSchema } from '#src/config/rule-bundle.js';
import { describeIssue, plainErrors } from '#src/config/value-schemas.js';
import { KINDS, ready } from '#src/engine/rules/bundle.js';
import { evaluateRules, NOTHING_JOINED, RULE_VERDICTS } from '#src/engine/rules/evaluate.js';
import { spendOfEvent } from '#src/engine/rules/spend.js';
import { fullestWindow, paymentOf, worthOf } from '#src/engine/rules/windows.js';
import { cardEvent, firedIn } from '../../support/rules.js';
import { holdsForAll } from '../../support/seeded.js';

const DAY_MS = 86_400_000;
const NOON = Date.parse('2026-05-12T12:00:00Z');
const RATES = { GBP: '1.25', JPY: '0.0065', KWD: '3.25' };
/** One minor unit at those rates, in thousandths of a cent. */
const WORTH = { USD: 1000, GBP: 1250, JPY: 650, KWD: 325 };

const written = (rules) => ({ version: 'v', usd_per_unit: RATES, rules });
const bundleOf = (...rules) => bundleSchema.parse(written(rules.map((rule, index) => ({ id: `r${index}`, ...rule }))));
const verdictOf = (bundle, event) => evaluateRules(spendOfEvent(cardEvent(event)), bundle, NOTHING_JOINED).verdict;

const severity = fc.constantFrom('flag', 'deny');
const sum = { amount: fc.nat(1000), currency: fc.constantFrom(...Object.keys(WORTH)) };
const mccs = fc.subarray(['4511', '5812', '3000-3999'], { minLength: 1 });
const someMccs = fc.option(mccs, { nil: undefined });
const TERMS = {
  amount_cap: { ...sum, mccs: someMccs, severity },
  mcc_block: { mccs, severity },
  geo_block: { countries: fc.subarray(['IR', 'GB', 'SG'], { minLength: 1 }), severity },
  receipt_required: sum,
  after_hours: {
    from: fc.constantFrom('07:00', '23:00'),
    to: fc.constantFrom('06:00', '13:00'),
    mccs: someMccs,
    severity,
  },
  structuring: { ...sum, count: fc.integer({ min: 2, max: 5 }), window_days: fc.integer({ min: 1, max: 4 }), severity },
};
const ruleOf = (kind) => fc.record({ kind: fc.constant(kind), ...TERMS[kind] });
const anyRule = fc.oneof(...Object.keys(TERMS).map(ruleOf));

// Whole days and a millisecond either way, so that payments often fall on a window's edge.
const at = fc
  .tuple(fc.integer({ min: -5, max: 5 }), fc.integer({ min: -1, max: 1 }))
  .map(([days, ms]) => new Date(NOON + days * DAY_MS + ms).toISOString());
const anyEvent = fc
  .record({
    at,
    amount: fc.nat(600),
    currency: fc.oneof({ arbitrary: sum.currency, weight: 20 }, fc.constant('THB')),
    kind: fc.constantFrom('card_auth', 'bill'),
    mcc: fc.constantFrom('4511', '5812', '3100', '5734', 'unreadable', null),
    country: fc.constantFrom('IR', 'GB', 'US', 'unreadable', null),
  })
  .map((event) => cardEvent({ ...event, vendor: 'One vendor' }));
const anyStory = fc.record({
  event: anyEvent,
  others: fc.array(anyEvent, { maxLength: 10, size: 'max' }),
  receipt_confidence: fc.constantFrom(null, 0.69, 0.7),
});

function rulingOf(bundle, { event, others, receipt_confidence }) {
  const [spend, payments] = [spendOfEvent(event), others.map(spendOfEvent).map(paymentOf)];
  const { rates, windowRules } = ready(bundle);
  const windows = Object.fromEntries(windowRules.map((rule) => [rule.id, fullestWindow(rule, rates, spend, payments)]));
  return evaluateRules(spend, bundle, { receipt_confidence, windows });
}

await t.test('the generated rules are of every kind', async (t) => {
  t.strictSame(Object.keys(TERMS).toSorted(), Object.keys(KINDS).toSorted());
});

await t.test('the order of rules, and of other payments, never matters', (t) => {
  const byId = ({ verdict, findings }) => [verdict, new Map(findings.map((each) => [each.rule_id, each]))];
  const orders = fc
    .array(anyRule, { maxLength: 6 })
    .map((rules) => bundleOf(...rules))
    .chain((bundle) =>
      fc.tuple(fc.constant(bundle), fc.shuffledSubarray(bundle.rules, { minLength: bundle.rules.length })),
    );
  const property = fc.property(orders, anyStory, ([bundle, rules], story) => {
    const reordered = rulingOf({ ...bundle, rules }, { ...story, others: story.others.toReversed() });
    assert.deepEqual(byId(reordered), byId(rulingOf(bundle, story)));
  });
  return holdsForAll(t, property, 1000);
});

await t.test('adding a rule, in any place, never weakens a verdict or loses a finding', (t) => {
  const property = fc.property(
    fc.array(anyRule, { minLength: 1, maxLength: 5 }),
    fc.nat(),
    anyStory,
    (rules, place, story) => {
      const bundle = bundleOf(...rules);
      const before = rulingOf({ ...bundle, rules: bundle.rules.toSpliced(place % rules.length, 1) }, story);
      const after = rulingOf(bundle, story);
      assert(RULE_VERDICTS.indexOf(after.verdict) >= RULE_VERDICTS.indexOf(before.verdict));
      assert(firedIn(before).every((id) => firedIn(after).includes(id)));
    },
  );
  return holdsForAll(t, property, 1000);
});

await t.test('the fullest window is the one that trying every set of payments finds', (t) => {
  const property = fc.property(ruleOf('structuring'), anyStory, (rule, story) => {
    const { event, others } = story;
    const worths = others
      .reduce((sets, other) => [...sets, ...sets.map((set) => [...set, other])], [[event]])
      .filter((set) => {
        const times = set.map((each) => Date.parse(each.at));
        return set.length >= rule.count && Math.max(...times) - Math.min(...times) <= rule.window_days * DAY_MS;
      })
      .map((set) =>
        set.reduce(
          (total, { amount, currency }) => total + (currency in WORTH ? amount * WORTH[currency] : Infinity),
          0,
        ),
      );
    const best = Math.max(...worths);

    const bundle = bundleOf(rule);
    const { rates } = ready(bundle);
    const window = fullestWindow(rule, rates, spendOfEvent(event), others.map(spendOfEvent).map(paymentOf));
    const { count, usd } = worthOf(window, rates);
    assert.equal(count < rule.count ? -Infinity : usd === null ? Infinity : Number(usd / 10n ** 11n), best);
    const fires = best >= rule.amount * WORTH[rule.currency] || !(event.currency in WORTH);
    assert.equal(rulingOf(bundle, story).verdict, fires ? rule.severity : 'allow');
  });
  return holdsForAll(t, property, 1000);
});

await t.test('a cap in any currency is exact against a payment in any other', (t) => {
  const large = fc.integer({ min: 1, max: 1e12 });
  const property = fc.property(large, sum.currency, sum.currency, (amount, currency, paidIn) => {
    const bundle = bundleOf({ kind: 'amount_cap', amount, currency, severity: 'flag' });
    const most = Number((BigInt(amount) * BigInt(WORTH[currency])) / BigInt(WORTH[paidIn]));
    const verdicts = [most, most + 1].map((paid) => verdictOf(bundle, { amount: paid, currency: paidIn }));
    assert.deepEqual(verdicts, ['allow', 'flag']);
  });
  return holdsForAll(t, property);
});

await t.test('hours follow the zone, across daylight saving and across midnight', async (t) => {
  const HOURS = [
    [
      'Europe/London',
      '07:00',
      '22:00',
      { '03-28T06:30': 'flag', '03-29T06:30': 'allow', '03-28T21:30': 'allow', '03-29T21:30': 'flag' },
    ],
    // The hour from 02:00 is skipped in March, and the hour from 01:00 comes twice in November.
    ['America/New_York', '03:00', '12:00', { '03-08T06:59': 'flag', '03-08T07:00': 'allow' }],
    [
      'America/New_York',
      '01:30',
      '12:00',
      { '11-01T05:29': 'flag', '11-01T05:30': 'allow', '11-01T06:29': 'flag', '11-01T06:30': 'allow' },
    ],
    [
      'Australia/Lord_Howe',
      '09:00',
      '17:00',
      { '01-10T22:00': 'allow', '07-10T22:00': 'flag', '07-10T22:30': 'allow' },
    ],
    [
      'Asia/Kathmandu',
      '22:00',
      '06:00',
      {
        '05-12T16:14': 'flag',
        '05-12T16:15': 'allow',
        '05-12T18:15': 'allow',
        '05-13T00:14': 'allow',
        '05-13T00:15': 'flag',
      },
    ],
    [undefined, '7:00', '24:00', { '05-12T06:59': 'flag', '05-12T23:59': 'allow', '05-13T00:00': 'flag' }],
    [undefined, '00:00', '06:00', { '05-12T23:59': 'flag', '05-13T00:00': 'allow' }],
  ];
  for (const [timezone, from, to, expected] of HOURS) {
    const bundle = bundleOf({ kind: 'after_hours', timezone, from, to, severity: 'flag' });
    const actual = Object.keys(expected).map((utc) => [utc, verdictOf(bundle, { at: `2026-${utc}:00Z` })]);
    t.strictSame(Object.fromEntries(actual), expected, `${from} to ${to} in ${timezone ?? 'UTC'}`);
  }
});

await t.test('codes and currencies are read as people type them, in rules and in events', async (t) => {
  const bundle = bundleOf(
    { kind: ' Amount_Cap', amount: 1, currency: ' gbp', mccs: [4511, '4511', 742, ' 3000 – 3299'], severity: 'FLAG' },
    { kind: 'geo_block', countries: ['ir', ' Cub ', 408], severity: 'Deny' },
  );
  t.hasStrict(bundle.rules, [
    { kind: 'amount_cap', currency: 'GBP', mccs: ['4511', '4511', '0742', '3000-3299'], severity: 'flag' },
    { countries: ['IR', 'CU', 'KP'], severity: 'deny' },
  ]);
  for (const mcc of [4511, ' 4511', '0742', 742, 3000, 3299]) t.equal(verdictOf(bundle, { mcc }), 'flag', `${mcc}`);
  for (const mcc of [2999, 3300, 7420]) t.equal(verdictOf(bundle, { mcc }), 'allow', `${mcc}`);
  for (const country of ['ir', 'IRN', 364]) t.equal(verdictOf(bundle, { country }), 'deny', `${country}`);
  for (const country of ['gb', 'gbr', 826]) t.equal(verdictOf(bundle, { country }), 'allow', `${country}`);
});

await t.test('a bad rule refuses the bundle, naming the rule and the field', async (t) => {
  const cap = { kind: 'amount_cap', amount: 1, currency: 'USD', severity: 'flag' };
  const hours = { kind: 'after_hours', from: '07:00', to: '22:00', severity: 'flag' };
  const split = { ...cap, kind: 'structuring', count: 3, window_days: 7 };
  const BAD = [
    [cap, 'kind', ['amount_limit', undefined, 3]],
    [cap, 'amount', [-1, 1.5, '200', 2 ** 53, undefined]],
    [cap, 'currency', ['pounds', 'THB', undefined]],
    [cap, 'severity', ['allow', 'require_receipt', undefined]],
    [cap, 'mccs', [[], ['45'], ['45111'], ['3999-3000'], ['1000-2000-3000'], [null], 4511, null]],
    [cap, 'enabled', ['no']],
    [cap, 'name', ['', 'two\nlines']],
    [cap, 'mcc', [[4511]]],
    [{ kind: 'mcc_block', severity: 'deny' }, 'mccs', [undefined]],
    [{ kind: 'geo_block', severity: 'deny' }, 'countries', [[], ['UK'], ['Iran'], [false]]],
    [{ ...cap, kind: 'receipt_required' }, 'severity', ['deny']],
    [hours, 'from', ['25:00', '7pm', 7]],
    [hours, 'to', ['07:00', '22:60']],
    [hours, 'timezone', ['Hong Kong', '+08:00', '']],
    [split, 'count', [1, 2.5]],
    [split, 'window_days', [0, 367]],
  ];
  const faultsOf = (rule) => {
    const { error } = bundleSchema.safeParse(written([{ id: 'good', ...cap }, rule]), { error: plainErrors });
    return error?.issues.map(describeIssue).join('\n');
  };
  for (const [rule, field, values] of BAD) {
    const names = new RegExp(String.raw`^rules\[1\](\.|: unknown key ")${field}\b.* \(in the rule "bad"\)$`);
    for (const value of values) {
      t.match(
        faultsOf(Object.assign({ id: 'bad' }, rule, { [field]: value })),
        names,
        `${field}: ${JSON.stringify(value)}`,
      );
    }
  }
  t.equal(faultsOf({ id: 'good', ...cap }), 'rules[1].id: an earlier rule has the same id (in the rule "good")');
  t.equal(faultsOf(cap), 'rules[1].id: is required');
});
