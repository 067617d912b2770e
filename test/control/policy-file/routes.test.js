import t from 'tap';
import { withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { answered, charges, outcomes } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t);
const SMALL = { name: 'small', selector: 'act', requires: 'charge', per_turn: 9, per_day: 9, mode: 'on' };

const fileWith = (parts) => ({ policies: [], bands: [], routes: {}, version: 1, ...parts });
const exported = async (w) => (await w.admin.get('/v1/policy-file')).file;
const plan = (w, file) => w.admin.post('/v1/policy-file/plan', { file });
const apply = (who, file, more) => who.post('/v1/policy-file/apply', { file, ...more });
const policiesOf = (w) => w.admin.list('/v1/approval-policies');
const confirm = (who, { proposal }) => who.call('POST', `/v1/policy-proposals/${proposal.id}/confirm`, {});
const keyOf = async (w, authorities = ['policies:propose']) =>
  withKey(countersign.control, (await w.admin.post('/v1/keys', { name: 'CI', authorities })).key);

await t.test('a file applied twice changes nothing the second time, and an edit keeps the count', async (t) => {
  const w = await countersign.workspace(t);
  const other = { ...SMALL, name: 'archives', requires: 'archive' };
  const first = { ...SMALL, per_day: 2, limit: { under: '30 GBP' } };
  t.equal((await apply(w.admin, fileWith({ policies: [first, other] }))).outcome, 'applied');
  const before = await exported(w);
  await countersign.shiftClock(t, '1 hour');
  t.equal((await apply(w.admin, fileWith({ policies: [other, first] }))).outcome, 'unchanged');
  t.strictSame(await exported(w), before, 'it is not renewed');

  const agent = await w.inTurn();
  t.strictSame(await outcomes(agent, charges(3000, 1, 2)), ['over_max_risk', 'sent', 'sent']);
  await apply(w.admin, fileWith({ policies: [{ ...SMALL, per_day: 3 }, other] }));
  t.strictSame(await outcomes(await w.inTurn(), charges(3001, 4)), ['sent', 'over_per_day'], 'the limit is gone');
  t.equal((await exported(w)).policies[1].expires_at, before.policies[1].expires_at);
});

await t.test('expired and lapsed policies and lapsed bands export and plan as no change', async (t) => {
  const w = await countersign.workspace(t, {
    agents: { temp: {} },
    skills: { payments: {}, spare: { gates: { charge: { ...CHARGE, matches: 'POST /spare' } } } },
  });
  const operation = { skill_id: w.skillIds.spare, requires: 'charge', matches: 'POST /spare' };
  await w.policy({ agent_id: 'temp' });
  await w.policy({ selector: 'operation', ...operation });
  await w.admin.post(`/v1/approval-policies/${(await w.policy()).id}/expire`);
  await w.admin.put('/v1/approval-bands', { ...operation, bands: { low: 1234 } });
  delete w.settings.agents.temp;
  w.settings.agents.billing.skills = [w.skillIds.payments];
  delete countersign.files.skills[w.skillIds.spare];
  await countersign.reload();

  const file = await exported(w);
  t.strictSame(
    file.policies.map(({ name }) => name),
    ['charge', 'charge-2', 'charge-temp'],
  );
  t.strictSame(file.bands, [{ ...operation, low_under: '12.34 GBP' }]);
  t.strictSame((await plan(w, file)).changes, []);
  file.policies[1].per_day = 4;
  t.equal((await apply(w.admin, file)).outcome, 'applied', 'an unchanged past expiry is no fault');
  t.equal((await policiesOf(w))[0].status, 'expired');
});

await t.test('an export applies to another workspace', async (t) => {
  const [w, other] = [await countersign.workspace(t), await countersign.workspace(t)];
  await w.policy({ limit: { currency: 'GBP', under: 2050 }, daily_totals: { GBP: 9000 } });
  await w.policy({ effect: 'exclude', requires: 'payout' });
  await w.admin.post(`/v1/approval-policies/${(await w.policy({ requires: 'archive' })).id}/expire`);
  await w.admin.put('/v1/approval-bands', { currency: 'JPY', bands: { low: 500 } });
  await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  await apply(other.admin, await exported(w));
  t.strictSame(await exported(other), await exported(w));
});

