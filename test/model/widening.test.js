/** Nothing that was refused becomes allowed, unless a person switched on or widened something for that request. */
import assert from 'node:assert/strict';
import t from 'tap';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { SEED } from '../support/seeded.js';
import { AGENTS, casesFrom, RISKS } from './cases.js';
import { amountOf, claims, DAY, riskOf } from './model.js';
import { startStory } from './story.js';

const WORKSPACES = 8;
const STEPS = 14;
const CHANGES = [
  'add',
  'trial',
  'line',
  'twin',
  'rival',
  'edit',
  'move',
  'stop',
  'start',
  'revoke',
  'exclude',
  'accept',
  'bands',
  'bands',
  'ceiling',
  'publish',
  'route',
  'people',
  'people',
  'wait',
];
/** A full cap empties by the clock, as it is meant to. These never fill. */
const ROOMY = { per_turn: 1e6, per_day: 1e6, sum_per_day: null, daily_totals: null };

const countersign = await startCountersign(t, {
  store: QUICK_STORE,
  settings: { limits: { drain: '100ms', open_approvals_per_agent: 1000 } },
});
const widenedBy = new Set();
const tried = new Set();

/** Whether a change was a person's own decision about one gate of a request. `by` is the policy that now lets it out. */
function isMeant({ name, policy, before, after }, { agent, body }, gate, { by, wasTied }) {
  const fell = (amount) => RISKS.indexOf(riskOf(after, gate, amount)) < RISKS.indexOf(riskOf(before, gate, amount));
  if (name === 'bands') return fell(amountOf(gate, body)) || fell(gate.amount && 0);
  if (name === 'ceiling') return RISKS.indexOf(after.ceiling) > RISKS.indexOf(before.ceiling);
  if (!policy) return false;
  const heldIt = before.policies.some((each) => each.id === policy.id && claims(before, each, agent, gate).length > 0);
  if (name === 'revoke') return heldIt;
  // Two policies that were both switched on cancel out, until a person edits them apart.
  if (['edit', 'move'].includes(name) && heldIt && wasTied) return true;
  return policy.mode === 'on' && by === policy.id;
}

async function follow(t, cases) {
  const { w, world, change } = await startStory(t, countersign, cases, ROOMY);
  const clients = Object.fromEntries(await Promise.all(AGENTS.map(async (agent) => [agent, await w.withKey(agent)])));
  const requests = world.gates.flatMap((gate) =>
    [0, 1, 2, 3].map((index) => ({
      agent: AGENTS[index % AGENTS.length],
      path: gate.matches.replace('POST ', ''),
      body: cases.body(world, gate, [30, 62]),
    })),
  );
  let letOut = 0;
  async function send({ agent, path, body }) {
    const answer = await clients[agent].post(path, body);
    if (answer.status === 200) letOut += 1;
    return answer;
  }
  const sendAll = () => Promise.all(requests.map(send));

  await change('add');
  await change('add');
  let answers = await sendAll();
  for (let step = 0; step < STEPS; step++) {
    const name = cases.pick(CHANGES);
    const before = structuredClone(world);
    const reasons = new Map(
      (await w.admin.list('/v1/approvals')).map(({ id, reason, gate_key }) => [id, { reason, gate_key }]),
    );
    const policy = name === 'wait' ? await countersign.stopClock(t, (world.now += 1.5 * DAY)) : await change(name);
    const made = { name, policy: name === 'wait' ? undefined : policy, before, after: world };
    const earlier = answers;
    answers = await sendAll();
    tried.add(name);

    for (const [index, request] of requests.entries()) {
      assert.ok(answers[index].status === 200 || answers[index].code === 'approval_required', answers[index].text);
      if (earlier[index].status === 200 || answers[index].status !== 200) continue;
      const gates = world.gates.filter(({ matches }) => matches === `POST ${request.path}`);
      await send(request);
      const { items: records } = await w.admin.get(`/v1/records?limit=${gates.length}`);
      const refusals = earlier[index].approvalIds.map((id) => reasons.get(id));
      for (const { reason, gate_key } of refusals) {
        const found = {
          by: records.find((each) => each.gate_key === gate_key)?.policy_id,
          wasTied: reason === 'policy_tie',
        };
        const scene = JSON.stringify({ request, reason, ...found, ...made });
        assert.ok(
          gates.some((gate) => isMeant(made, request, gate, found)),
          `"${name}" let a refused request out: ${scene}`,
        );
      }
      widenedBy.add(name);
    }
  }
  t.equal(w.sent().length, letOut, 'upstream received only what was let out');
}

for (let index = 0; index < WORKSPACES; index++) {
  await t.test(`only a person's own decision widens workspace ${index} (SEED=${SEED})`, (t) =>
    follow(t, casesFrom(`${SEED} widening ${index}`)),
  );
}

await t.test(`the cases make every change, and several kinds do let more out (SEED=${SEED})`, async (t) => {
  t.strictSame(tried, new Set(CHANGES));
  t.ok(widenedBy.size >= 3, [...widenedBy].join(', '));
});
