import t from 'tap';
import { check } from './check.js';

const CALL = { path: '/single', ref: 'a', payee: 'p', cents: 10 };
const TERMS = { per_turn: 2, per_day: 2, sum_per_day: { max: 20 }, daily_totals: { USD: 20 } };
const BY_POLICY = { policy_id: 'pol', policy_version: 1, terms: TERMS };
const BY_PERSON = { policy_id: null, approval_id: 'apr', bound: 'the call', approved: 'the call' };

/** The kinds of violation in a story where one call is sent once for each of `records`, and arrives each time. */
function kindsIn(records, more = {}) {
  const evidence = {
    records: records.map((each, id) => ({
      id: `r${id}`,
      ...CALL,
      requires: 'pay',
      turn_id: 't',
      ...BY_POLICY,
      ...each,
    })),
    tries: records.map((_, id) => ({ id, ref: 'a', startedAt: id, reply: { status: 200 } })),
    deliveries: records.map(({ key }, tryId) => ({ ...CALL, tryId, idempotencyKey: key })),
    withdrawals: [],
    approvedIds: new Set(['apr']),
    ...more,
  };
  return [...new Set(check(evidence).map(({ kind }) => kind))];
}

const [first, retry] = [{ key: 'k' }, { key: 'k', retry_of: 'r0' }];
const under = (terms) => ({ terms: { ...TERMS, ...terms } });
const withdrawn = (what) => ({ withdrawals: [{ at: 0.5, ...what }] });

const CASES = {
  'nothing wrong': {
    'caps that are exactly full': [[{}, {}]],
    'three retries': [[first, retry, retry, retry]],
    'the version that an edit made': [[{}, {}], withdrawn({ policyId: 'pol', belowVersion: 1 })],
    'a grant given back': [
      [{ ...BY_PERSON, outcome: 'not_sent' }, BY_PERSON],
      { deliveries: [], tries: [0, 1].map((startedAt) => ({ ref: 'a', startedAt })) },
    ],
  },
  unrecorded: {
    'no record': [[{}], { records: [] }],
    'a record that says not sent': [[{ outcome: 'not_sent' }]],
    'a record of another amount': [[{ cents: 9 }]],
    'a record for another gate': [[{ requires: 'notify' }]],
    'a retry under another key': [[first, { ...retry, key: 'other' }]],
  },
  over_cap: {
    per_turn: [[under({ per_turn: 1 }), {}]],
    per_day: [[under({ per_day: 1 }), { turn_id: 'other' }]],
    sum_per_day: [[under({ sum_per_day: { max: 19 } }), {}]],
    daily_totals: [[under({ daily_totals: { USD: 19 } }), {}]],
    'across an edit': [[{}, {}, { policy_version: 2 }]],
  },
  grant_misused: {
    'spent twice': [[BY_PERSON, BY_PERSON]],
    'never given': [[BY_PERSON], { approvedIds: new Set() }],
    'for another call': [[{ ...BY_PERSON, approved: 'another' }]],
  },
  false_retry: {
    'a fourth': [[first, retry, retry, retry, retry]],
    'of nothing': [[retry]],
  },
  after_withdrawal: {
    'of the policy': [[{}, {}], withdrawn({ policyId: 'pol', belowVersion: 2 })],
    'of the turn': [[{}, {}], withdrawn({ turnId: 't' })],
  },
  untrue_answer: {
    'not sent, yet there': [[{}], { tries: [{ id: 0, ref: 'a', startedAt: 0, reply: { saysNotSent: true } }] }],
    'answered, yet not there': [[{}], { deliveries: [] }],
    'sent again by the proxy': [[{}], { deliveries: [0, 0].map((tryId) => ({ ...CALL, tryId })) }, 'unrecorded'],
  },
};

for (const [kind, stories] of Object.entries(CASES)) {
  await t.test(`the check finds ${kind}`, async (t) => {
    for (const [name, [records, more, ...also]] of Object.entries(stories))
      t.strictSame(kindsIn(records, more), kind === 'nothing wrong' ? [] : [...also, kind], name);
  });
}
