/** A test with `if_present` passes a request that lacks the field, and nothing else that the plain test would stop. */
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { outcomes } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';

const countersign = await startCountersign(t);
const MAIL = { requires: 'email', matches: 'POST /emails', binds: ['to[]', 'cc[]'], must_test: ['cc[]'], risk: 'low' };
const [OURS, THEIRS] = ['a@example.com', 'a@example.org'];

const withGates = (t, gates) => countersign.workspace(t, { skills: { payments: { gates } } });
const atOurs = (field, more) => ({ field, op: 'email_domain_in', value: ['example.com'], ...more });
const OPTIONAL = { if_present: true };

await t.test('"to, and any cc, at our domain" sends mail with no cc, and holds every other cc', async (t) => {
  const w = await withGates(t, { mail: MAIL });
  const policy = await w.policy({ requires: 'email', conditions: [atOurs('to[]'), atOurs('cc[]', OPTIONAL)] });
  t.match(policy.summary, 'every To is an address at example.com and every Cc, if there is one, is an address at');
  const agent = await w.withKey();
  const mails = (...extras) => extras.map((extra) => ({ to: [OURS], ...extra }));

  const allowed = mails({}, { cc: [] }, { cc: [OURS] });
  t.strictSame(await outcomes(agent, allowed, '/emails'), ['sent', 'sent', 'sent']);
  const others = mails(
    { cc: [THEIRS] },
    { cc: [OURS, THEIRS] },
    { cc: THEIRS },
    { cc: { 0: THEIRS } },
    { cc: [[THEIRS]] },
    { cc: [null] },
    { cc: [`${'a'.repeat(40_000)}@example.org`] },
    { CC: [THEIRS] },
    { 'cc[]': THEIRS },
    { to: undefined, cc: [OURS] },
  );
  await outcomes(agent, others, '/emails');
  t.strictSame(w.sent().map(JSON.parse), allowed);

  await w.edit(policy, { conditions: [atOurs('to[]'), atOurs('cc[]', { if_present: false })] });
  t.strictSame(await outcomes(agent, mails({}), '/emails'), ['conditions_not_met']);
  const { conditions } = await w.admin.get(`/v1/approval-policies/${policy.id}`);
  t.strictSame(conditions, [atOurs('to[]'), atOurs('cc[]')], 'false is not stored, so older proxies can read it');
});

await t.test('in a batch, one item cannot hide behind the others that lack the field', async (t) => {
  const w = await withGates(t, { batch: { ...MAIL, binds: ['[].to[]', '[].cc[]'], must_test: ['[].cc[]'] } });
  await w.policy({ requires: 'email', conditions: [atOurs('[].to[]'), atOurs('[].cc[]', OPTIONAL)] });
  const [plain, outside] = [{ to: [OURS] }, { to: [OURS], cc: [THEIRS] }];
  const batches = [
    [plain, plain],
    [plain, outside],
  ];
  t.strictSame(await outcomes(await w.withKey(), batches, '/emails'), ['sent', 'conditions_not_met']);
});

await t.test('a missing amount or a null is never taken for an optional field', async (t) => {
  const w = await withGates(t, { charge: CHARGE });
  const conditions = [
    { field: 'pence', op: '<', value: 100, ...OPTIONAL },
    { field: 'account', op: '=', value: 'a', ...OPTIONAL },
  ];
  await w.policy({ conditions });
  t.strictSame(await outcomes(await w.withKey(), [{ pence: 1 }, { account: 'a' }, { pence: 1, account: null }]), [
    'sent',
    'conditions_not_met',
    'conditions_not_met',
  ]);
});

await t.test('two optional tests with no value in common still tie, since a request can pass both', async (t) => {
  const w = await withGates(t, { charge: CHARGE });
  for (const value of ['a', 'b']) await w.policy({ conditions: [{ field: 'account', op: '=', value, ...OPTIONAL }] });
  t.strictSame(await outcomes(await w.withKey(), [{ pence: 1 }]), ['policy_tie']);
});

await t.test('inside a free field, where a value could go by another name, it covers nothing', async (t) => {
  const w = await withGates(t, { mail: { ...MAIL, binds: ['headers.cc'], must_test: undefined, free: ['headers'] } });
  const policy = await w.policy({ requires: 'email', conditions: [atOurs('headers.cc', OPTIONAL)] });
  t.match(policy, { standing: { state: 'blocked' }, warnings: ['cannot check all of its conditions'] });
  await outcomes(await w.withKey(), [{ headers: { copy: THEIRS } }, {}], '/emails');
  t.strictSame(w.sent(), []);
});
