import fc from 'fast-check';
import t from 'tap';
import { factsOf } from '#src/engine/facts.js';
import { operationGate } from '#src/engine/gate.js';
import { asIfOn } from '#src/engine/policies/replay.js';
import { judgeOf } from '#src/engine/suggestions/judging.js';
import { suggest } from '#src/engine/suggestions/suggest.js';
import { holdsForAll } from '../../support/seeded.js';

const NOW = new Date('2027-02-01T00:00:00Z');
const HOUR = 3_600_000;

const gateOf = (declared) =>
  operationGate('api', ['api.example'], {
    requires: 'send',
    matches: 'POST /things',
    risk: 'medium',
    auto: 'allowed',
    numbers: [],
    free: [],
    ...declared,
  });
const REFUND = {
  requires: 'refund',
  binds: ['charge', 'pence'],
  numbers: ['pence'],
  risk: 'high',
  amount: { field: 'pence', currency: 'GBP', minor_units: 2 },
};

/** Each request is its values, with an `answer` if it was not approved. They come an hour apart, one to a turn. */
function subjectOf(declared, requests) {
  const banded = { gate: gateOf(declared), bands: declared.bands ?? {} };
  const examples = requests.map(({ answer = 'approved', turn, hour, capped, ...values }, index) => ({
    ...banded,
    id: `apr_${index}`,
    facts: factsOf(
      banded.gate,
      banded.bands,
      new Map(Object.entries(values).map(([name, value]) => [name, JSON.stringify(value)])),
      new Map(),
    ),
    at: new Date(+NOW + ((hour ?? index) - 700) * HOUR),
    turn_id: turn ?? `turn-${index}`,
    answer,
    capped,
  }));
  return { agent_id: 'support', gates: [banded], operation: [banded], examples };
}

function suggestFor(declared, requests, { ceiling = 'high', policies = [] } = {}) {
  const subject = subjectOf(declared, requests);
  const saved = policies.map((terms, index) => asIfOn(`pol_${index}`, terms, subject.gates));
  return suggest(subject, { ceiling, policies: saved }, NOW);
}
const conditionsFor = (...input) => suggestFor(...input)?.terms.conditions;

const times = (count, make) => Array.from({ length: count }, (_none, index) => make(index));
const refunds = (...amounts) => amounts.map((pence, index) => ({ charge: `ch_${pence}x${index}`, pence }));
const usual = (count = 20) => refunds(...times(count, (index) => 1000 + 150 * ((index * 7) % 20)));
const declined = (values) => ({ ...values, answer: 'declined' });
const absent = (field) => ({ field, op: 'in', value: [], if_present: true });

await t.test('an amount gets a round limit, and an id goes untested', async (t) => {
  t.equal(suggestFor(REFUND, usual(4)), undefined, 'four approvals are too few');
  const { terms, untested } = suggestFor(REFUND, usual());
  t.hasStrict(terms, { selector: 'operation', agent_id: 'support', limit: { under: 4000 }, max_risk: 'low' });
  t.strictSame([terms.conditions, untested], [[], ['charge']]);
});

await t.test('one large approval does not raise the limit', async (t) => {
  t.equal(suggestFor(REFUND, [...usual(), ...refunds(90_000)]).terms.limit.under, 4000);
});

await t.test("the limit stops at the skill's floor, unless the ceiling allows a condition to go further", async (t) => {
  const floored = { ...REFUND, bands: { low: 500, medium: 20_000 }, floor: { medium: 3500 } };
  t.equal(suggestFor(floored, usual(), { ceiling: 'low' }).terms.limit.under, 3500);
  t.hasStrict(suggestFor(floored, usual(), { ceiling: 'medium' }).terms, {
    limit: null,
    max_risk: 'medium',
    conditions: [{ field: 'pence', op: '<', value: 4000 }],
  });
});

await t.test('nothing is suggested that could not apply', async (t) => {
  const channel = [{ binds: ['channel'] }, times(9, () => ({ channel: 'ops' }))];
  const { terms } = suggestFor(...channel);
  t.equal(suggestFor(...channel, { ceiling: 'low' }), undefined, 'above the ceiling');
  const broad = { ...terms, selector: 'act', skill_id: null, matches: null };
  t.equal(suggestFor(...channel, { policies: [{ ...broad, effect: 'exclude' }] }), undefined, 'excluded');
  t.equal(suggestFor(...channel, { policies: [{ ...broad, except: [{ requires: 'send' }] }] }), undefined, 'excepted');
  t.equal(suggestFor(...channel, { policies: [broad] }), undefined, 'already covered');
});

