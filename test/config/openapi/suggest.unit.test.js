import t from 'tap';
import {
  documentWith,
  imported,
  INTEGER,
  listOf,
  object,
  shop,
  suggested,
  taking,
  TEXT,
} from '../../support/openapi.js';

const FORM = 'application/x-www-form-urlencoded';

await t.test('a skill is closed, its reads pass, and a payment gets an amount and bands', async (t) => {
  const { skill, gate } = await imported(shop());
  t.hasStrict(skill, { hosts: ['api.shop.example'], unlisted: 'ask' });
  t.strictSame(skill.allow, []);
  t.equal(gate('GET /refunds'), undefined);
  const { key: _key, ...refund } = gate('POST /refunds');
  t.strictSame(refund, {
    skill_id: 'shop',
    requires: 'refund',
    matches: 'POST /refunds',
    risk: 'high',
    auto: 'allowed',
    binds: ['order', 'amount_pence'],
    numbers: ['amount_pence'],
    free: ['note'],
    amount: { field: 'amount_pence', currency: 'GBP', minor_units: 2 },
    bands: { low: 5000, medium: 20_000 },
  });
});

await t.test('the act and the risk follow the method and the names', async (t) => {
  for (const [at, operation, expected] of [
    ['POST /labels', {}, 'create_label medium'],
    ['PUT /labels/{id}', {}, 'update_label medium'],
    ['DELETE /branches/{id}', {}, 'delete_branch high'],
    ['POST /repos/{id}/merges', { summary: 'Merge a branch' }, 'merge_repo high'],
    ['POST /jobs/{id}/cancel', {}, 'cancel_job high'],
    ['POST /v1/charges/{id}', { operationId: 'PostChargesCharge' }, 'update_charge high'],
    ['POST /messages', { summary: 'Sends a message' }, 'send_message high'],
    ['POST /repos/{id}/transfer', {}, 'transfer_repo high'],
    ['POST /things/{id}/x', { operationId: 'purgeThing' }, 'purge_x high'],
    ['POST /payments/search', { operationId: 'searchPayments' }, 'search_payment high'],
    ['GET /chat.delete', { summary: 'Gets rid of it' }, 'delete_chat high'],
    ['GET /accounts/{id}/transfer', {}, 'transfer_account high'],
    ['GET /transfers/{id}', { operationId: 'getTransfer' }, undefined],
    ['GET /charges', {}, undefined],
  ]) {
    const { requires, risk } = await suggested(at, operation);
    t.equal(requires && `${requires} ${risk}`, expected, at);
  }
  t.match(await suggested('POST /execute', {}), { risk: 'high', auto: 'never' }, 'what can do anything takes a person');
});

await t.test('an amount is never read as smaller than it may be', async (t) => {
  const money = (properties, options) => suggested('POST /charges', taking(object(properties)), options);
  const usd = { currency: 'USD' };
  const cents = { type: 'integer', description: 'In the smallest currency unit.' };

  t.strictSame((await money({ amount: cents }, usd)).amount, { field: 'amount', currency: 'USD', minor_units: 2 });
  t.match(await money({ total_jpy: { type: 'number' } }, usd), {
    amount: { currency: 'JPY', minor_units: 0, decimal: true },
    bands: { low: 50, medium: 200 },
  });
  t.match(await money({ amount: cents, currency: { type: 'string', enum: ['eur', 'usd'] } }), {
    amount: { currency: 'EUR', currency_field: 'currency', currency_case: 'lower' },
  });
  t.match(await money({ amount: object({ value: TEXT, currency_code: TEXT }) }, usd), {
    amount: { field: 'amount.value', currency_field: 'amount.currency_code', decimal: true },
  });
  t.match((await money({ items: listOf(object({ price_cents: INTEGER })) }, usd)).amount, {
    field: 'items[].price_cents',
  });

  for (const [properties, options, notes] of [
    [{ amount: cents }, {}, /names no currency/],
    [{ amount: INTEGER }, usd, /units of amount are unknown/],
    [{ unit_price: INTEGER, quantity: INTEGER }, usd, /multiplied by a quantity/],
    [{ net_amount: INTEGER, tax_amount: INTEGER }, usd, /could be any of net_amount, tax_amount/],
    [{ price_id: TEXT, total_count: INTEGER }, usd, /^$/],
  ]) {
    const gate = await money(properties, options);
    t.strictSame([gate.amount, gate.bands, gate.risk], [undefined, undefined, 'high'], Object.keys(properties).join());
    t.match(gate.notes, notes);
  }
  const deletion = await suggested('DELETE /charges', taking(object({ amount_pence: INTEGER }, ['amount_pence'])));
  t.strictSame([deletion.amount.field, deletion.bands], ['amount_pence', undefined], 'a deletion has no bands');
});

