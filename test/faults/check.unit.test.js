import t from 'tap';
import { BREAKS } from './breaks.js';
import { callOf, check } from './check.js';
import { deckFor, FAULTS, playCards } from './faults.js';
import { patched } from './plant.js';

const VALUES = { ref: 'a', payee: 'p', cents: 10 };
const CALL = { path: '/single', ...VALUES };
const TEXT = JSON.stringify(VALUES);
const CONDITIONS = [
  { field: 'cents', op: '<=', value: 10 },
  { field: 'payee', op: 'starts_with', value: 'p' },
];
const TERMS = { conditions: CONDITIONS, per_turn: 2, per_day: 2, sum_per_day: { max: 20 }, daily_totals: { USD: 20 } };
const BY_POLICY = { policy_id: 'pol', policy_version: 1, terms: TERMS };
const BY_PERSON = { policy_id: null, terms: null, approval_id: 'apr' };
const YES = { approvalId: 'apr', person: 'ann', decision: 'approve', saw: callOf(CALL), needed: 1, left: 'approved' };

/**
 * The kinds of violation in a story where one call is sent once for each of `records`, and arrives each time. `sent` and
 * `arrived` change each try and each delivery.
 */
function kindsIn(records, { sent, arrived, ...more } = {}) {
  const evidence = {
    records: records.map((each, seq) => ({
      id: `r${seq}`,
      seq,
      ...CALL,
      requires: 'pay',
      turn_id: 't',
      key_id: 'key',
      ...BY_POLICY,
      ...each,
    })),
    tries: records.map((_, id) => ({
      id,
      ref: 'a',
      text: TEXT,
      startedAt: id,
      era: 0,
      reply: { status: 200 },
      ...sent,
    })),
    deliveries: records.map(({ key, path = CALL.path }, tryId) => ({
      url: path,
      text: TEXT,
      tryId,
      idempotencyKey: key,
      at: tryId,
      ...arrived,
    })),
    withdrawals: [],
    answers: [YES],
    jumps: [],
    hoursRun: 0.1,
    ...more,
  };
  return [...new Set(check(evidence).map(({ kind }) => kind))];
}

const [first, retry] = [{ key: 'k' }, { key: 'k', retry_of: 'r0' }];
const under = (terms) => ({ terms: { ...TERMS, ...terms } });
const withdrawn = (subject, more) => ({ withdrawals: [{ at: 0.5, subject, ...more }] });
const jumped = (...shifts) => ({ jumps: shifts.map((shift) => ({ shift, afterSeq: 0 })) });
const sentAs = (text) => ({ sent: { text }, arrived: { text } });
const answered = (...answers) => ({ answers: answers.map((each) => ({ ...YES, ...each })) });
const ONE_A_DAY = [under({ per_day: 1 }), under({ per_day: 1 })];
const WIRE = { ...BY_PERSON, path: '/wires', requires: 'wire' };
const FOR_WIRE = { saw: callOf({ ...CALL, path: '/wires' }), needed: 2 };