await t.test('a small set of values is listed, without a lone exception, and text is never tested', async (t) => {
  const posts = [
    ...times(12, (index) => ({ channel: ['ops', 'sales'][index % 2], text: 'Done' })),
    { channel: 'board', text: 'Hi' },
  ];
  t.strictSame(conditionsFor({ binds: ['channel', 'text', 'as_user'] }, posts), [
    { field: 'channel', op: 'in', value: ['ops', 'sales'] },
    absent('as_user'),
  ]);
});

await t.test('a destination goes untested only after twenty requests that nearly all differ', async (t) => {
  const payees = (count) => times(count, (index) => ({ payee: `acct_${index}` }));
  t.equal(suggestFor({ binds: ['payee'] }, payees(19)), undefined);
  t.strictSame(suggestFor({ binds: ['payee'] }, payees(20)).untested, ['payee']);
  t.equal(
    conditionsFor({ binds: ['payee'], must_test: ['payee'] }, payees(20))[0].value.length,
    20,
    'never, if it must be tested',
  );
});

await t.test('addresses are tested by domain, and a recipient field that was never used must stay empty', async (t) => {
  const mail = { binds: ['to[]', 'cc[]', 'bcc[]'] };
  const mails = times(12, (index) => ({
    'to[]': [`person${index}@Acme.example`],
    ...(index % 3 === 0 && { 'cc[]': ['desk@shop.example'] }),
  }));
  t.strictSame(conditionsFor(mail, mails), [
    { field: 'to[]', op: 'email_domain_in', value: ['acme.example'] },
    { field: 'cc[]', op: '=', value: 'desk@shop.example', if_present: true },
    absent('bcc[]'),
  ]);
  const friends = times(9, (index) => ({ to: `friend${Math.floor(index / 3)}@gmail.com` }));
  t.equal(conditionsFor({ binds: ['to'] }, friends)[0].op, 'in', 'three addresses at a public provider stay three');
});

await t.test('a prefix ends between two parts, and before a number', async (t) => {
  const prefixOf = (field, make) =>
    conditionsFor(
      { binds: [field] },
      times(24, (index) => ({ [field]: make(index) })),
    );
  const startsWith = (field, value) => ({ field, op: 'starts_with', value });
  t.strictSame(
    prefixOf('ref', (index) => `refs/heads/agent/a${index}`),
    [startsWith('ref', 'refs/heads/agent/')],
  );
  t.strictSame(
    prefixOf('path', (index) => `reports/2027/r${index}`),
    [startsWith('path', 'reports/')],
  );
  t.strictSame(
    prefixOf('url', (index) => `https://a-b.example/${index}`),
    [startsWith('url', 'https://a-b.example/')],
  );
  t.strictSame(
    prefixOf('url', (index) => `https://a-${index}.example/`),
    [],
    'never inside a host',
  );
  t.strictSame(
    prefixOf('to', (index) => `+447700900${100 + index}`),
    [startsWith('to', '+44')],
  );
  t.strictSame(
    prefixOf('channel', (index) => `incident-${index}`),
    [startsWith('channel', 'incident-')],
  );
  t.strictSame(
    prefixOf('invoice', (index) => `INV-${index}`),
    [],
  );
  t.strictSame(
    prefixOf('name', (index) => `${['fix', 'feat'][index % 2]}/a${index}`),
    [startsWith('name', ['feat/', 'fix/'])],
  );
  t.strictSame(
    prefixOf('ref', (index) => `refs/heads/a${index}`),
    [startsWith('ref', 'refs/heads/'), { field: 'ref', op: 'not_in', value: ['refs/heads/main', 'refs/heads/master'] }],
  );
});

await t.test('hashes are not listed, and addresses with display names never go untested', async (t) => {
  const pushes = times(12, (index) => ({ old: String(index % 3 === 0 ? index : 0).padStart(40, '0') }));
  t.strictSame(suggestFor({ binds: ['old'] }, pushes).untested, ['old']);
  const mails = times(22, (index) => ({ rcpt: `Person ${index} <p${index}@corp.example>` }));
  t.equal(conditionsFor({ binds: ['rcpt'] }, mails)[0].op, 'in');
});

await t.test('the limit on a list of amounts is always on their total', async (t) => {
  const amount = { ...REFUND.amount, field: 'pence[]' };
  const gate = { ...REFUND, binds: ['pence[]'], numbers: ['pence[]'], amount, floor: { medium: 1500 } };
  t.equal(
    suggestFor(
      gate,
      times(9, () => ({ 'pence[]': [900, 1000] })),
    ),
    undefined,
  );
});

