/** A policy's standing must say what the proxy then does. */
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { answered, charges, outcomes } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t);
const POLICIES = '/v1/approval-policies';
const ANY_RISK = { selector: 'risk', max_risk: 'high' };

const standingOf = async (w, { id }) => (await w.admin.get(`${POLICIES}/${id}`)).standing;
const charge = async (w, path) => (await outcomes(await w.inTurn(), charges(100), path))[0];

await t.test('a trial under a broader policy that is on does not say that people are asked', async (t) => {
  const w = await countersign.workspace(t);
  const trial = await w.policy({ mode: 'trial' });
  t.match(await standingOf(w, trial), { state: 'trial', headline: 'people are asked' });
  t.equal(await charge(w), 'in_trial');

  const broad = await w.policy(ANY_RISK);
  t.match(await standingOf(w, trial), {
    state: 'trial',
    headline: 'another policy approves such requests',
    reasons: [{ why: `“${broad.name}” approves charges`, policy_id: broad.id }],
  });
  t.equal(await charge(w), 'sent');

  await w.edit(trial, { mode: 'on' });
  await w.edit(trial, { mode: 'trial' });
  t.match(await standingOf(w, trial), { headline: 'people are asked' }, 'once it has been on, it blocks the other');
  t.equal(await charge(w), 'in_trial');
  t.match(await standingOf(w, broad), { state: 'partly', reasons: [{ policy_id: trial.id }] });
});

await t.test('a policy that is switched on but approves nothing says so, and why', async (t) => {
  const ceiling = (w, level) => w.admin.put('/v1/settings', { auto_approve_max_risk: level });
  for (const [obstruct, why, reason] of [
    [(w) => w.policy(), 'It ties with “Charges, no. 2” on charges', 'policy_tie'],
    [(w) => ceiling(w, 'none'), 'this workspace has switched auto-approval off', 'over_max_risk'],
    [(w) => w.policy({ effect: 'exclude' }), 'The exclusion “Always ask about charges”', 'excluded'],
    [(w) => charge(w), 'It has reached a daily limit', 'over_per_day'],
    [(w) => w.policy({ agent_id: 'billing', max_risk: 'low', daily_totals: { EUR: 1 } }), 'more specific', 'no_policy'],
  ]) {
    const w = await countersign.workspace(t);
    const policy = await w.policy({ per_day: 1 });
    t.hasStrict(policy.standing, { state: 'approving', reasons: [] });
    await obstruct(w);
    t.match(await standingOf(w, policy), { state: 'blocked', reasons: [{ why }] }, why);
    t.equal(await charge(w), reason);
  }
});

await t.test('a ceiling that stops only the larger amounts is mentioned', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
  const { standing, coverage } = await w.policy();
  t.match(standing, { state: 'approving', reasons: [{ why: 'Larger charges go to a person' }] });
  t.match(coverage, [{ applies: 'yes', largest: { display: '£49.99' } }]);
  t.strictSame(await outcomes(await w.inTurn(), charges(4999, 5000)), ['sent', 'over_max_risk']);
});

await t.test('a preview lists every operation that a risk takes in, and an exception stays with people', async (t) => {
  const gates = { ...GATES, 'late-fee': { ...CHARGE, matches: 'POST /fees' } };
  const w = await countersign.workspace(t, { skills: { payments: { gates } } });
  const skill_id = w.skillIds.payments;
  const terms = { selector: 'risk', max_risk: 'medium', per_turn: 9, per_day: 9, except: [{ requires: 'payout' }] };
  const { coverage, summary } = await w.admin.post(`${POLICIES}/preview`, terms);
  t.match(summary, 'requests of medium risk or lower by any agent, except payouts, would go out');
  t.strictSame(coverage.map(({ title, applies, largest }) => [title, applies, largest?.display]).toSorted(), [
    [`Archive in ${skill_id}`, 'yes', undefined],
    [`Charge in ${skill_id}`, 'yes', '£199.99'],
    [`Late fee in ${skill_id}`, 'yes', '£199.99'],
    [`Payout in ${skill_id}`, 'no', undefined],
  ]);

  await w.policy(ANY_RISK);
  const policy = await w.policy({ except: [{ requires: 'charge', skill_id, matches: 'POST /fees' }] });
  t.match(policy.summary, `except Late fee in ${skill_id},`);
  t.strictSame([await charge(w), await charge(w, '/fees')], ['sent', 'no_policy'], 'no broader policy takes it over');

  await w.edit(policy, { except: undefined, per_day: 5 });
  t.equal(await charge(w, '/fees'), 'no_policy', 'an edit that does not mention it keeps it');
  await w.edit(policy, { except: [] });
  t.equal(await charge(w, '/fees'), 'sent');

  await t.rejects(w.policy({ except: [{ requires: 'chrage' }] }), /400.*except\[0\]: no service has such requests/);
  await t.rejects(w.policy({ except: [{ requires: 'charge', skill_id }] }), /400.*both skill_id and matches/);
  await t.rejects(w.policy({ effect: 'exclude', except: [{ requires: 'charge' }] }), /400.*except: an exclusion/);
});

await t.test('what revoking would release is known beforehand', async (t) => {
  const w = await countersign.workspace(t);
  const broad = await w.policy(ANY_RISK);
  const exclusion = await w.policy({ effect: 'exclude' });
  const ifRevoked = async ({ id }) => (await w.admin.get(`${POLICIES}/${id}/if-revoked`)).released;
  t.strictSame(await ifRevoked(broad), []);
  t.hasStrict(await ifRevoked(exclusion), [{ policy_id: broad.id, operations: 'charges' }]);
  t.equal(await charge(w), 'excluded');
  await w.revoke(exclusion);
  t.equal(await charge(w), 'sent');
});

await t.test('a trial marks only the requests that the same policy approves once it is on', async (t) => {
  const bodies = charges(400, 401, 402, 50, 51);
  for (const caps of [
    { per_turn: 1 },
    { per_day: 2 },
    { daily_totals: { GBP: 860 } },
    { sum_per_day: { field: 'pence', max: 460 } },
  ]) {
    const [live, trying] = [await countersign.workspace(t), await countersign.workspace(t)];
    await live.policy(caps);
    const sent = (await outcomes(await live.withKey(), bodies)).map((outcome) => outcome === 'sent');

    const { id } = await trying.policy({ ...caps, mode: 'trial' });
    const approvals = await answered(trying, 'approve', bodies);
    t.strictSame(
      approvals.map(({ would_auto_approve }) => would_auto_approve === id),
      sent,
      JSON.stringify(caps),
    );
    t.equal((await trying.admin.get(`${POLICIES}/${id}/evidence`)).trial.asked, sent.filter(Boolean).length);
  }
});

await t.test("asking again uses no more of a trial's cap, and two agents cannot both take the last", async (t) => {
  const w = await countersign.workspace(t, { agents: { support: {} } });
  const { id } = await w.policy({ mode: 'trial', per_day: 2 });
  const agents = [await w.withKey(), await w.withKey('support')];
  const marked = async () => (await w.admin.get(`${POLICIES}/${id}/evidence`)).trial.asked;
  await outcomes(agents[0], charges(1, 1, 1));
  t.equal(await marked(), 1);
  await Promise.all(charges(2, 3, 4, 5).map((body, index) => agents[index % 2].post('/charges', body)));
  t.equal(await marked(), 2);
});
