import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { outcomeOf } from '../../support/outcomes.js';

const LIMIT = 100_000;
const limits = { gated_body: LIMIT, gated_bodies_total: LIMIT };
const countersign = await startCountersign(t, { settings: { limits } });
const FORM = 'application/x-www-form-urlencoded';
const pay = {
  requires: 'pay',
  matches: 'POST /pay',
  body: 'form',
  binds: ['amount'],
  numbers: ['amount'],
  free: ['note'],
};
const store = { requires: 'store', matches: 'PUT /store', body: 'opaque', binds: [] };

async function payments(t) {
  const w = await countersign.workspace(t, {
    skills: { api: { unlisted: 'ask', allow: ['POST /search'], gates: { pay, store } } },
  });
  const agent = await w.withKey();
  await w.policy({ requires: 'pay', conditions: [{ field: 'amount', op: '<', value: 100 }] });
  w.post = (path, body, coding = 'gzip', headers = {}) =>
    agent.post(path, body, { headers: { 'Content-Type': FORM, 'Content-Encoding': coding, ...headers } });
  w.put = (path, body, headers) =>
    agent.send('PUT', path, { body, headers: { 'Content-Encoding': 'gzip', ...headers } });
  return w;
}

/** The same member, with a file name in its header. */
function named(gzip, name) {
  return Buffer.concat([
    Buffer.from([0x1f, 0x8b, 8, 8, 9, 9, 9, 9, 0, 3]),
    Buffer.from(`${name}\0`),
    gzip.subarray(10),
  ]);
}

await t.test('a compressed body is tested, and upstream gets only what was tested', async (t) => {
  const w = await payments(t);
  const body = 'amount=5';
  const packed = [
    [named(gzipSync(body), '&amount=999999&'), 'gzip'],
    [gzipSync(body), 'X-Gzip'],
    [deflateSync(body), 'deflate'],
    [brotliCompressSync(body), 'br'],
  ];
  for (const [bytes, coding] of packed) t.equal(outcomeOf(await w.post('/pay', bytes, coding)), 'sent', coding);
  t.strictSame(
    w.upstream.received.map(({ body, headers }) => [body, headers['content-encoding'], headers['content-length']]),
    Array(4).fill([body, undefined, '8']),
  );
});

await t.test('a yes survives another timestamp and level, at a gate and for an unlisted write', async (t) => {
  const w = await payments(t);
  const put = (path, body) => w.put(path, body, { 'Content-Type': FORM });
  for (const [send, path] of [
    [w.post, '/pay'],
    [w.post, '/other'],
    [put, '/store'],
  ]) {
    await w.approve(await send(path, gzipSync('amount=500', { level: 9 })));
    t.equal((await send(path, gzipSync('amount=501'))).status, 403);
    t.equal(outcomeOf(await send(path, named(gzipSync('amount=500', { level: 0 }), '&to=eve'))), 'sent');
  }
  t.strictSame(
    w.upstream.received.map(({ body }) => body),
    Array(3).fill('amount=500'),
  );
});

await t.test('a file that is put goes out as it came, and a yes survives only a new timestamp', async (t) => {
  const w = await payments(t);
  const first = gzipSync(JSON.stringify({ rows: 5, password: 'éZq8xK2mPv7Lw4nRt9' }), { level: 0 });
  const later = Buffer.from(first).fill(9, 4, 8);
  for (const path of ['/other', '/store']) {
    const put = (bytes) => w.put(path, bytes, { 'Content-MD5': 'a' });
    const asked = await put(first);
    const approval = await w.approvalOf(asked);
    t.has(approval.undeclared, { rows: 5, 'body:packed_bytes': first.length });
    t.notMatch(JSON.stringify(approval), 'Zq8x');
    await w.approve(asked);
    t.equal((await put(named(first, 'a'))).status, 403);
    t.equal(outcomeOf(await put(later)), 'sent');
  }
  t.strictSame(
    w.upstream.received.map(({ bytes, headers }) => [bytes, headers['content-encoding']]),
    Array(2).fill([later, 'gzip']),
  );
});

await t.test('the limit applies to the unpacked size, and its memory is given back', async (t) => {
  const w = await payments(t);
  const ofSize = (size) => gzipSync('amount=5&note='.padEnd(size, 'x'));
  for (let round = 0; round < 3; round++) t.equal((await w.post('/pay', ofSize(LIMIT))).status, 200);
  t.equal((await w.post('/pay', ofSize(LIMIT + 1))).status, 413);
  t.equal(w.upstream.received.length, 3);
});

await t.test("a held request's unpacked bytes count against its agent's share", async (t) => {
  const w = await payments(t);
  const ofSize = (amount, size) => gzipSync(`amount=${amount}&note=`.padEnd(size, 'x'));
  const held = w.post('/pay', ofSize(500, 0.4 * LIMIT), 'gzip', { 'Countersign-Wait': '30' });
  const asked = await w.post('/pay', gzipSync('amount=500'));
  t.equal(outcomeOf(await w.post('/pay', ofSize(5, LIMIT))), 'overloaded');
  await w.approve(asked);
  t.equal(outcomeOf(await held), 'sent');
});

await t.test('stacked or unknown codings, and a checksum of the compressed bytes, are rejected', async (t) => {
  const w = await payments(t);
  const bytes = gzipSync('amount=5');
  for (const coding of ['gzip, gzip', 'gzip, aws-chunked', 'aws-chunked', 'zstd'])
    t.equal(outcomeOf(await w.post('/pay', bytes, coding)), 'malformed_body', coding);
  t.equal(outcomeOf(await w.post('/pay', bytes, 'gzip', { 'Content-MD5': 'a' })), 'malformed_body');
  t.strictSame(w.upstream.received, []);
});

await t.test('an allowed write stays compressed, and is searched for an override both ways', async (t) => {
  const w = await payments(t);
  const bytes = gzipSync('q=a');
  t.equal(outcomeOf(await w.post('/search', gzipSync('q=a&_method=DELETE'))), 'method_override');
  t.equal(outcomeOf(await w.post('/search', named(bytes, '&_method=DELETE&'))), 'method_override');
  t.equal((await w.post('/search', bytes)).status, 200);
  t.match(w.upstream.received, [{ headers: { 'content-encoding': 'gzip', 'content-length': `${bytes.length}` } }]);
});