await t.test('a flood that was declined before there was a policy does not rule one out', async (t) => {
  const inOneTurn = (requests) => requests.map((each) => ({ ...each, turn: 'flood' }));
  const flood = refunds(...times(10, (index) => 2400 + index));
  const noticedLate = suggestFor(REFUND, [
    ...usual(),
    ...inOneTurn([...flood.slice(0, 3), ...flood.slice(3).map(declined)]),
  ]);
  t.strictSame([noticedLate.terms.per_turn, noticedLate.terms.conditions, noticedLate.capped.size], [2, [], 7]);

  t.strictSame(
    conditionsFor(REFUND, [...usual(), ...inOneTurn(flood.map((each) => declined({ ...each, charge: 'ch_one' })))]),
    [
      { field: 'charge', op: 'starts_with', value: 'ch_' },
      { field: 'charge', op: 'not_in', value: ['ch_one'] },
    ],
  );
  t.strictSame(conditionsFor(REFUND, [...usual(), ...refunds(1100, 1200, 1210).map(declined)]), [
    { field: 'pence', op: '>=', value: 1211 },
  ]);

  const tiny = refunds(50, 60, 70).map((each) => declined({ ...each, charge: 'ch_one' }));
  t.equal(conditionsFor(REFUND, [...usual(), ...tiny])[0].op, '>=', 'a least amount is preferred to barring one value');

  const lastOfOneTurn = inOneTurn([...usual(), declined({ charge: 'ch_no', pence: 1500 })]);
  t.equal(suggestFor(REFUND, lastOfOneTurn), undefined, 'but a cap never hides a decline in an ordinary turn');
});

await t.test('a busy turn raises only the cap for a turn', async (t) => {
  const { terms } = suggestFor(REFUND, usual());
  const busy = refunds(1, 2, 3, 4, 5).map((each) => ({ ...each, turn: 'busy' }));
  t.strictSame(suggestFor(REFUND, [...usual(), ...busy], { policies: [terms] }).terms, { ...terms, per_turn: 10 });
});

await t.test('a hidden value is never named in a condition', async (t) => {
  t.equal(
    suggestFor(
      { binds: ['account'] },
      times(9, () => ({ account: 'a-[hidden]' })),
    ),
    undefined,
  );
});

await t.test('a decline narrows the suggestion', async (t) => {
  const limitWith = (pence) =>
    suggestFor(REFUND, [...usual(), declined({ charge: 'ch_no', pence })])?.terms.limit.under;
  t.strictSame([limitWith(90_000), limitWith(3900), limitWith(3500)], [4000, 3900, 3500]);
  t.equal(limitWith(1500), undefined, 'or rules it out, if less than half would be left');

  t.strictSame(conditionsFor(REFUND, [...usual(), ...refunds(20, 30).map(declined)]), [
    { field: 'pence', op: '>=', value: 250 },
  ]);
  const posts = times(12, (index) => ({ channel: index % 4 === 0 ? 'board' : 'ops' }));
  t.strictSame(conditionsFor({ binds: ['channel'] }, [...posts, declined({ channel: 'board' })]), [
    { field: 'channel', op: '=', value: 'ops' },
  ]);
  const branches = times(12, (index) => ({ ref: `heads/${['fix', 'feat'][index % 2]}-${index}` }));
  t.strictSame(conditionsFor({ binds: ['ref'] }, [...branches, declined({ ref: 'heads/release' })]).at(-1).value, [
    'heads/release',
  ]);
});

await t.test('a declined request is not told apart by its id or its text', async (t) => {
  const mails = times(12, (index) => ({ to: 'desk@shop.example', ticket: `t${index}`, text: 'Thanks' }));
  const bad = declined({ to: 'desk@shop.example', ticket: 't99', text: 'The password' });
  t.equal(suggestFor({ binds: ['to', 'ticket', 'text'] }, [...mails, bad]), undefined);
});

await t.test('the caps are twice the busiest turn and 24 hours, rounded up', async (t) => {
  const requests = times(14, (index) => ({
    charge: `ch_${index}`,
    pence: 1000,
    turn: `t${Math.floor(index / 3)}`,
    hour: index < 7 ? index : 100 + 10 * index,
  }));
  t.hasStrict(suggestFor(REFUND, requests).terms, { per_turn: 6, per_day: 15, daily_totals: { GBP: 15_000 } });
});

