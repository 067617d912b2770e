import t from 'tap';
import { withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t);
const CALL = { account: 'a', pence: 100 };
const POLICY = { selector: 'act', requires: 'charge', per_turn: 5, per_day: 5, mode: 'on' };

async function proposerIn(w, authorities = ['policies:propose', 'read']) {
  const key = withKey(countersign.control, (await w.admin.post('/v1/keys', { name: 'advisor', authorities })).key);
  const propose = (terms) =>
    key.call('POST', '/v1/policy-proposals', { policy: { ...POLICY, ...terms }, why: 'Routine' });
  return { key, propose };
}

await t.test('a proposal does nothing until a person confirms it, and then it is theirs', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  await w.decline(await agent.post('/charges', { ...CALL, pence: 7 }));
  const { key, propose } = await proposerIn(w);
  const { json: proposal } = await propose();
  t.has(proposal, { status: 'open', evidence: { replay: { declined_but_would_approve: 1 } } });
  t.match(await w.admin.list('/v1/queue'), [{ kind: 'proposal', id: proposal.id }]);

  const confirm = `/v1/policy-proposals/${proposal.id}/confirm`;
  t.equal((await key.call('POST', confirm)).status, 403);
  t.equal((await (await w.person('approver')).call('POST', confirm)).status, 403);
  t.equal((await agent.post('/charges', CALL)).reason, 'no_policy');

  const person = await w.person('admin');
  const answers = await Promise.all([person.call('POST', confirm), person.call('POST', confirm)]);
  t.strictSame(new Set(answers.map(({ status }) => status)), new Set([201, 409]));
  t.equal((await agent.post('/charges', CALL)).status, 200);
  t.match(await w.records(), [{ via: 'policy', by: { id: person.id } }]);
  t.equal((await w.admin.list('/v1/approval-policies')).length, 1);
});

await t.test('a person may confirm into trial, or decline', async (t) => {
  const w = await countersign.workspace(t);
  const { propose } = await proposerIn(w);
  const [first, second] = [(await propose()).json.id, (await propose()).json.id];
  t.equal((await w.admin.post(`/v1/policy-proposals/${first}/confirm`, { mode: 'trial' })).status, 'trial');
  t.equal((await w.admin.post(`/v1/policy-proposals/${second}/decline`)).status, 'declined');
  t.equal((await w.admin.call('POST', `/v1/policy-proposals/${second}/confirm`)).status, 409);
  t.strictSame(await w.admin.list('/v1/queue'), []);
});

await t.test('one that tests anything but bound fields is refused with the fields that it could test', async (t) => {
  const w = await countersign.workspace(t);
  const { propose } = await proposerIn(w);
  for (const field of ['classified_as_spam', 'note']) {
    const { status, json } = await propose({ conditions: [{ field, op: '=', value: true }] });
    t.equal(status, 400);
    t.match(json.message, 'A policy can check: Account and Amount');
    t.strictSame(json.error.testable, ['account', 'pence']);
  }
  t.strictSame(await w.admin.list('/v1/policy-proposals'), []);
});

await t.test('a key that may not read learns no history by proposing', async (t) => {
  const w = await countersign.workspace(t);
  const { propose } = await proposerIn(w, ['policies:propose']);
  t.has(await propose(), { status: 201, json: { evidence: null } });
});
