import t from 'tap';
import { apiClient } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { documentWith, INTEGER, object, shop, taking, TEXT } from '../../support/openapi.js';

const countersign = await startCountersign(t);
const [PREVIEW, PUBLISH] = ['/v1/skill-imports/preview', '/v1/skill-imports'];
const source = (w, document = shop()) => ({ name: 'shop', server: w.upstream.url, document: JSON.stringify(document) });

await t.test('a preview publishes nothing, and what a person confirms gates real requests', async (t) => {
  const w = await countersign.workspace(t);
  const { operations, replaces } = await w.admin.post(PREVIEW, source(w));
  t.equal((await w.admin.call('GET', '/v1/skills/shop')).status, 404);

  const { approval } = operations.find(({ file }) => file === 'create-refund.md');
  const edits = { 'create-refund.md': { ...approval, bands: { low: 2000 } }, 'search-products.md': null };
  await w.admin.post(PUBLISH, { ...source(w), replaces, edits });
  await w.admin.post('/v1/agents', { id: 'clerk', skills: ['shop'] });
  await w.policy({ requires: 'refund', max_risk: 'low' });
  const clerk = await w.withKey('clerk');

  t.equal((await clerk.post('/refunds', { order: 'a', amount_pence: 1999, note: 'late' })).status, 200);
  t.equal((await clerk.post('/products/search', { text: 'tea' })).status, 200);
  for (const [path, body, reason] of [
    ['/refunds', { order: 'a', amount_pence: 2000 }, 'over_max_risk'],
    ['/refunds', { order: 'a', amount_pence: 1, to: 'b' }, 'undeclared_field'],
    ['/not-in-the-document', {}, 'never_automatic'],
  ]) {
    t.match((await clerk.post(path, body)).json.error, { code: 'approval_required', reason });
  }
  t.equal(w.sent().length, 2);

  const newer = shop();
  newer.paths['/payouts'] = { post: {} };
  const preview = await w.admin.post(PREVIEW, source(w, newer));
  t.match(preview.changes, [{ kind: 'added', operation: 'POST /payouts' }]);
  t.match(
    preview.operations.find(({ file }) => file === 'search-products.md'),
    { treatment: 'pass' },
  );
  t.equal((await w.admin.call('POST', PUBLISH, { ...source(w, newer), replaces })).status, 409, 'a stale preview');
  t.match(await w.admin.post(PUBLISH, { ...source(w, newer), replaces: preview.replaces }), { gate_count: 4 });
  t.equal((await clerk.post('/refunds', { order: 'b', amount_pence: 1999 })).status, 200, 'its policy still stands');
  t.equal((await clerk.post('/refunds', { order: 'b', amount_pence: 2000 })).status, 403, 'and so does the edit');
});

await t.test('ordinary calls fit their gates, a tip takes a person, and no secret is kept', async (t) => {
  const w = await countersign.workspace(t);
  const caller = { client_id: TEXT, secret: TEXT, access_token: TEXT };
  const parameters = [{ name: 'ref', in: 'path', 'x-multi-segment': true }];
  const document = documentWith({
    '/refunds': { post: taking(object({ ...caller, amount: INTEGER, tip: INTEGER }, ['amount'])) },
    '/refs/{ref}': { post: taking(object(caller), { parameters }) },
  });
  await w.admin.post(PUBLISH, { ...source(w, document), currency: 'GBP', units: 'minor', replaces: null });
  await w.admin.post('/v1/agents', { id: 'clerk', skills: ['shop'] });
  await w.policy({ requires: 'refund', max_risk: 'low' });
  const conditions = [{ field: 'ref', op: 'starts_with', value: 'heads/agent/' }];
  await w.policy({ requires: 'update_ref', max_risk: 'medium', conditions });
  const clerk = await w.withKey('clerk');
  const post = (path, body) =>
    clerk.post(path, { client_id: 'c', secret: 'unseen1', access_token: 'unseen2', ...body });

  t.equal((await post('/refunds', { amount: 4999 })).status, 200);
  t.equal((await post('/refs/heads/agent/fix')).status, 200);
  t.match((await post('/refunds', { amount: 1, tip: 900_000 })).json.error, { reason: 'undeclared_field' });
  t.match((await post('/refs/heads/main')).json.error, { code: 'approval_required' });
  t.match((await post('/not-in-the-document')).json.error, { code: 'approval_required' });
  t.equal(w.sent().length, 2);
  const kept = JSON.stringify([await w.admin.list('/v1/approvals'), await w.admin.list('/v1/records')]);
  t.match(kept, 'heads/agent/fix');
  t.notMatch(kept, 'unseen');
});

await t.test("a GET cannot stand in for a POST where a Swagger document's paths name deeds", async (t) => {
  const w = await countersign.workspace(t);
  const paths = { '/chat.delete': { post: {} }, '/users.list': { get: {} }, '/views.open': { get: {} } };
  const edits = { 'get-views-open.md': null };
  await w.admin.post(PUBLISH, { ...source(w, { swagger: '2.0', paths }), replaces: null, edits });
  await w.admin.post('/v1/agents', { id: 'clerk', skills: ['shop'] });
  const clerk = await w.withKey('clerk');
  t.equal((await clerk.get('/users.list?limit=5')).status, 200);
  t.equal((await clerk.get('/views.open')).status, 200, 'a person let this one pass');
  t.match((await clerk.get('/chat.delete?ts=1')).json.error, { code: 'approval_required' });
});

await t.test('a slip in a skill that comes through the API is refused with its line', async (t) => {
  const w = await countersign.workspace(t);
  const files = { 'SKILL.md': '---\nname: own\nhosts: [own.example]\nunlsited: refuse\n---\n' };
  t.match(await w.admin.call('POST', '/v1/skills', { files }), {
    status: 400,
    json: { error: { faults: [{ file: 'SKILL.md', line: 4, cause: /misspelling of "unlisted"/ }] } },
  });
});

await t.test('a bad document, edit or name changes nothing', async (t) => {
  const w = await countersign.workspace(t);
  const before = await w.admin.list('/v1/skills');
  const publish = (more) => w.admin.call('POST', PUBLISH, { ...source(w), replaces: null, ...more });
  t.match(await publish({ document: `# ${'x'.repeat(9 * 2 ** 20)}\nname: a` }), {
    status: 400,
    json: { error: { fields: [{ field: 'document', message: /not an OpenAPI/ }] } },
  });
  for (const currency of ['pounds', 'ZZZ'])
    t.equal((await publish({ currency })).json.error.fields.length, 1, `${currency} is one mistake`);
  t.match(await publish({ edits: { 'create-refund.md': { requires: 'refund' } } }), {
    status: 400,
    text: /create-refund.md:\d+: approval.matches: is required/,
  });
  t.equal((await publish({ name: before[0].id })).status, 403, "the operator's skill");
  t.strictSame(await w.admin.list('/v1/skills'), before);

  await w.admin.post('/v1/skills', { files: { 'SKILL.md': '---\nname: shop\nhosts: [a.example]\n---' } });
  t.match(await publish({}), { status: 400, text: /which no import made/ });
  t.equal(
    (await apiClient(countersign.control).call('POST', PREVIEW, '{')).status,
    401,
    "a stranger's body is not read",
  );
});
