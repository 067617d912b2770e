/** Whatever has happened before it, `explain` says of a request what the proxy then does with it. */
import assert from 'node:assert/strict';
import t from 'tap';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { SEED } from '../support/seeded.js';
import { CHARGE, GATES } from '../support/skills.js';
import { startUpstream } from '../support/upstream.js';
import { casesFrom } from './cases.js';

const WORKSPACES = 6;
const REQUESTS = 100;
const SKILL = {
  allow: ['POST /search'],
  gates: {
    ...GATES,
    charge: { ...CHARGE, idempotency: 'header:Idempotency-Key' },
    tool: { ...CHARGE, matches: 'POST /tools', when: { name: 'charge' }, binds: ['name', 'account', 'pence'] },
  },
};

const countersign = await startCountersign(t, {
  store: QUICK_STORE,
  settings: { limits: { drain: '100ms', open_approvals_per_agent: 1000 } },
});
const reached = new Set();

/** `billing` has the skill. `bare` and `made` have only its host, and `browser` has a wildcard on both ports. */
async function setUp(t, { chance }) {
  const [upstream, other] = [await startUpstream(t, { tls: false }), await startUpstream(t, { tls: false })];
  const wildcards = [upstream, other].map(({ host }) => host.replace('localhost', '*'));
  const w = await countersign.workspace(t, {
    upstream,
    skills: { payments: { ...SKILL, unlisted: chance(0.25) ? 'refuse' : undefined } },
    agent: { hosts: [other.host], approve_new_hosts: true },
    agents: { bare: { skills: [], hosts: [upstream.host] }, browser: { skills: [], hosts: wildcards } },
  });
  await w.admin.post('/v1/agents', { id: 'made', hosts: [upstream.host] });
  return { w, other };
}

function aRequest({ pick, chance }, { w, other }) {
  const charge = () => ({
    account: pick(['a', 'a', 'a', 'b']),
    pence: pick([100, 100, 2500, 4999, 5000, '5']),
    ...(chance(0.05) && { bcc: 'x' }),
  });
  const headers = chance(0.4) ? { 'Idempotency-Key': 'one' } : {};
  const payout = { invoice: 'in_1', cents: pick([100, 200, 300]) };
  const requests = [
    ...Array(4).fill({ path: '/charges', body: charge(), headers }),
    { path: '/tools', body: [charge(), charge()].map((each) => ({ name: 'charge', ...each })) },
    { path: '/wallets/w1/payouts', body: payout },
    { path: pick(['/v2/charges', '/v2/charges', '/search', '/x/../charges']), body: charge() },
    { origin: other.url, path: '/notes', ...(chance(0.3) ? { method: 'GET' } : { body: { text: 'Hello' } }) },
  ];
  const { body, ...request } = pick(requests);
  return { origin: w.upstream.url, method: 'POST', headers: {}, body: JSON.stringify(body), ...request };
}

async function compare(t, cases) {
  const { pick, chance } = cases;
  const scene = await setUp(t, cases);
  const { w, other } = scene;
  let policy = await w.policy({ per_turn: 3, per_day: 12, daily_totals: { GBP: 20_000 }, max_risk: 'low' });
  const changes = [
    () => w.edit(policy, { mode: pick(['on', 'on', 'trial']) }),
    () => w.edit(policy, { limit: pick([null, { currency: 'GBP', under: 3000 }]), per_day: pick([4, 100]) }),
    () => w.edit(policy, { conditions: pick([[], [{ field: 'account', op: '=', value: 'a' }]]) }),
    () => w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: pick([200, 6000]) } }),
    async () => (await w.revoke(policy), (policy = await w.policy({ per_turn: 2, per_day: 100 }))),
  ];

  // A token sees one change. Were a second to undo it, the answer would hang on when the proxy last traded in.
  const callers = new Map();
  async function callerOf(agent_id) {
    if (!callers.has(agent_id))
      callers.set(agent_id, await (chance(0.7) ? w.withKey(agent_id) : w.inTurn({ agent_id })));
    return callers.get(agent_id);
  }

  let letOut = 0;
  async function send({ agent_id, origin, method, path, headers, body }) {
    const caller = await callerOf(agent_id);
    const question = { agent_id, turn_id: caller.turnId, method, url: origin + path, headers, body };
    const said = await w.admin.post('/v1/explain', question);
    const [last] = (await w.admin.get('/v1/records?limit=1')).items;
    const answer = await caller.with({ url: origin }).send(method, path, { headers, body });

    const { items } = await w.admin.get('/v1/records?limit=4');
    const records = items.slice(0, last ? items.findIndex(({ id }) => id === last.id) : undefined);
    const via = ['person', 'policy'].find((each) => records.some((record) => record.via === each)) ?? 'ungated';
    assert.deepEqual(
      [said.decision, said.code, said.reason],
      answer.status === 200 ? [via, null, null] : ['refused', answer.code, answer.reason ?? null],
      `explain and the proxy differ: ${JSON.stringify({ question, said, answer: answer.text })}`,
    );
    if (answer.status === 200) letOut += 1;
    const [{ requires } = {}] = said.gates;
    const outcome = said.code ?? said.decision;
    for (const what of [outcome, said.reason, `${agent_id} ${requires} ${outcome}`, `${requires} ${outcome}`])
      reached.add(what);
    if (records.some(({ retry_of }) => retry_of)) reached.add('retry');
    return answer;
  }

  for (let count = 0; count < REQUESTS; count += 1) {
    const request = {
      agent_id: pick(['billing', 'billing', 'browser', 'browser', 'bare', 'made']),
      ...aRequest(cases, scene),
    };
    const answer = await send(request);
    const isAnswered = answer.code === 'approval_required' && chance(0.4);
    if (isAnswered) {
      const extent = request.path.endsWith('payouts') && chance(0.5) ? 'unit' : 'call';
      await w.answer(answer, chance(0.85) ? 'approve' : 'decline', { extent });
    }
    if (isAnswered || chance(0.2)) await send(request);
    if (isAnswered) await send(request);
    if (chance(0.08)) {
      await pick(changes)();
      for (const [id, caller] of callers)
        if (caller.turnId && (caller.changes = (caller.changes ?? 0) + 1) > 1) callers.delete(id);
    }
  }
  t.equal(w.sent().length + other.received.length, letOut, 'explain itself sent nothing');
}

for (let index = 0; index < WORKSPACES; index++) {
  await t.test(`explain agrees with the proxy in workspace ${index} (SEED=${SEED})`, (t) =>
    compare(t, casesFrom(`${SEED} explain ${index}`)),
  );
}

await t.test(`the cases reach every kind of answer (SEED=${SEED})`, async (t) => {
  t.comment([...reached].join(', '));
  const askedAndApproved = [
    'reach',
    'payout',
    'billing unlisted',
    'bare charge',
    'made charge',
    'browser charge',
    'browser write',
  ].flatMap((act) => [`${act} approval_required`, `${act} person`]);
  const others = [
    'ungated',
    'policy',
    'retry',
    'approval_declined',
    'request_ambiguous',
    'over_per_turn',
    'over_max_risk',
  ];
  for (const what of [...askedAndApproved, ...others]) t.ok(reached.has(what), what);
});