await t.test("a key's file is one proposal, however often it is applied, and a newer one replaces it", async (t) => {
  const w = await countersign.workspace(t);
  const [ci, second] = [await keyOf(w), await keyOf(w)];
  const file = fileWith({ policies: [SMALL] });
  const older = await apply(ci, fileWith({ policies: [{ ...SMALL, per_day: 50 }] }));
  const made = await apply(ci, file, { why: 'Reviewed' });
  t.equal((await apply(ci, file)).proposal.id, made.proposal.id);
  t.strictSame(
    (await w.admin.list('/v1/policy-proposals')).map(({ status }) => status),
    ['open', 'superseded'],
  );
  t.equal((await confirm(w.admin, older)).status, 409);
  t.strictSame(await policiesOf(w), []);
  t.match(await w.admin.get(`/v1/policy-proposals/${made.proposal.id}`), {
    why: 'Reviewed',
    changes: [{ key: 'small', evidence: { headline: String }, exposure: { after: [{ currency: 'GBP' }] } }],
  });

  const rival = await apply(second, fileWith({ policies: [SMALL], bands: [{ currency: 'GBP', low_under: '1 GBP' }] }));
  t.equal((await confirm(w.admin, made)).status, 201);
  t.equal((await confirm(w.admin, rival)).status, 409);
  t.equal((await apply(ci, file)).outcome, 'unchanged');
  t.equal((await policiesOf(w)).length, 1);
  t.equal((await ci.call('POST', '/v1/policy-file/plan', { file })).status, 403, 'proposing is not reading');
  t.equal((await (await keyOf(w, ['read'])).call('POST', '/v1/policy-file/apply', { file })).status, 403);
});

await t.test('a plan changes nothing, and judges each change with the others in place', async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'decline', charges(7000));
  const file = fileWith({
    policies: [{ ...SMALL, max_risk: 'low' }],
    bands: [{ currency: 'GBP', low_under: 'GBP 80' }],
  });
  const { changes } = await (await keyOf(w, ['read'])).post('/v1/policy-file/plan', { file });
  t.match(changes, [
    {
      amounts: [
        /from £50.00 to under £80.00: was medium risk, becomes low/,
        /£80.00 to under £200.00: was medium risk, becomes high/,
      ],
    },
    {
      after: /^Charges under £80/,
      evidence: { replay: { declined_but_would_approve: 1 } },
      exposure: { after: [{ request: { display: '£79.99' } }] },
    },
  ]);
  t.strictSame(await exported(w), fileWith({}));
});

await t.test('a stale file says what it would switch back on or bring back, and a stale plan is a 409', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  const [archive, payout] = [await w.policy({ requires: 'archive' }), await w.policy({ requires: 'payout' })];
  const file = await exported(w);
  const { fingerprint } = await plan(w, file);
  await outcomes(await w.inTurn(), charges(100));
  await w.admin.post(`/v1/records/${(await w.records())[0].id}/dispute`, { reason: 'Wrong' });
  await w.revoke(archive);
  await w.admin.post(`/v1/approval-policies/${payout.id}/expire`);

  const cautions = Object.fromEntries((await plan(w, file)).changes.map((each) => [each.key, each.cautions]));
  t.match(cautions, {
    charge: [/switches back on a policy that a dispute by .* stopped/],
    archive: [/brings back a policy that .* revoked/],
    payout: [/switches back on a policy that .* stopped/],
  });
  t.equal((await w.admin.call('POST', '/v1/policy-file/apply', { file, fingerprint })).status, 409);
});

