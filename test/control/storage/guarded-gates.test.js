import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { BANK_PROTO, bankFiles } from '../../support/grpc-skill.js';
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

await t.test('one person cannot make such a gate yield, or open a way round it', async (t) => {
  const w = await countersign.workspace(t, { skills: {} });
  const gate = (requires, matches, more) => ({ requires, matches, binds: [], ...more });
  const gates = {
    broad: gate('change', 'PATCH /{resource}', { fallback: true, host_group: 'main' }),
    narrow: gate('remove', 'DELETE /{key*}', { only: {} }),
    start: gate('upload', 'POST /{key*}'),
    draft: gate('draft', 'PATCH /drafts', { risk: 'low', host_group: 'side' }),
  };
  const part = { matches: 'PUT /*', only: { has: ['query:part'] } };
  const skill = {
    name: 'own',
    hosts: { main: ['a.example.com', 'b.example.com'], side: ['c.example.com'] },
    unlisted: 'ask',
    unlisted_headers: ['Act-As'],
    token_paths: ['/token'],
    allow: [{ ...part, after: { requires: 'upload', method: 'POST' } }, 'PATCH /search'],
    gates,
  };
  const save = (more) => w.admin.call('PUT', '/v1/skills/own', { files: skillFiles({ ...skill, ...more }) });
  await w.admin.post('/v1/skills', { files: skillFiles(skill) });
  await w.admin.put('/v1/approval-routes/high', { role_ids: [], approvers: 2 });

  const allowing = (entry) => ({ allow: [...skill.allow, entry] });
  const mild = (...rest) => ({ gates: { ...gates, mild: { ...gate(...rest), risk: 'low' } } });
  for (const [name, more] of Object.entries({
    'an allow entry under a fallback': allowing('PATCH /keys'),
    'a milder gate under a fallback': mild('tidy', 'PATCH /keys'),
    'an allow entry around only': allowing('DELETE /*'),
    'one for any method': allowing({ matches: 'ANY /*', when: { 'query:zz': '1' } }),
    'a milder gate around only': mild('tidy', 'DELETE /{key*}', { free: ['query:zz'], fallback: true }),
    "a host in a milder gate's group": { hosts: { ...skill.hosts, side: ['c.example.com', 'a.example.com'] } },
    'a host that leaves the group': { hosts: { main: ['a.example.com'], side: ['b.example.com', 'c.example.com'] } },
    'another group': { gates: { ...gates, broad: { ...gates.broad, host_group: 'side' } } },
    'a new only': { gates: { ...gates, start: { ...gates.start, only: {} } } },
    'a new fallback': { gates: { ...gates, start: { ...gates.start, fallback: true } } },
    'no after': { allow: [part, 'PATCH /search'] },
    'a milder start for after': mild('upload', 'POST /other'),
    'no unlisted_headers': { unlisted_headers: [] },
    'no token_paths': { token_paths: undefined },
  })) {
    t.match(await save(more), { status: 409, text: /Nothing was saved.*needs two people/ }, name);
  }

  const stricter = { ...gates, narrow: { ...gates.narrow, binds: ['key'] }, read: gate('read', 'GET /keys') };
  const saved = await save({ gates: stricter, allow: [skill.allow[0]], token_paths: ['/token', '/login'] });
  t.equal(saved.status, 200, 'more bound, less allowed, and a gate for another method');
});

await t.test('nor change how such a gate reads a gRPC message', async (t) => {
  const w = await countersign.workspace(t, { skills: {} });
  const files = bankFiles({ name: 'own' });
  const save = (from, to) =>
    w.admin.call('PUT', '/v1/skills/own', { files: { ...files, 'bank.proto': BANK_PROTO.replace(from, to) } });
  await w.admin.post('/v1/skills', { files });
  await w.admin.put('/v1/approval-routes/high', { role_ids: [], approvers: 2 });
  t.match(await save('int64 pence = 2', 'int64 pence = 20; int64 other = 2'), {
    status: 409,
    text: /needs two people/,
  });
  t.match(await save('string text = 1', 'string text = 2'), { status: 200 }, 'but the response is not its concern');
});
