import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { CHARGE, skillFiles } from '../../support/skills.js';

const countersign = await startCountersign(t);
const CALL = { account: 'a', pence: 100 };
const filesFor = (w, more) => ({ files: skillFiles({ name: 'own', hosts: [w.upstream.host], ...more }) });

await t.test("a workspace's own skill gates its own agent, and every version of each is kept", async (t) => {
  const w = await countersign.workspace(t);
  const author = await w.person('operator');
  const first = await author.post('/v1/skills', filesFor(w));
  await author.post('/v1/agents', { id: 'intern', skills: ['own'] });
  const agent = await w.withKey('intern');
  t.equal((await agent.post('/charges', CALL)).reason, 'no_policy');
  await w.policy({ agent_id: 'intern' });

  await author.put('/v1/skills/own', filesFor(w, { prose: 'Reworded.' }));
  t.equal((await agent.post('/charges', CALL)).status, 200, 'prose needs no new acceptance');
  await author.put('/v1/skills/own', filesFor(w, { gates: { charge: { ...CHARGE, free: ['to'] } } }));
  t.equal((await agent.post('/charges', CALL)).reason, 'in_trial', 'a changed gate does');

  t.equal((await w.admin.list('/v1/skills/own/versions')).length, 3);
  t.has(await w.admin.get(`/v1/skills/own/versions/${first.version}`), {
    ...filesFor(w),
    published_by: { id: author.id },
  });
  await author.put('/v1/agents/intern', { skills: ['own'], hosts: ['Docs.Example.com'] });
  t.match(await w.admin.list('/v1/agents/intern/versions'), [
    { version: 2, settings: { hosts: ['docs.example.com'] } },
    { version: 1 },
  ]);
});

await t.test("what the operator's files declare is read-only, and its names are taken", async (t) => {
  const w = await countersign.workspace(t);
  const name = w.skillIds.payments;
  for (const [status, ...call] of [
    [403, 'PUT', `/v1/skills/${name}`, filesFor(w, { name, gates: {} })],
    [403, 'DELETE', `/v1/skills/${name}`],
    [409, 'POST', '/v1/skills', filesFor(w, { name, gates: {} })],
    [403, 'PUT', '/v1/agents/billing', {}],
    [403, 'DELETE', '/v1/agents/billing'],
    [409, 'POST', '/v1/agents', { id: 'billing' }],
    ...['credentials', 'tunnel_hosts', 'service_accounts'].map((key) => [
      400,
      'POST',
      '/v1/agents',
      { id: 'x', [key]: [] },
    ]),
  ]) {
    t.equal((await w.admin.call(...call)).status, status, call.slice(0, 2).join(' '));
  }
  t.equal((await (await w.withKey()).post('/charges', CALL)).code, 'approval_required');
});

await t.test('a faulty skill is refused with its file and line, and the old version stays', async (t) => {
  const w = await countersign.workspace(t);
  const { version } = await w.admin.post('/v1/skills', filesFor(w));
  const faulty = filesFor(w, { gates: { charge: { ...CHARGE, bnds: [] } } });
  await t.rejects(w.admin.put('/v1/skills/own', faulty), /400.*charge\.md:\d+: .*bnds/);
  await t.rejects(w.admin.post('/v1/agents', { id: 'x', skills: ['missing'] }), /there is no skill/);
  t.equal((await w.admin.get('/v1/skills/own')).version, version);
});

await t.test("a skill in use cannot be removed, and a removed agent's credentials never come back", async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/skills', filesFor(w));
  const intern = { id: 'intern', skills: ['own'] };
  await w.admin.post('/v1/agents', intern);
  await w.policy();
  const holders = [await w.withKey('intern'), await w.inTurn({ agent_id: 'intern' })];
  for (const agent of holders) await agent.get('/');
  t.equal((await w.admin.call('DELETE', '/v1/skills/own')).status, 409);

  await w.admin.delete('/v1/agents/intern');
  await w.admin.post('/v1/agents', intern);
  for (const agent of holders) await t.rejects(agent.post('/charges', CALL), { status: 407 });
  t.strictSame(await w.records(), []);
});
