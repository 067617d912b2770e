/** What a policy says about itself, and why a request was held, in the words that a person would use. */
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { outcomes } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';

const countersign = await startCountersign(t);
const REFUND = { ...CHARGE, requires: 'refund', matches: 'POST /refunds', show: { account: 'Customer' } };
const withGates = (t, gates) => countersign.workspace(t, { skills: { payments: { gates } }, agents: { support: {} } });

await t.test('a policy reads as it would be said, and its cap per turn is per hour only if that is true', async (t) => {
  const w = await withGates(t, { refund: REFUND });
  await w.withKey('support');
  const line = { requires: 'refund', currency: 'GBP', low: 2000, daily_total: 20_000, agent_id: 'support', mode: 'on' };
  const policy = await w.admin.post('/v1/approval-policies/one-line', { ...line, per_turn: 10, per_day: 50 });
  t.equal(policy.name, 'Refunds under £20 by support');
  t.match(
    policy.summary,
    /^Refunds under £20 by support go out by themselves, up to 10 refunds an hour, 50 refunds a day and £200 a day, until \d+ \w+ \d{4}\.$/,
  );

  const summary = async () => (await w.admin.get(`/v1/approval-policies/${policy.id}`)).summary;
  await w.withKey('support');
  t.match(await summary(), 'up to 10 refunds an hour (for each key that an agent connects with),');
  await w.inTurn({ agent_id: 'support' });
  t.match(await summary(), 'up to 10 refunds in one run of the agent,');
});

await t.test(
  "a field goes by the skill's label in the summary, the approval, the explanation and the replay",
  async (t) => {
    const w = await withGates(t, { refund: REFUND });
    const policy = await w.policy({ requires: 'refund', conditions: [{ field: 'account', op: '=', value: 'a' }] });
    t.match(policy.summary, 'when Customer is "a"');

    const why = 'its policy requires that Customer is "a"';
    const body = { account: 'b', pence: 4100 };
    t.equal((await w.approvalOf(await (await w.withKey()).post('/refunds', body))).why, why);
    const request = {
      agent_id: 'billing',
      method: 'POST',
      url: `${w.upstream.url}/refunds`,
      body: JSON.stringify(body),
    };
    const headers = { 'content-type': 'application/json' };
    t.equal((await w.admin.post('/v1/explain', { ...request, headers })).why, why);
    const { replay } = await w.admin.get(`/v1/approval-policies/${policy.id}/evidence`);
    t.hasStrict(replay.items, [{ why, labels: { account: 'Customer' }, money: { display: '£41.00' } }]);
  },
);

await t.test('what a policy covers names the fields that still send a request to a person', async (t) => {
  const refund = { ...REFUND, binds: ['account', 'pence', 'force'], must_test: ['account'] };
  const w = await withGates(t, { refund });
  const policy = await w.policy({ requires: 'refund' });
  t.strictSame(policy.coverage[0].untested, ['Customer', 'Force']);
  const agent = await w.withKey();
  const bodies = [{ pence: 1, account: 'a' }, { pence: 2, force: true }, { pence: 3 }];
  t.strictSame(await outcomes(agent, bodies, '/refunds'), ['conditions_not_met', 'conditions_not_met', 'sent']);

  const edited = await w.edit(policy, { conditions: [{ field: 'account', op: '=', value: 'a' }] });
  t.strictSame(edited.coverage[0].untested, ['Force']);
});

await t.test('a policy that approves nothing does not say that requests go out', async (t) => {
  const w = await countersign.workspace(t);
  const summaryOf = async ({ id }) => (await w.admin.get(`/v1/approval-policies/${id}`)).summary;
  const idle = /^If it were in force, charges by any agent would go out by themselves/;
  const [policy, twin] = [await w.policy(), await w.policy()];
  t.match(await summaryOf(policy), idle, 'tied');
  await w.revoke(twin);
  t.match(await summaryOf(twin), idle, 'revoked');
  t.match(await summaryOf(policy), /^Charges by any agent go out by themselves/);
  await w.admin.post(`/v1/approval-policies/${policy.id}/expire`);
  t.match(await summaryOf(policy), idle, 'expired');

  const exclusion = await w.policy({ effect: 'exclude' });
  await w.revoke(exclusion);
  t.equal(await summaryOf(exclusion), 'If it were in force, charges by any agent would always go to a person.');
});

await t.test('no two policies, and no two rows of bands, have the same name', async (t) => {
  const w = await withGates(t, { charge: CHARGE, 'late-fee': { ...CHARGE, matches: 'POST /fees' }, refund: REFUND });
  const skill_id = w.skillIds.payments;
  const first = await w.policy();
  await w.revoke(first);
  const others = [await w.policy(), await w.policy({ selector: 'operation', skill_id, matches: 'POST /fees' })];
  t.strictSame(
    [first, ...others].map(({ name }) => name),
    ['Charges', 'Charges, no. 2', `Charges (only Late fee in ${skill_id})`],
  );
  t.strictSame((await w.admin.get('/v1/approval-bands')).operations.map(({ name }) => name).toSorted(), [
    `Charges in GBP (Charge in ${skill_id})`,
    `Charges in GBP (Late fee in ${skill_id})`,
    'Refunds in GBP',
  ]);
});