await t.test('what diverts a request, may be secret or is not described stays undeclared', async (t) => {
  const body = object(
    {
      to: { oneOf: [TEXT, listOf(TEXT)] },
      bcc: listOf(TEXT),
      subject: TEXT,
      password: TEXT,
      extra: { type: 'object' },
      metadata: { type: 'object' },
      created: { type: 'string', readOnly: true },
      box: TEXT,
    },
    ['to'],
  );
  const parameters = [
    { name: 'dry', in: 'query', schema: { type: 'boolean' } },
    { name: 'page', in: 'query', schema: object({ size: INTEGER }) },
    { name: 'access_token', in: 'query', schema: TEXT },
    { name: 'X-Tenant', in: 'header', schema: TEXT },
    { name: 'Authorization', in: 'header', schema: TEXT },
    { name: 'Idempotency-Key', in: 'header', schema: TEXT },
  ];
  const components = { securitySchemes: { key: { type: 'apiKey', in: 'header', name: 'X-Shop-Key' } } };
  const gate = await suggested('POST /boxes/{box}/mail', taking(body, { parameters }), {}, { components });
  t.strictSame(gate.binds, ['box', 'subject', 'to[]', 'query:dry', 'query:size', 'header:X-Tenant']);
  t.strictSame(gate.free, ['metadata', 'query:access_token', 'header:X-Shop-Key', 'header:Idempotency-Key']);
  t.match(gate, { echoes: ['box'], idempotency: 'header:Idempotency-Key', notes: /extra, bcc\[\].*secret: password/ });
});

await t.test('a body is named as its format spells it', async (t) => {
  const body = object({ card: object({ brand: TEXT }), items: listOf(object({ sku: TEXT })) });
  const both = { requestBody: { content: { 'application/json': { schema: body }, [FORM]: { schema: body } } } };
  for (const [operation, formats, binds] of [
    [taking(body), undefined, ['card.brand', 'items[].sku']],
    [taking(listOf(object({ sku: TEXT }))), undefined, ['[].sku']],
    [taking({ allOf: [object({ a: TEXT }), object({ b: TEXT })] }), undefined, ['a', 'b']],
    [taking(body, {}, FORM), ['form'], ['card[brand]', 'items[].sku']],
    [both, ['json', 'form'], ['items[].sku']],
    [taking(body, {}, 'multipart/form-data'), ['multipart'], ['card[brand]', 'items[].sku']],
    [
      taking(object({ sku: TEXT, scans: listOf({ type: 'string', format: 'binary' }) }), {}, 'multipart/form-data'),
      ['multipart'],
      ['sku', 'scans[].name', 'scans[].type', 'scans[].size', 'scans[].sha256'],
    ],
    [taking(body, {}, 'application/xml'), ['opaque'], []],
  ]) {
    const gate = await suggested('POST /carts', operation);
    t.strictSame([gate.body, gate.binds], [formats, binds]);
  }
});