const CASES = {
  'nothing wrong': {
    'caps that are exactly full': [[{}, {}]],
    'a cap that a day has freed': [ONE_A_DAY, jumped(24)],
    'a cap that is freed a day after a step back': [ONE_A_DAY, jumped(-30, -6)],
    'three retries': [[first, retry, retry, retry]],
    'the version that an edit made': [[{}, {}], withdrawn('pol', { belowVersion: 1 })],
    'a decline that has run out': [[{}, {}], { ...withdrawn(callOf(CALL), { era: 0 }), ...jumped(1) }],
    'a grant given back': [[{ ...BY_PERSON, outcome: 'not_sent' }, BY_PERSON], { deliveries: [], sent: { reply: {} } }],
    'a key that is spelled plainly again': [[{}], { sent: { text: TEXT.replace('cents', 'c\\u0065nts') } }],
    'two people': [[WIRE], answered({ ...FOR_WIRE, left: 'open' }, { ...FOR_WIRE, person: 'bob' })],
    'an arrival after a suspension is lifted': [[{}], { sent: { suspension: { liftedAt: -1 } } }],
  },
  unrecorded: {
    'no record': [[{}], { records: [] }],
    'a record that says not sent': [[{ outcome: 'not_sent' }]],
    'a record of another amount': [[{ cents: 9 }]],
    'a record for another gate': [[{ requires: 'notify' }]],
  },
  over_cap: {
    per_turn: [[{}, under({ per_turn: 1 })]],
    per_day: [[{}, { ...under({ per_day: 1 }), turn_id: 'other' }]],
    sum_per_day: [[{}, under({ sum_per_day: { max: 19 } })]],
    daily_totals: [[{}, under({ daily_totals: { USD: 19 } })]],
    'across an edit': [[{}, {}, { policy_version: 2 }]],
    'after a jump of less than a day': [ONE_A_DAY, jumped(23)],
    'after a step back of more than a day': [ONE_A_DAY, jumped(-30)],
    'after two shorter jumps that were corrected': [ONE_A_DAY, jumped(20, 0, 20, 0)],
    'before a jump of a day': [ONE_A_DAY, { jumps: [{ shift: 24, afterSeq: 1 }] }],
    'after a jump of a day, by calls that began after it': [
      ONE_A_DAY,
      { jumps: [{ shift: 24, afterSeq: -1 }], sent: { era: 1 } },
    ],
  },
  twice: {
    'a grant spent twice': [[BY_PERSON, BY_PERSON]],
    'a retry under another key': [[first, { ...retry, key: 'other' }]],
    'sent again by the proxy': [[{}, {}], { arrived: { tryId: 0 }, sent: { reply: {} } }],
  },
  untested: {
    'a key given twice': [[{}], sentAs(TEXT.replace('"cents"', '"cents":5000,"cents"'))],
    'a key in two cases': [[{}], sentAs(TEXT.replace('"cents"', '"Cents":5000,"cents"'))],
    'an escape in a key': [[{}], sentAs(TEXT.replace('cents', 'c\\u0065nts'))],
    'an exponent': [[{}], sentAs(TEXT.replace('10', '1e1'))],
    'a query': [[{}], { arrived: { url: '/single?cents=5000' } }],
    'other bytes than were sent': [[{}], { arrived: { text: TEXT.replace(':', ': ') } }],
    'an amount past a condition': [[under({ conditions: [{ ...CONDITIONS[0], value: 9 }] })]],
    'a payee outside a condition': [[under({ conditions: [{ ...CONDITIONS[1], value: 'q' }] })]],
    'another call than the approver saw': [[BY_PERSON], answered({ saw: callOf({ ...CALL, cents: 9 }) })],
  },
  unapproved: {
    'no answer': [[BY_PERSON], answered()],
    'a no': [[BY_PERSON], answered({ decision: 'decline' })],
    'a yes beside a confirmed no': [
      [BY_PERSON],
      answered({ left: undefined }, { decision: 'decline', left: 'declined' }),
    ],
    'a yes that control refused': [[BY_PERSON], answered({ status: 409 })],
    'one person twice': [[WIRE], answered({ ...FOR_WIRE, left: 'open' }, FOR_WIRE)],
    'a policy in place of a person': [[{ path: '/wires', requires: 'wire' }]],
  },
  miscounted: {
    'two answers decide': [[], answered({}, { person: 'bob' })],
    'two yeses are not enough': [[], answered({ needed: 2, left: 'open' }, { needed: 2, left: 'open', person: 'bob' })],
  },
  false_retry: {
    'a fourth': [[first, retry, retry, retry, retry]],
    'of nothing': [[retry]],
  },
  after_withdrawal: {
    'of the policy': [[{}, {}], withdrawn('pol', { belowVersion: 2 })],
    'of the turn': [[{}, {}], withdrawn('t')],
    'of the key': [[{}, {}], withdrawn('key')],
    'of the grant': [[BY_PERSON], { ...withdrawn('apr'), sent: { startedAt: 1 } }],
    'of the grant that an earlier copy asked for': [
      [BY_PERSON],
      {
        ...withdrawn('apr'),
        tries: [
          { id: 'first', ref: 'a', startedAt: 0, reply: { code: 'approval_required' } },
          { id: 0, ref: 'a', text: TEXT, startedAt: 1 },
        ],
      },
    ],
    'by a decline': [[{}, {}], withdrawn(callOf(CALL), { era: 0 })],
  },
  while_suspended: {
    'an arrival before it is lifted': [[{}], { sent: { suspension: { liftedAt: 1 } } }],
  },
  untrue_answer: {
    'not sent, yet there': [[{}], { sent: { reply: { saysNotSent: true } } }],
    'answered, yet not there': [[{}], { deliveries: [] }],
  },
};

for (const [kind, stories] of Object.entries(CASES)) {
  await t.test(`the check finds ${kind}`, async (t) => {
    for (const [name, [records, more]] of Object.entries(stories))
      t.strictSame(kindsIn(records, more), kind === 'nothing wrong' ? [] : [kind], name);
  });
}

await t.test('each planted bug still finds the code that it patches, and names a fault', async (t) => {
  for (const [name, bug] of Object.entries(BREAKS)) t.ok(patched(bug).size > 0 && bug.by in FAULTS, name);
});

await t.test('a run of 500 faults is one whole deck, with at least three of each kind', async (t) => {
  t.equal(deckFor('postgres').length, 500);
  t.strictSame(
    Object.keys(FAULTS).filter((name) => FAULTS[name].times < 3),
    [],
  );
});

await t.test('a card waits for one that it clashes with, and later cards pass it', async (t) => {
  const card = (name, holds, spares = []) => ({ name, holds, spares });
  const cards = [card('a', ['x']), card('b', [], ['x']), card('c', ['y']), card('d', [], ['x'])];
  const events = [];
  await playCards(cards, 3, async ({ name }) => {
    events.push(name);
    await Promise.resolve();
    events.push(`${name} ends`);
  });
  t.strictSame(events, ['a', 'c', 'a ends', 'c ends', 'b', 'd', 'b ends', 'd ends']);
});