await t.test('a changed exclusion is replaced under its name, and the plan says what that releases', async (t) => {
  const w = await countersign.workspace(t);
  const exclusion = { name: 'never', effect: 'exclude', selector: 'act', requires: 'charge' };
  await apply(w.admin, fileWith({ policies: [SMALL, exclusion] }));
  const file = fileWith({ policies: [SMALL, { ...exclusion, requires: 'payout' }] });
  t.match((await plan(w, file)).changes, [{ cautions: [/final/, /“small” starts to approve charges/] }]);
  await apply(w.admin, file);
  t.strictSame((await plan(w, file)).changes, []);
});

await t.test('one person cannot get round a route that needs two', async (t) => {
  const w = await countersign.workspace(t);
  const second = await w.person('approver');
  const routes = { low: { approvers: 2 } };
  const file = fileWith({ policies: [SMALL], routes });
  t.match(await plan(w, file), { people_needed: 1, left_waiting: ['small'] });
  t.match(await apply(w.admin, file), { outcome: 'applied', waiting: [{ name: 'small' }] });

  const loosened = fileWith({ policies: [SMALL] });
  t.equal((await plan(w, loosened)).people_needed, 2);
  await apply(w.admin, loosened);
  const held = await apply(w.admin, loosened);
  t.equal(held.outcome, 'proposed');
  t.not((await outcomes(await w.inTurn(), charges(1)))[0], 'sent');
  await confirm(second, held);
  t.strictSame(await outcomes(await w.inTurn(), charges(2)), ['sent']);
});

await t.test('applying an edit does not accept a gate that waits', async (t) => {
  const w = await countersign.workspace(t);
  await apply(w.admin, fileWith({ policies: [SMALL] }));
  countersign.files.skills[w.skillIds.payments].gates = { ...GATES, more: { ...CHARGE, matches: 'POST /more' } };
  await countersign.reload();
  await apply(w.admin, fileWith({ policies: [{ ...SMALL, per_day: 20 }] }));
  t.match(await policiesOf(w), [{ per_day: 20, waiting: [{ matches: 'POST /more' }] }]);
});

await t.test('a new entry whose act no skill has is a fault, and an entry that is already there is not', async (t) => {
  const w = await countersign.workspace(t);
  const exclusion = { name: 'never', effect: 'exclude', selector: 'act', requires: 'payouts' };
  for (const entry of [exclusion, { ...SMALL, requires: 'Payout' }])
    await t.rejects(
      apply(w.admin, fileWith({ policies: [entry] })),
      /requires: no skill .*nearest one is .*payout.*add/,
    );
  t.strictSame(await policiesOf(w), []);

  await w.policy({ effect: 'exclude', requires: 'later' });
  await w.policy({ requires: 'later' });
  const file = await exported(w);
  t.equal((await apply(w.admin, file)).outcome, 'unchanged');
  file.policies[1].mode = 'trial';
  t.equal((await apply(w.admin, file)).outcome, 'applied');
  file.policies[0].agent_id = 'billing';
  await t.rejects(plan(w, file), /no skill has the act/);
});

await t.test('only a missing version suggests that the file was cut short', async (t) => {
  const w = await countersign.workspace(t);
  await t.rejects(plan(w, fileWith({ version: '1' })), /must be the number 1, without quotes/);
  await t.rejects(plan(w, fileWith({ version: undefined })), /cut short/);
});

await t.test('the queue names the one change that is proposed, or counts several', async (t) => {
  const w = await countersign.workspace(t);
  const ci = await keyOf(w);
  const subjects = async () => (await w.admin.list('/v1/queue')).map(({ subject }) => subject);
  const routes = { high: { role_ids: ['admin'] } };
  await apply(ci, fileWith({ routes }));
  t.strictSame(await subjects(), ['A change to who answers high-risk requests']);
  await apply(ci, fileWith({ routes, policies: [SMALL] }));
  t.strictSame(await subjects(), ['2 proposed changes']);
  t.equal((await apply(ci, fileWith({}))).outcome, 'unchanged');
  t.strictSame(await subjects(), [], 'a file that matches the workspace withdraws the proposal');
});