await t.test('a gate covers at least its operation, on the right hosts', async (t) => {
  const servers = [
    { url: 'https://{region}.shop.example/{v}/', variables: { region: { default: 'EU' }, v: { default: 'v2' } } },
    { url: 'https://sandbox.shop.example/v2' },
    { url: 'https://old.shop.example/v1' },
    { url: 'https://*.shop.example/v2' },
  ];
  const paths = { '/calls/{Sid}.json': { delete: {} }, '/{name}:start': { post: {} }, '/{job}:cancel': { post: {} } };
  const { skill, gate } = await imported(documentWith(paths, { servers }));
  t.strictSame(skill.hosts, ['eu.shop.example', 'sandbox.shop.example']);
  t.ok(gate('DELETE /v2/calls/{Sid}'));
  t.match(gate('POST /v2/{name}'), { requires: 'cancel', risk: 'high', auto: 'never' }, 'two operations share one');

  const relative = shop({ servers: [{ url: '/api' }] });
  await t.rejects(imported(relative), { input: 'server', message: /does not say which host/ });
  for (const server of ['https://me:pw@a.example', 'a.example/?key=k']) {
    await t.rejects(imported(relative, { server }), { input: 'server', message: /no user, password or query/ });
  }
  const given = await imported(relative, { server: 'localhost:8443' });
  t.strictSame([given.skill.hosts, given.gate('POST /api/refunds').requires], [['localhost:8443'], 'refund']);
});

await t.test('a last parameter that may hold slashes takes the rest of the path', async (t) => {
  const marked = (mark) => ({ parameters: [{ name: 'path', in: 'path', [mark]: true }] });
  for (const [path, operation, expected] of [
    ['/files/{path}', marked('x-multi-segment'), '/files/{path*}'],
    ['/files/{path}', marked('x-ms-skip-url-encoding'), '/files/{path*}'],
    ['/files/{path}', marked('allowReserved'), '/files/{path*}'],
    ['/files/{path}', marked('required'), '/files/{path}'],
    ['/files/{path}/lock', marked('x-multi-segment'), '/files/{path}/lock'],
    ...['{path+}', '{+path}', '{path*}', '{path:.*}', '{path=a/**}'].map((last) => [
      `/files/${last}`,
      {},
      '/files/{path*}',
    ]),
  ]) {
    t.hasStrict(await suggested(`PUT ${path}`, operation), { matches: `PUT ${expected}`, binds: ['path'] }, path);
  }
  t.match((await suggested('PUT /files/{path}/lock', marked('x-multi-segment'))).notes, /must be sent as %2F/);
});

await t.test("the caller's own secret is free, and a secret that an operation sets is not", async (t) => {
  const call = (more, required) => ({ post: taking(object({ client_id: TEXT, secret: TEXT, ...more }, required)) });
  const { skill, gate } = await imported(
    documentWith({
      '/item/remove': call({ access_token: TEXT }),
      '/item/exchange': call({ public_token: TEXT }, ['public_token']),
      '/user/update': call({ name: TEXT, password: TEXT, hook: object({ secret: TEXT }) }),
    }),
  );
  t.strictSame(skill.free, ['client_id', 'secret']);
  t.strictSame(gate('POST /item/remove').free, ['access_token', 'client_id', 'secret']);
  t.strictSame(gate('POST /item/exchange').free, ['public_token', 'client_id', 'secret']);
  t.strictSame([gate('POST /user/update').binds, gate('POST /user/update').free], [['name'], ['client_id', 'secret']]);

  for (const properties of [{ url: TEXT, secret: TEXT }, { token: TEXT }]) {
    t.strictSame((await suggested('POST /hooks', taking(object(properties)))).free, []);
  }
  const among = shop();
  among.paths['/identity-providers'] = { post: taking(object({ client_id: TEXT, client_secret: TEXT })) };
  t.strictSame((await imported(among)).gate('POST /identity-providers').free, []);
});