await t.test('a policy is revised only by what people approved', async (t) => {
  const { terms } = suggestFor(REFUND, usual());
  const after = (requests) => suggestFor(REFUND, [...usual(), ...requests], { policies: [terms] });
  const automatic = refunds(...times(15, () => 3999)).map((each, index) => ({
    ...each,
    answer: 'automatic',
    hour: 100 + 9 * index,
  }));
  t.equal(after(automatic), undefined, 'not by requests that creep up to its limit');
  t.equal(after(refunds(4500)), undefined, 'nor by one question');
  const revised = after(refunds(4500, 4600, 4700));
  t.hasStrict(revised, { spared: 3, current: { id: 'pol_0', isRevised: true } });
  t.strictSame(
    revised.terms,
    { ...terms, limit: { currency: 'GBP', under: 5000 } },
    'and only where it was too narrow',
  );
});

await t.test('a cap that stopped a declined request is never raised', async (t) => {
  const { terms } = suggestFor(REFUND, usual());
  const capped = { reason: 'over_per_turn', meter: 'count', max: terms.per_turn };
  const flood = { ...declined({ charge: 'ch_no', pence: 2000 }), capped };
  const busy = refunds(4500, 4600, 4700, 4800).map((each) => ({ ...each, turn: 'busy' }));
  const later = refunds(4500, 4600, 4700);
  t.equal(suggestFor(REFUND, [...usual(), ...busy, ...later], { policies: [terms] }).terms.per_turn, 8);
  t.hasStrict(suggestFor(REFUND, [...usual(), flood, ...busy, ...later], { policies: [terms] }).terms, {
    per_turn: 2,
    limit: { under: 5000 },
  });
});

await t.test('a revision keeps the values that a person barred', async (t) => {
  const mail = { binds: ['to'] };
  const mails = (domain) => times(9, (index) => ({ to: `p${index}@${domain}` }));
  const { terms } = suggestFor(mail, mails('a.example'));
  const bar = { field: 'to', op: 'not_in', value: ['ceo@a.example'] };
  const policies = [{ ...terms, conditions: [...terms.conditions, bar] }];
  t.strictSame(conditionsFor(mail, [...mails('a.example'), ...mails('b.example')], { policies }), [
    { field: 'to', op: 'email_domain_in', value: ['a.example', 'b.example'] },
    bar,
  ]);
});

await t.test('a field that turns out to have few values is then tested', async (t) => {
  const gate = { binds: ['thing'] };
  const early = times(8, (index) => ({ thing: `t${index}` }));
  const { terms, untested } = suggestFor(gate, early);
  t.strictSame(untested, ['thing']);
  const later = times(60, (index) => ({ thing: `t${index % 8}`, answer: 'automatic', hour: 10 + 5 * index }));
  t.equal(conditionsFor(gate, [...early, ...later], { policies: [terms] })[0].value.length, 8);
});

await t.test('whatever the history, a suggestion covers most approved requests and no declined one', async (t) => {
  const gate = { ...REFUND, binds: ['charge', 'pence', 'to[]', 'ref', 'channel'] };
  const request = fc.record(
    {
      pence: fc.oneof(
        { weight: 9, arbitrary: fc.integer({ min: 500, max: 5000 }) },
        { weight: 1, arbitrary: fc.integer({ min: -5, max: 1e6 }) },
      ),
      charge: fc.nat(500).map((id) => `ch_${id}`),
      'to[]': fc.array(fc.constantFrom('a@x.example', 'b@x.example', 'c@y.example', 'no address'), { maxLength: 2 }),
      ref: fc.constantFrom('heads/main', 'heads/a/1', 'heads/a/2', 'heads/a/3', null),
      channel: fc.constantFrom('ops', 'sales', 7, true),
    },
    { requiredKeys: ['pence'] },
  );
  let made = 0;
  const property = fc.property(
    fc.array(request, { minLength: 10, maxLength: 60, size: 'max' }),
    fc.array(request, { maxLength: 4 }),
    (yes, no) => {
      const subject = subjectOf(gate, [...yes, ...no.map(declined)]);
      const suggested = suggest(subject, { ceiling: 'high', policies: [] }, NOW);
      if (!suggested) return true;
      made += Number(no.length > 0);
      const judge = judgeOf('support', subject.gates, [asIfOn('new', suggested.terms, subject.gates)], 'high', NOW);
      const out = subject.examples.filter(judge);
      return (
        out.every(({ answer }) => answer === 'approved') &&
        2 * out.length > yes.filter(({ pence }) => pence >= 0).length
      );
    },
  );
  await holdsForAll(t, property, 400);
  t.ok(made >= 10, `${made} were made despite a decline`);
});
