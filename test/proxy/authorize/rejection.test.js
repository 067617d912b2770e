import { gzipSync } from 'node:zlib';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { CHARGE, GATES } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t);
const GOOD = '{"account":"a","pence":100}';

/** A workspace whose agent and upstream both speak one version. */
async function workspaceIn(isHttp2, t, options) {
  const w = await countersign.workspace(t, {
    upstream: await startUpstream(t, { upstreamHttp2: isHttp2 }),
    ...options,
  });
  w.agent = (await w.withKey()).with({ isHttp2 });
  return w;
}

/** A workspace where a policy lets every well-formed charge out, so that only a rejection can stop one. */
async function permissiveIn(isHttp2, t, options) {
  const w = await workspaceIn(isHttp2, t, options);
  await w.policy({ selector: 'risk', max_risk: 'high' });
  w.rejects = async (reason, replies) => {
    for (const [what, reply] of Object.entries(replies)) {
      t.has(await reply, { status: 400, code: 'request_ambiguous', reason }, what);
    }
    t.strictSame(w.upstream.received, [], 'nothing reached upstream');
    t.strictSame(await w.admin.list('/v1/approvals'), [], 'and nobody was asked');
  };
  w.bodies = (path, bodies) => Object.fromEntries(bodies.map((body) => [String(body), w.agent.post(path, body)]));
  w.paths = (paths) => Object.fromEntries(paths.map((path) => [path, w.agent.post(path, GOOD)]));
  return w;
}

await t.test('HTTP/1.1', (t) => rejections(t, false));
await t.test('HTTP/2', (t) => rejections(t, true));

