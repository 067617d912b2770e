import t from 'tap';
import { resolveGatePolicies } from '#src/engine/policies/resolve.js';
import { bandedGate, policyOf, termsOf } from '../../support/policies.js';
import { CHARGE } from '../../support/skills.js';

const charge = bandedGate(CHARGE);
const policy = (id, terms, state) => policyOf(id, [charge.gate], terms, state);

const BY_RISK = { selector: 'risk', requires: null, max_risk: 'high' };
const BY_OPERATION = { selector: 'operation', skill_id: 'payments', matches: CHARGE.matches };
const EXCLUDE = { effect: 'exclude', mode: null };
const where = (field, op, value) => ({ conditions: [{ field, op, value }] });

const ids = (commitments) => commitments.map(({ policy_id }) => policy_id);

/** The coverage with each commitment as its policy's id, and without empty lists. */
function resolve(policies, { at = charge, agent = 'billing', ceiling = 'high' } = {}) {
  const { live, trial, ...rest } = resolveGatePolicies(at, agent, policies, ceiling);
  return { ...(live.length > 0 && { live: ids(live) }), ...(trial.length > 0 && { trial: ids(trial) }), ...rest };
}

await t.test('a policy covers only the gates that it selects, for the agents that it names', async (t) => {
  t.strictSame(resolve([]), {});
  t.strictSame(resolve([policy('p')]), { live: ['p'] });
  t.strictSame(resolve([policy('p', { requires: 'refund' })]), {});
  t.strictSame(resolve([policy('p', { ...BY_OPERATION, skill_id: 'other' })]), {});
  t.strictSame(resolve([policy('p', { agent_id: 'support' })]), {});
  t.strictSame(resolve([policy('p', { agent_id: 'support' })], { agent: 'support' }), { live: ['p'] });
});

await t.test('a policy lets nothing out until it is on and a person has accepted the gate', async (t) => {
  t.strictSame(resolve([policy('p', { mode: 'trial' })]), { trial: ['p'] });
  t.strictSame(resolve([policy('p', {}, { accepted: new Set() })]), { trial: ['p'] });
});

await t.test('the most specific policy wins, in whichever order they were written', async (t) => {
  const ladder = [BY_RISK, {}, BY_OPERATION]
    .flatMap((selector) => [selector, { ...selector, agent_id: 'billing' }])
    .map((terms, index) => policy(`p${index}`, terms));
  for (const [index, { id }] of ladder.entries()) {
    const some = ladder.slice(0, index + 1);
    t.strictSame([resolve(some), resolve(some.toReversed())], [{ live: [id] }, { live: [id] }], id);
  }
});

await t.test('a new policy in trial displaces nothing', async (t) => {
  const policies = [policy('broad'), policy('narrow', { ...BY_OPERATION, mode: 'trial' })];
  t.strictSame(resolve(policies), { live: ['broad'], trial: ['narrow'] });
});

await t.test('a policy that has been on keeps a broader one off, whatever became of it', async (t) => {
  const beside = (terms, state) => resolve([policy('broad'), policy('narrow', { ...BY_OPERATION, ...terms }, state)]);
  t.strictSame(beside({ mode: 'trial' }, { was_on: true }), { trial: ['narrow'] }, 'back in trial');
  t.strictSame(beside({}, { lapsed: true }), { gap: 'policy_withdrawn' }, 'lapsed');
  t.strictSame(beside({ expires_at: '2000-01-01T00:00:00.000Z' }), { live: ['narrow'] }, 'expired');
  t.strictSame(beside(where('absent', '=', 'x')), { held_by: 'narrow' }, 'unable to test the gate');
  const earlier = [termsOf({ ...BY_OPERATION, agent_id: 'billing' })];
  t.strictSame(beside({ agent_id: 'support' }, { earlier }), { held_by: 'narrow' }, 'moved to another agent');
});

await t.test('equally specific policies cancel out, unless no request can satisfy both', async (t) => {
  const forAccounts = (id, ...accounts) => policy(id, where('account', 'in', accounts));
  t.strictSame(resolve([policy('a'), policy('b')]), { gap: 'policy_tie' });
  t.strictSame(resolve([forAccounts('a', 'x', 'y'), forAccounts('b', 'y')]), { gap: 'policy_tie' });
  t.strictSame(resolve([forAccounts('a', 'x'), forAccounts('b', 'y')]), { live: ['a', 'b'] });
  t.strictSame(resolve([policy('a'), policy('b', { mode: 'trial' })]), { live: ['a'] });
});

