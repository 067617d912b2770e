import t from 'tap';
import { onEachStore } from '../support/countersign.js';
import { CHARGE } from '../support/skills.js';

const CALL = { account: 'a', pence: 100 };

/** Every way in which a policy stops being committed on the same terms. None of these tells the proxy anything. */
const WITHDRAWALS = {
  revoked: ({ w, policy }) => w.revoke(policy),
  expired: ({ w, policy }) => w.admin.post(`/v1/approval-policies/${policy.id}/expire`),
  edited: ({ w, policy }) => w.edit(policy, { conditions: [{ field: 'pence', op: '<', value: 100 }] }),
  'put back in trial': ({ w, policy }) => w.edit(policy, { mode: 'trial' }),
  'left without its author': ({ w, author }) => w.admin.delete(`/v1/people/${author.id}`),
  'overridden by an exclusion': ({ w }) => w.policy({ effect: 'exclude', selector: 'risk', max_risk: 'high' }),
  'shadowed by a more specific policy': ({ w }) =>
    w.policy({ agent_id: 'billing', conditions: [{ field: 'account', op: '=', value: 'b' }] }),
  'tied with another': ({ w }) => w.policy(),
  'put above the ceiling': ({ w }) => w.admin.put('/v1/settings', { auto_approve_max_risk: 'none' }),
  'under a changed band': ({ w }) => w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } }),
};

await onEachStore(t, async (t, countersign) => {
  for (const [how, withdraw] of Object.entries(WITHDRAWALS)) {
    await t.test(`once a policy is ${how}, the very next request does not get it`, async (t) => {
      const w = await countersign.workspace(t);
      const author = how.includes('author') ? await w.person('admin') : w.admin;
      const policy = await w.policy({ max_risk: 'low' }, author);
      const [turn, key] = [await w.inTurn(), await w.withKey()];
      const socket = await turn.tunnel();
      t.teardown(() => socket.destroy());
      await turn.post('/charges', CALL, { socket });
      await key.post('/charges', CALL);

      await withdraw({ w, policy, author });
      t.has(await turn.post('/charges', CALL, { socket }), { code: 'approval_required', reason: 'policy_withdrawn' });
      t.equal((await key.post('/charges', CALL)).code, 'approval_required');
      t.equal(w.sent().length, 2);
    });
  }

  await t.test('a changed gate withdraws a policy; changed prose and changes to other policies do not', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy();
    const agent = await w.inTurn();
    const skill = countersign.files.skills[w.skillIds.payments];
    skill.prose = 'Reworded.';
    await countersign.reload();
    await w.revoke(await w.policy({ requires: 'archive' }));
    await w.policy({ mode: 'trial', agent_id: 'billing' });
    t.equal((await agent.post('/charges', CALL)).status, 200);

    skill.gates = { charge: { ...CHARGE, free: ['note', 'destination'] } };
    await countersign.reload();
    t.equal((await agent.post('/charges', CALL)).code, 'approval_required');
    t.equal((await (await w.withKey()).post('/charges', CALL)).reason, 'in_trial');
    t.equal(w.sent().length, 1);
  });

  await t.test(
    'an edited policy reaches a key on its new terms at once, and a token only in the next turn',
    async (t) => {
      const w = await countersign.workspace(t);
      const policy = await w.policy();
      const [turn, key] = [await w.inTurn(), await w.withKey()];
      await Promise.all([turn.get('/'), key.get('/')]);
      await w.edit(policy, { per_day: 2000 });
      t.equal((await turn.post('/charges', CALL)).reason, 'policy_withdrawn');
      t.equal((await key.post('/charges', CALL)).status, 200);
      t.equal((await (await w.inTurn()).post('/charges', CALL)).status, 200);
      t.match(await w.records(), [{ policy_version: 2 }, { policy_version: 2 }]);
    },
  );
});