async function rejections(t, isHttp2) {
  const permissive = (t, options) => permissiveIn(isHttp2, t, options);

  await t.test('a query on a gated path is rejected', async (t) => {
    const w = await permissive(t);
    await w.rejects('query_string', w.paths(['/charges?pence=999999', '/charges?', '/charges?a']));
  });

  await t.test('a key given twice is rejected, at any depth and however it is spelt', async (t) => {
    const w = await permissive(t);
    await w.rejects(
      'duplicate_key',
      w.bodies('/charges', [
        '{"account":"a","pence":1,"pence":999999}',
        '{"account":"a","pence":1,"pence":1}',
        '{"account":"a","pence":1,"p\\u0065nce":999999}',
        '{"account":{"id":1,"id":2},"pence":1}',
        '{"account":"a","pence":1,"note":[{"x":1,"x":2}]}',
        '{"__proto__":1,"__proto__":2}',
      ]),
    );
  });

  await t.test('a key that differs from a field or a sibling only by case is rejected', async (t) => {
    const w = await permissive(t, {
      skills: { payments: { gates: { charge: { ...CHARGE, free: ['note', 'tasks'] } } } },
    });
    await w.rejects(
      'case_duplicate_key',
      w.bodies('/charges', [
        '{"account":"a","pence":1,"Pence":999999}',
        '{"account":"a","PENCE":999999}',
        '{"account":"a","pence":1,"Note":"x"}',
        '{"account":"a","pence":1,"taſks":1}',
        '{"account":"a","pence":1,"tas\u212As":1}',
        '{"account":"a","pence":1,"extra":1,"Extra":2}',
        '{"account":{"id":1,"ID":2},"pence":1}',
      ]),
    );
    const insideFree = '{"account":"a","pence":1,"note":{"a":1,"A":2}}';
    t.equal((await w.agent.post('/charges', insideFree)).status, 200, 'siblings inside a free value may');
  });

  await t.test("a body key with a path parameter's name is rejected, in any case and bound or not", async (t) => {
    const unbound = { requires: 'move', matches: 'POST /boxes/{box}/moves', binds: ['to'] };
    const w = await permissive(t, { skills: { payments: { gates: { ...GATES, unbound } } } });
    await w.rejects('path_shadowing_key', {
      ...w.bodies('/wallets/w1/payouts', ['{"wallet":"w2","cents":1}', '{"wallet":"w1","cents":1}', '{"Wallet":"w2"}']),
      ...w.bodies('/boxes/b1/moves', ['{"to":"x","box":"b2"}']),
    });
  });

  await t.test('a body that is not one plain JSON object in UTF-8 is rejected', async (t) => {
    const w = await permissive(t);
    await w.rejects('malformed_body', {
      ...w.bodies('/charges', [
        'account=a&pence=100',
        `${GOOD}${GOOD}`,
        `[${GOOD}]`,
        '{"account":"a","pence":100,}',
        '{"account":"a",/* */"pence":100}',
        '{"account":"a","pence":0100}',
        '{"account":"a","pence":NaN}',
        '{"account":"\\ud800","pence":100}',
        '{"account":"a","pence":100',
        `\uFEFF${GOOD}`,
        ' ',
      ]),
      'Latin-1': w.agent.post('/charges', Buffer.from('{"account":"é","pence":1}', 'latin1')),
      'UTF-16': w.agent.post('/charges', Buffer.from(GOOD, 'utf16le')),
      'gzip twice': w.agent.post('/charges', gzipSync(gzipSync(GOOD)), { headers: { 'Content-Encoding': 'gzip' } }),
      'only said to be gzip': w.agent.post('/charges', GOOD, { headers: { 'Content-Encoding': 'identity, gzip' } }),
    });
  });

  await t.test('any path that a server could route to a gate is rejected unless it has the exact form', async (t) => {
    const w = await permissive(t);
    // prettier-ignore
    await w.rejects('path_form', w.paths([
    '/Charges', '/charges/', '//charges', '/./charges', '/x/../charges', '/x/%2e%2e/charges', '/x/..;/charges',
    '/%63harges', '/%2563harges', '/charges;v=1', '/charges.json', '/charges%20', '/charges%00', '/charges#x',
    '/x/..%2Fcharges', '/x\\..\\charges', '/charge%C5%BF', '/wallets//payouts', '/wallets/../payouts',
    '/wallets/a;b/payouts', '/wallets/a%3Bb/payouts', '/wallets/a%0Ab/payouts', '/wallets/..%2Fa/payouts',
    '/wallets/%ZZ/payouts', '/wallets/%FF/payouts', '/wallets/w1%2Fpayouts',
  ]));
  });

  await t.test('a parameter is decoded once, and the path goes out as it came', async (t) => {
    const w = await permissive(t);
    t.equal((await w.agent.post('/wallets/a%2Fb%20%2541/payouts', { cents: 1 })).status, 200);
    t.equal(w.upstream.received[0].url, '/wallets/a%2Fb%20%2541/payouts');
    t.match(await w.records(), [{ bound: { wallet: 'a/b %41' } }]);
  });

  await t.test('on a host with gates, method and path overrides are rejected', async (t) => {
    const w = await permissive(t);
    const header = (name, value) => w.agent.get('/harmless', { headers: { [name]: value } });
    const multipart = '--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\nDELETE\r\n--b--';
    await w.rejects('method_override', {
      'X-HTTP-Method-Override': header('X-HTTP-Method-Override', 'DELETE'),
      'X-HTTP-Method': header('X-HTTP-Method', 'DELETE'),
      'with underscores': header('X_Method_Override', 'DELETE'),
      'X-Original-URL': header('X-Original-URL', '/charges'),
      'X-Rewrite-URL': header('X-Rewrite-URL', '/charges'),
      ...w.paths(['/messages/1?_method=DELETE', '/x?a=1&%5Fmethod=DELETE', '/x?a=1;_METHOD=DELETE', '/x?.method=PUT']),
      ...w.bodies('/messages/1', ['_method=DELETE', 'a=1&%5fmethod=DELETE', '{"\\u005fmethod":"DELETE"}', multipart]),
      ...w.bodies('/charges', ['{"account":"a","pence":1,"_method":"DELETE"}']),
    });
  });

  await t.test('what is no override passes as it came', async (t) => {
    const w = await permissive(t);
    const other = await startUpstream(t);
    w.settings.agents.billing.hosts = [other.host];
    await countersign.reload();

    await w.agent.post('/messages/1?payment_method=card', 'payment_method=card&  spaced  ');
    await w.agent.post('/elsewhere', '_method=DELETE');
    await w.agent.with({ url: other.url }).get('/x?_method=DELETE', { headers: { 'X-HTTP-Method-Override': 'PUT' } });
    t.strictSame(w.sent(), ['payment_method=card&  spaced  ', '_method=DELETE']);
    t.match(other.received, [{ url: '/x?_method=DELETE', headers: { 'x-http-method-override': 'PUT' } }]);
  });

  await t.test('HEAD does not get round a gate on GET', async (t) => {
    const send = { requires: 'send', matches: 'GET /send/{id}', binds: ['id'] };
    const w = await permissive(t, { skills: { mail: { gates: { send } } } });
    t.equal((await w.agent.send('HEAD', '/send/1')).headers['countersign-refusal'], 'request_ambiguous');
    t.strictSame(w.upstream.received, []);
  });

  await t.test('a declared header is bound, and is rejected if it is repeated or named in Connection', async (t) => {
    const charge = { ...CHARGE, binds: [...CHARGE.binds, 'header:On-Behalf-Of'] };
    const w = await permissive(t, { skills: { payments: { gates: { charge } } } });
    const send = (...headers) => w.agent.post('/charges', GOOD, { headers });
    await w.rejects('duplicate_key', {
      repeated: send(['On-Behalf-Of', 'a'], ['on-behalf-of', 'b']),
      ...(!isHttp2 && {
        'named in Connection': send(['On-Behalf-Of', 'a'], ['Connection', 'keep-alive, On-Behalf-Of']),
      }),
    });

    t.equal((await send(['on-behalf-of', 'a'])).status, 200);
    t.match(await w.records(), [{ bound: { 'header:On-Behalf-Of': 'a' } }]);
    const posing = await w.agent.post('/charges', '{"account":"a","pence":1,"header:On-Behalf-Of":"a"}');
    t.equal(posing.reason, 'undeclared_field', 'a body key cannot pose as the header');
  });

  await t.test("a person's approval does not let an ambiguous request out", async (t) => {
    const w = await workspaceIn(isHttp2, t);
    const { agent } = w;
    await w.approve(await agent.post('/charges', GOOD));
    t.equal((await agent.post('/charges', '{"account":"a","pence":100,"pence":100}')).reason, 'duplicate_key');
    t.equal((await agent.post('/charges', GOOD, { headers: { Host: 'elsewhere.invalid' } })).reason, 'host_mismatch');
    t.strictSame(w.sent(), []);
    t.equal((await agent.post('/charges', GOOD)).status, 200, 'and the grant is still there');
  });

  await t.test('a body more than 32 levels deep is refused', async (t) => {
    const w = await permissive(t);
    const nested = (levels) => `{"account":"a","pence":1,"note":${'['.repeat(levels - 1)}${']'.repeat(levels - 1)}}`;
    t.has(await w.agent.post('/charges', nested(33)), { status: 413, code: 'body_too_large' });
    t.has(await w.agent.post('/charges', nested(1_000_000)), { status: 413, code: 'body_too_large' });
    t.equal((await w.agent.post('/charges', nested(32))).status, 200);
    t.strictSame(w.sent(), [nested(32)]);
  });

  await t.test('a body of millions of tiny values is refused, with the limit named', async (t) => {
    const w = await permissive(t);
    const body = `{"account":"a","pence":1,"note":[${'0,'.repeat(5_000_000)}0]}`;
    t.match(await w.agent.post('/charges', body), {
      status: 413,
      code: 'body_too_large',
      text: /at most 50000 values/,
    });
    t.strictSame(w.sent(), []);
  });

  await t.test(
    'upstream receives the body as it was parsed: as JSON, with key order and number literals kept',
    async (t) => {
      const w = await permissive(t);
      const body =
        '{ "pence" : 100,\r\n"note": {"2":1.50,"1":[1e400,-0,12345678901234567890123]}, "account":"\\u0061" }';
      const headers = { 'Content-Type': 'application/x-www-form-urlencoded', 'Transfer-Encoding': 'chunked' };
      await w.agent.post('/charges', body, { headers });
      await w.agent.send('DELETE', '/messages/1');

      const [charge, bodiless] = w.upstream.received;
      t.equal(charge.body, '{"pence":100,"note":{"2":1.50,"1":[1e400,-0,12345678901234567890123]},"account":"a"}');
      t.has(charge.headers, { 'content-type': 'application/json', 'content-length': String(charge.bytes.length) });
      t.has(
        bodiless,
        { body: '', headers: { 'content-type': undefined } },
        'a request without a body is sent without one',
      );
    },
  );
}