await t.test('an exclusion beats a more specific policy, for the agents that it names', async (t) => {
  const policies = [policy('p', BY_OPERATION), policy('x', { ...EXCLUDE, agent_id: 'billing' })];
  t.strictSame(resolve(policies), { gap: 'excluded' });
  t.strictSame(resolve(policies, { agent: 'support' }), { live: ['p'] });
});

await t.test('an exclusion by risk still holds a gate whose bands have moved out of it', async (t) => {
  const at = { ...charge, bands: {} };
  const exclusion = (held) => policy('x', { ...BY_RISK, ...EXCLUDE, max_risk: 'low' }, { held: new Set(held) });
  t.strictSame(resolve([policy('p'), exclusion([])], { at }), { live: ['p'] });
  t.strictSame(resolve([policy('p'), exclusion([charge.gate.key])], { at }), { gap: 'excluded' });
});

await t.test('no policy covers a gate that always takes a person', async (t) => {
  const purge = { requires: 'charge', matches: 'POST /purge', binds: [] };
  for (const at of [bandedGate({ ...CHARGE, auto: 'never' }), bandedGate(purge)])
    t.strictSame(resolve([policyOf('p', [at.gate])], { at }), { gap: 'never_automatic' });
});

await t.test('a condition, a sum, a limit or a total that the gate cannot meet is never skipped', async (t) => {
  for (const terms of [
    where('account', '<', 5),
    { sum_per_day: { field: 'account', max: 5 } },
    { limit: { currency: 'EUR', under: 5 } },
    { daily_totals: { EUR: 5 } },
  ])
    t.strictSame(resolve([policy('p', terms)]), { held_by: 'p' }, JSON.stringify(terms));
});

await t.test("the tighter of the ceiling and the policy's own bound applies", async (t) => {
  const boundOf = (max_risk, ceiling) =>
    resolveGatePolicies(charge, 'billing', [policy('p', { max_risk })], ceiling).live[0].max_risk;
  t.strictSame([boundOf('low', 'high'), boundOf('high', 'medium'), boundOf(null, 'low')], ['low', 'medium', 'low']);
  t.strictSame(resolve([policy('p')], { ceiling: 'none' }), { gap: 'over_max_risk' });
  t.strictSame(resolve([policy('p')], { ceiling: 'medium', at: { ...charge, bands: {} } }), { gap: 'over_max_risk' });
});

await t.test("a commitment's hash changes with all that it rests on, and not with the agent", async (t) => {
  const hashOf = (each, { at = charge, agent = 'billing', ceiling = 'high' } = {}) =>
    resolveGatePolicies(at, agent, [each], ceiling).live[0].hash;
  const hashes = [
    hashOf(policy('p')),
    hashOf(policy('q')),
    hashOf(policy('p', { per_day: 101 })),
    hashOf(policy('p', where('pence', '<', 5))),
    hashOf(policy('p', { expires_at: '2031-01-01T00:00:00.000Z' })),
    hashOf(policy('p', {}, { version: 2 })),
    hashOf(policy('p', {}, { author_id: 'per_other' })),
    hashOf(policy('p'), { ceiling: 'medium' }),
    hashOf(policy('p'), { at: { ...charge, bands: { low: 1 } } }),
  ];
  t.equal(new Set(hashes).size, hashes.length);
  t.equal(hashOf(policy('p'), { agent: 'support' }), hashes[0]);
});

await t.test("a commitment has only its own gate's currency among its caps, and a limit below the floor", async (t) => {
  const terms = { daily_totals: { GBP: 900, EUR: 800 }, limit: { currency: 'GBP', under: 9_000_000 } };
  const [{ caps, limit }] = resolveGatePolicies(charge, 'billing', [policy('p', terms)], 'high').live;
  t.strictSame(
    caps.map(({ meter, max }) => `${meter} ${max}`),
    ['count 10', 'count 100', 'money:GBP 900'],
  );
  t.equal(limit, CHARGE.floor.high);
});
