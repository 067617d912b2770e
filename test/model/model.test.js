/** The proxy, the engine and the ledger together must agree with model.js on every generated request. */
import assert from 'node:assert/strict';
import t from 'tap';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { SEED } from '../support/seeded.js';
import { AGENTS, casesFrom } from './cases.js';
import { chosen, DAY, judge, room } from './model.js';
import { startStory } from './story.js';

const WORKSPACES = 18;
const ROUNDS = 8;
const REQUESTS_A_ROUND = 7;
/** Each change, by how often it is made. */
const ODDS = {
  add: 2,
  twin: 2,
  rival: 2,
  edit: 3,
  revoke: 2,
  exclude: 2,
  bands: 3,
  ceiling: 1,
  publish: 1,
  accept: 1,
  people: 2,
  move: 1,
  stop: 1,
  start: 1,
  line: 1,
};
const CHANGES = Object.entries(ODDS).flatMap(([change, odds]) => Array(odds).fill(change));
const CAPS = ['over_per_turn', 'over_per_day', 'over_sum_per_day', 'over_daily_total'];

const countersign = await startCountersign(t, {
  store: QUICK_STORE,
  settings: { limits: { drain: '100ms', open_approvals_per_agent: 1000 } },
});
const reached = {};
const note = (what) => (reached[what] = (reached[what] ?? 0) + 1);

async function compare(t, cases) {
  const { chance, pick } = cases;
  const { w, world, change } = await startStory(t, countersign, cases);
  const bodiesLetOut = [];
  let turns = {};

  async function turnOf(agent) {
    if (turns[agent]) return turns[agent];
    const isKey = chance(0.4);
    const client = await (isKey ? w.withKey(agent) : w.inTurn({ agent_id: agent }));
    const began = isKey ? undefined : structuredClone({ ...world, past: [] });
    return (turns[agent] = { id: client.keyId ?? client.turnId, agent, client, began, changes: 0 });
  }

  async function send({ agent, path, body }) {
    const turn = await turnOf(agent);
    const { calls, cap, policy } = judge(world, { turn, path, body });
    const { status, code, reason } = await turn.client.post(path, body);

    // Which of several other causes a refusal names is not the model's business.
    const real = status === 200 ? 'let out' : CAPS.includes(reason) ? reason : code;
    const expected = calls ? 'let out' : (cap ?? 'approval_required');
    if (real !== expected) {
      const scene = { agent, path, body, reason, began: turn.began?.policies, ...world };
      assert.fail(`the model says "${expected}" and Countersign "${real}": ${JSON.stringify(scene)}`);
    }
    note(reason ?? 'let out');
    if (calls) bodiesLetOut.push(JSON.stringify(body));
    for (const call of calls ?? []) {
      world.past.push(call);
      note(`let out by ${world.policies.find(({ id }) => id === call.policy).selector}`);
      if (world.policies.find(({ id }) => id === call.policy).limit) note('let out under its own limit');
      if (call.gate.amount) note(`let out in ${call.gate.amount.currency}`);
    }
    if (calls?.length > 1) note('let out by two gates');
    return { agent, path, body, real, policy };
  }

  /** Mostly for a gate that has a policy, with figures at the edges of its conditions and of what its caps have left. */
  function aRequest() {
    const all = AGENTS.flatMap((agent) => world.gates.map((gate) => ({ agent, gate })));
    const hopeful = all.filter(({ agent, gate }) => chosen(world, agent, gate).length > 0);
    const { agent, gate } = pick(hopeful.length > 0 && chance(0.8) ? hopeful : all);
    const edges = chosen(world, agent, gate).flatMap((policy) => {
      const left = room(world, policy, world.past, { gate });
      return [
        left.over_sum_per_day,
        left.over_daily_total,
        policy.limit?.under,
        ...policy.conditions.flatMap(({ value }) => value),
      ];
    });
    const body = cases.body(world, gate, edges.filter(Number.isFinite));
    return { agent, path: gate.matches.replace('POST ', ''), body };
  }

  /** A key's turn rolls by the clock and a token's ends by it, so every agent starts afresh. */
  async function moveClock(to) {
    await countersign.stopClock(t, (world.now = to));
    turns = {};
  }

  /** Sends a capped request again a millisecond before its policy's oldest call leaves the day, and just as it does. */
  async function crossTheEdge(capped) {
    const oldest = world.past.find(({ policy, at }) => policy === capped.policy && world.now - at < DAY);
    if (!oldest) return;
    await moveClock(oldest.at + DAY - 1);
    const before = await send(capped);
    await moveClock(oldest.at + DAY);
    const after = await send(capped);
    if (CAPS.includes(before.real) && after.real === 'let out') note('let out at exactly 24 hours');
  }

  await change('add');
  await change('add');
  for (let round = 0; round < ROUNDS; round++) {
    const results = [];
    for (let each = 0; each < REQUESTS_A_ROUND; each++) results.push(await send(aRequest()));
    const capped = results.findLast(({ real }) => CAPS.includes(real) && real !== 'over_per_turn');
    if (capped && chance(0.5)) await crossTheEdge(capped);
    else if (chance(0.25)) await moveClock(world.now + (pick([1, 6, 12, 23]) * DAY) / 24);

    await change(pick(CHANGES));
    // A token sees one change. Were a second to undo it, the answer would hang on when the proxy last traded in.
    for (const { agent, began } of Object.values(turns)) if (began && turns[agent].changes++ > 0) delete turns[agent];
    // Whatever was let out last is the likeliest to be let out wrongly now.
    const last = results.findLast(({ real }) => real === 'let out');
    if (last) await send(last);
  }

  t.strictSame(w.sent(), bodiesLetOut, 'upstream received what the model let out, and nothing else');
  t.strictSame(
    (await w.records()).map(({ policy_id, at }) => [policy_id, Date.parse(at)]).toReversed(),
    world.past.map(({ policy, at }) => [policy, at]),
    'each gate has a record, which names the policy that the model chose',
  );
}

for (let index = 0; index < WORKSPACES; index++) {
  await t.test(`Countersign agrees with the model in workspace ${index} (SEED=${SEED})`, (t) =>
    compare(t, casesFrom(`${SEED} ${index}`)),
  );
}

await t.test(`the cases reach every way out and every refusal (SEED=${SEED})`, async (t) => {
  t.comment(JSON.stringify(reached));
  const ways = [
    'by risk',
    'by act',
    'by operation',
    'by two gates',
    'under its own limit',
    'in GBP',
    'in JPY',
    'in KWD',
    'at exactly 24 hours',
  ];
  const refusals = [
    'no_policy',
    'never_automatic',
    'excluded',
    'policy_tie',
    'in_trial',
    'policy_withdrawn',
    'undeclared_field',
    'conditions_not_met',
    'over_max_risk',
    ...CAPS,
  ];
  for (const what of [...ways.map((way) => `let out ${way}`), ...refusals]) t.ok(reached[what], what);
});
