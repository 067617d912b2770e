import t from 'tap';
import { documentWith, imported, INTEGER, object, shop, TEXT } from '../../support/openapi.js';

const FORM = 'application/x-www-form-urlencoded';
const swaggerWith = (paths, more) => ({ swagger: '2.0', host: 'chat.example', basePath: '/api', paths, ...more });
const inForm = (name, more) => ({ name, in: 'formData', type: 'string', ...more });

await t.test("a Swagger document's bodies are found wherever it keeps them", async (t) => {
  const order = { in: 'body', name: 'order', schema: { $ref: '#/definitions/Order' } };
  const paths = {
    '/own': { post: { parameters: [order], responses: { 200: null } }, 'x-note': null },
    '/referred': { post: { parameters: [{ $ref: '#/parameters/order' }, null] } },
    '/shared': { post: {}, parameters: [order] },
    '/form': {
      parameters: [{ $ref: '#/parameters/channel' }],
      post: {
        parameters: [inForm('to', { type: 'array', items: TEXT }), { name: 'dry', in: 'query', type: 'boolean' }],
      },
    },
    '/both': { post: { consumes: [FORM, 'application/json'], parameters: [inForm('text')] } },
    '/upload': { post: { parameters: [inForm('file', { type: 'file' })] } },
    '/elsewhere': { $ref: 'other.yaml' },
  };
  const { skill, gate, notes } = await imported(
    swaggerWith(paths, {
      definitions: { Order: object({ sku: TEXT }) },
      parameters: { order, channel: inForm('channel') },
      securityDefinitions: { key: { type: 'apiKey', in: 'query', name: 'key' }, broken: null },
    }),
  );
  t.strictSame([skill.hosts, skill.free], [['chat.example'], ['query:key']]);
  t.match(notes, [/not followed: other.yaml/]);
  for (const [path, body, binds] of [
    ['own', undefined, ['sku']],
    ['referred', undefined, ['sku']],
    ['shared', undefined, ['sku']],
    ['form', ['form'], ['channel', 'to[]', 'query:dry']],
    ['both', ['json', 'form'], ['text']],
    ['upload', ['multipart'], ['file.name', 'file.type', 'file.size', 'file.sha256']],
  ]) {
    t.strictSame([gate(`POST /api/${path}`).body, gate(`POST /api/${path}`).binds], [body, binds], path);
  }
});

await t.test('a Swagger document needs no quotes round its version, and its aliases are bounded', async (t) => {
  const head = 'swagger: 2.0\nhost: a.example\npaths: {/a: {delete: {}}}\n';
  t.ok((await imported(head)).gate('DELETE /a'));
  const level = (n) => `  l${n}: &l${n} [${`*l${n - 1}, `.repeat(9)}]\n`;
  const levels = `definitions:\n  l0: &l0 {}\n${Array.from({ length: 30 }, (_, n) => level(n + 1)).join('')}`;
  for (const rest of [levels, 'definitions: &self {a: *self}']) {
    await t.rejects(imported(head + rest), /may have at most 5000000 values/);
  }
});

await t.test('where paths name deeds, only the reads that the document lists pass as a GET', async (t) => {
  const token = { name: 'token', in: 'header', type: 'string', description: 'Authentication token.' };
  const post = { parameters: [token, inForm('channel')] };
  const paths = { '/chat.postMessage': { post }, '/users.list': { get: {} }, '/apps.uninstall': { get: {} } };
  const first = await imported(swaggerWith(paths));
  t.strictSame([first.skill.safe_methods, first.skill.allow], [[], ['GET /api/users.list']]);
  t.strictSame(first.skill.free, ['header:token', 'token', 'query:token']);
  t.ok(first.gate('GET /api/apps.uninstall'));

  const next = await imported(swaggerWith({ ...paths, '/team.info': { get: {} } }), { earlier: first });
  t.strictSame(next.skill.allow, ['GET /api/users.list', 'GET /api/team.info']);
});

await t.test('OpenAPI 3.2 gives what 3.1 gives, and its additions are read or reported', async (t) => {
  t.strictSame((await imported(shop({ openapi: '3.2.0' }))).files, (await imported(shop())).files);
  const post = {
    parameters: [{ name: 'q', in: 'querystring', content: { [FORM]: { schema: object({ page: INTEGER }) } } }],
    requestBody: { content: { 'application/json': { $ref: '#/components/mediaTypes/Item' } } },
  };
  const { gate, notes } = await imported(
    documentWith(
      { '/items': { post, query: {}, additionalOperations: { COPY: {} } } },
      { openapi: '3.2.0', components: { mediaTypes: { Item: { schema: object({ sku: TEXT }) } } } },
    ),
  );
  t.strictSame(gate('POST /items').binds, ['sku', 'query:page']);
  t.match(notes, [/Left out.*QUERY \/items, COPY \/items/]);
});
