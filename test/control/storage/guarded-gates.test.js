import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { ARCHIVE, CHARGE, skillFiles } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });

await t.test("one person cannot edit away a gate of the workspace's own that needs two", async (t) => {
  const w = await countersign.workspace(t, { skills: {} });
  const hosts = [w.upstream.host];
  const filesOf = (gates, more) => ({ files: skillFiles({ name: 'own', hosts, gates, ...more }) });
  const save = (gates, more) => w.admin.call('PUT', '/v1/skills/own', filesOf(gates, more));
  await w.admin.post('/v1/skills', filesOf({ CHARGE, ARCHIVE }));
  await w.admin.post('/v1/skills', filesOf({}, { name: 'open' }));
  await w.admin.post('/v1/agents', { id: 'mine', skills: ['own'] });
  await w.admin.put('/v1/approval-routes/medium', { role_ids: [], exclude_requester: true });
  await w.admin.put('/v1/approval-routes/high', { role_ids: [], approvers: 2 });

  const weakenings = {
    'wider bands': () => save({ charge: { ...CHARGE, bands: { low: 5000, medium: 400_000 } } }),
    'a lower risk': () => save({ charge: { ...CHARGE, risk: 'medium', bands: { low: 5000 } } }),
    'other units': () => save({ charge: { ...CHARGE, amount: { ...CHARGE.amount, minor_units: 3 } } }),
    'another path': () => save({ charge: { ...CHARGE, matches: 'POST /elsewhere' } }),
    'another host': () => save({ CHARGE }, { hosts: ['api.example.com'] }),
    'a payee that is no longer bound': () => save({ charge: { ...CHARGE, binds: ['pence'], free: ['account'] } }),
    'a wildcard without the skill': () =>
      w.admin.call('PUT', '/v1/agents/mine', { skills: [], hosts: [hosts[0].replace(/^[^:]+/, '*')] }),
    'no gate': () => save({ ARCHIVE }),
    'the host without the skill': () => w.admin.call('PUT', '/v1/agents/mine', { skills: [], hosts }),
    'a new agent with another skill': () => w.admin.call('POST', '/v1/agents', { id: 'other', skills: ['open'] }),
  };
  for (const [name, attempt] of Object.entries(weakenings))
    t.match(await attempt(), { status: 409, text: /Nothing was saved.*needs two people/ }, name);
  const held = await (await w.withKey('mine')).post('/charges', { account: 'a', pence: 300_000 });
  t.match(await w.approve(held), [{ status: 'open', approvers_needed: 2 }]);

  const stricter = { ...CHARGE, bands: { low: 10, medium: 20_000 }, binds: [...CHARGE.binds, 'reason'] };
  t.equal((await save({ stricter })).status, 200, 'a stricter gate, and the removal of one that needs one person');
  t.equal((await w.admin.call('POST', '/v1/agents', { id: 'other', skills: ['own', 'open'] })).status, 201);
  for (const agent of ['mine', 'other']) await w.admin.delete(`/v1/agents/${agent}`);
  t.equal((await w.admin.call('DELETE', '/v1/skills/own')).status, 409, 'or it could come back without its gate');
});
