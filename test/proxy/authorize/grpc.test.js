/** gRPC calls by grpc-js, through the proxy to a grpc-js server. */
import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { gzipSync } from 'node:zlib';
import grpc from '@grpc/grpc-js';
import t from 'tap';
import { startWithCredentials } from '../../support/credentials.js';
import { bankFiles, encodePayment, frame, PAY } from '../../support/grpc-skill.js';
import { bankClient, bankWorkspace, metadataOf, startBank } from '../../support/grpc.js';
import { listenUntilEnd, upstreamAuthority } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';

const countersign = await startWithCredentials(t);
const ANN = { payee: 'Ann', pence: 1200 };
const GZIP = { 'grpc.default_compression_algorithm': grpc.compressionAlgorithms.gzip };
const CHAT = { requires: 'chat', matches: 'POST /bank.v1.Bank/Chat', body: 'unread', binds: [] };

async function setUp(t, { tls, skill, secret, upstream } = {}) {
  const bank = upstream ?? (await startBank(t, { tls }));
  const holding = async (options) => (await countersign.holding(t, { prefix: 'Bearer ' }, secret, options)).w;
  const w = await bankWorkspace(t, countersign, bank, skill, secret && holding);
  const { credential } = await w.withKey();
  const clientWith = (options) => bankClient(t, countersign, bank, credential, options);
  return { w, bank, client: clientWith(), clientWith };
}

/** Sends each payee only once the one before it has been answered. */
async function chat(client, payees, options) {
  const call = client.start('Chat', options);
  for (const payee of payees) {
    call.write({ payee });
    if (
      await Promise.race([
        once(call, 'data').then(
          () => false,
          () => true,
        ),
        call.ended,
      ])
    )
      break;
  }
  call.end();
  return call.ended;
}

const waitingIn = (w) => eventually('it is asked about', async () => (await w.admin.list('/v1/approvals'))[0]);
const answered = (w, count) =>
  eventually('the outcomes are written', async () => {
    const records = (await w.records()).filter(({ outcome }) => outcome === 'sent');
    return records.length === count && records;
  });

for (const tls of [true, false]) {
  const how = tls ? 'with TLS' : 'without TLS';

  await t.test(`all four kinds of call pass with their trailers, ${how}`, async (t) => {
    const { client, bank } = await setUp(t, { tls });
    const ok = (...texts) => ({ status: 'OK', texts, trailers: { 'x-balance': '7' } });
    const metadata = { 'x-id-bin': Buffer.from([0, 255]) };
    t.has(await client.call('Look', ANN, { metadata }), ok('paid Ann'));
    t.has(bank.received[0].metadata, metadata);
    t.has(await client.call('Watch', ANN), ok('one', 'two'));
    const upload = client.start('Import');
    for (const payee of ['a', 'b']) upload.write({ payee });
    t.has(await upload.end().ended, ok('a,b'));
    t.has(await chat(client, ['a', 'b', 'c']), ok('a', 'b', 'c'));

    bank.methods.Look = (_, done) => done({ code: 5, details: 'no such café', metadata: metadataOf({ why: 'gone' }) });
    t.has(await client.call('Look', ANN), { status: 'NOT_FOUND', details: 'no such café', trailers: { why: 'gone' } });
  });

  await t.test(`a deadline and a cancellation reach the other side, ${how}`, async (t) => {
    const { client, bank } = await setUp(t, { tls });
    const nextCall = (method) => new Promise((resolve) => (bank.methods[method] = resolve));

    let arriving = nextCall('Look');
    const deadline = Date.now() + 600_000;
    const slow = client.start('Look', { request: ANN, deadline });
    const served = await arriving;
    t.ok(Math.abs(served.getDeadline() - deadline) < 60_000, 'the server learns the deadline');
    const cancelled = once(served, 'cancelled');
    slow.cancel();
    await cancelled;
    t.has(await client.call('Look', ANN, { deadline: Date.now() + 100 }), { status: 'DEADLINE_EXCEEDED' });

    arriving = nextCall('Chat');
    const open = client.start('Chat');
    open.write(ANN);
    (await arriving).write({ text: 'hello' });
    await once(open, 'data');
    (await arriving).emit('error', { code: grpc.status.CANCELLED, details: 'enough' });
    t.has(await open.ended, { status: 'CANCELLED', details: 'enough', texts: ['hello'] });
  });

  await t.test(`a gated call is refused with the sentence, and sent once after a yes, ${how}`, async (t) => {
    const { w, client, bank } = await setUp(t, { tls });
    const refused = await client.call('Pay', ANN, { deadline: Date.now() + 500_000 });
    t.has(refused, { status: 'PERMISSION_DENIED', trailers: { 'countersign-refusal': 'approval_required' } });
    t.match(refused.details, `Not sent: this charge of £12.00 needs a person's approval (${refused.approvalIds[0]})`);
    t.has(await w.approvalOf(refused), { bound: ANN });
    t.strictSame(bank.received, []);

    await w.approve(refused);
    t.has(await client.call('Pay', { ...ANN, pence: 1201 }), { status: 'PERMISSION_DENIED' });
    t.has(await client.call('Pay', { ...ANN, note: 'again' }), { status: 'OK', texts: ['paid Ann'] });
    t.has(await client.call('Pay', ANN), { status: 'PERMISSION_DENIED' });
    t.equal(bank.received.length, 1);
    t.match(
      countersign.logs.find(({ workspace, method }) => workspace === w.name && method === 'POST'),
      { decision: 'refused', code: 'approval_required' },
    );
  });
}

await t.test('a policy tests the fields, compressed or not, and the record has what upstream said', async (t) => {
  const { w, client, clientWith, bank } = await setUp(t);
  await w.policy({ conditions: [{ field: 'pence', op: '<=', value: 5000 }], max_risk: 'high' });
  const packing = clientWith(GZIP);
  t.has(await packing.call('Pay', { ...ANN, note: 'x'.repeat(100_000) }), { status: 'OK' });
  t.equal(bank.received[0].request.note.length, 100_000);
  for (const [request, reason] of [
    [{ ...ANN, pence: 5001 }, 'conditions_not_met'],
    [{ ...ANN, pence: 0 }, 'conditions_not_met'],
    [{ ...ANN, speed: 'URGENT' }, 'undeclared_field'],
  ]) {
    t.has(await packing.call('Pay', request), { trailers: { 'countersign-reason': reason } });
  }
  t.has(await packing.call('Pay', { note: 'x'.repeat(20 * 2 ** 20) }), { status: 'RESOURCE_EXHAUSTED' });

  for (const code of [grpc.status.FAILED_PRECONDITION, grpc.status.INTERNAL]) {
    bank.methods.Pay = (_, done) => done({ code, details: 'no' });
    await client.call('Pay', ANN);
  }
  const verdicts = (await answered(w, 3)).map(({ upstream_body }) => upstream_body);
  t.strictSame(verdicts, ['unclear', 'refused', 'accepted']);
});

await t.test('a gate on a bidirectional method decides on the head, and can hold the call', async (t) => {
  const { w, client, bank } = await setUp(t, { skill: { gates: { chat: CHAT } } });
  const refused = await client.start('Chat').ended;
  t.has(refused, { status: 'PERMISSION_DENIED' });
  const held = chat(client, ['a', 'b'], { metadata: { 'countersign-wait': '60' } });
  t.has(await client.call('Look', ANN), { status: 'OK' }, 'a call beside it passes');
  await w.approve(refused);
  t.has(await held, { status: 'OK', texts: ['a', 'b'] });
  t.strictSame(
    bank.received.map(({ method }) => method),
    ['Look', 'Chat'],
  );
});

await t.test('a held call ends at its deadline or its cancellation, and is never sent', async (t) => {
  const { w, client, bank } = await setUp(t);
  const metadata = { 'countersign-wait': '600' };
  const held = client.start('Pay', { request: ANN, metadata });
  const { id } = await waitingIn(w);
  held.cancel();
  t.match(await client.call('Pay', ANN, { metadata, deadline: Date.now() + 300 }), { status: /DEADLINE|DENIED/ });
  const ended = () => countersign.logs.filter(({ workspace, method }) => workspace === w.name && method === 'POST');
  await eventually('both have ended', () => ended().length === 2);
  await w.approve({ approvalIds: [id] });
  t.has(await client.call('Pay', ANN), { status: 'OK' }, 'the yes is still unused');
  t.equal(bank.received.length, 1);
});

await t.test('an unlisted call that stays open is asked about by its first message', async (t) => {
  const { w, client, clientWith } = await setUp(t, { skill: { unlisted: 'ask' } });
  const ending = client.start('Chat');
  const [refused, other, silent, ended] = await Promise.all([
    chat(client, ['Ann']),
    chat(client, ['Bob']),
    clientWith(GZIP).start('Chat').ended,
    ending.end({ payee: 'Ann' }).ended,
  ]);
  t.equal(new Set([refused, other, silent, ended].map(({ approvalIds }) => approvalIds[0])).size, 4);
  t.has(await w.approvalOf(refused), { bound: { 'body:unread': true }, undeclared: { 'body:protobuf': 'Ann' } });
  t.strictSame((await w.approvalOf(ended)).bound, {});
  await w.approve(refused);
  t.has(await chat(clientWith(GZIP), ['Ann', 'more']), { status: 'OK', texts: ['Ann', 'more'] });
});

await t.test('a gate that reads a whole body never takes an open call for an empty one', async (t) => {
  const { w, client, bank } = await setUp(t, { skill: { gates: { chat: { ...CHAT, body: 'json' } } } });
  t.match(await client.start('Chat').ended, { status: 'INVALID_ARGUMENT', details: /stays open.*body: unread/ });
  t.strictSame([bank.received, await w.admin.list('/v1/approvals')], [[], []]);
});

await t.test('a unit grant for a call with an empty body does not cover one that stays open', async (t) => {
  const unit = { binds: ['header:x-job'], covers: 'job', identified_by: 'header:x-job' };
  const { w, client, bank } = await setUp(t, { skill: { gates: { chat: { ...CHAT, body: 'opaque', ...unit } } } });
  const start = () => client.start('Chat', { metadata: { 'x-job': '1' } });
  await w.approve(await start().end().ended, { extent: 'unit' });
  t.has(await start().end().ended, { status: 'OK' });
  bank.methods.Chat = (call) => call.end();
  t.has(await start().ended, { trailers: { 'countersign-refusal': 'approval_required' } });
  t.equal(bank.received.length, 1);
});

await t.test('other refusals arrive as a status too', async (t) => {
  const { w, client, bank } = await setUp(t, { skill: { unlisted: 'refuse' } });
  t.match(await client.start('Chat').ended, { status: 'PERMISSION_DENIED', details: /refuses writes/ });
  const elsewhere = bankClient(t, countersign, await startBank(t), (await w.withKey()).credential);
  t.has(await elsewhere.call('Look', ANN), { trailers: { 'countersign-refusal': 'host_not_allowed' } });

  await w.decline(await client.call('Pay', ANN), { note: `100% no ${'é'.repeat(900)}` });
  t.match(await client.call('Pay', ANN), { status: 'PERMISSION_DENIED', details: /Their note: 100% no é+\.\.\.$/ });

  await w.policy({ max_risk: 'high' });
  bank.server.forceShutdown();
  t.match(await client.call('Pay', { ...ANN, pence: 1 }), {
    status: 'UNAVAILABLE',
    trailers: { 'countersign-refusal': 'upstream_unreachable', 'grpc-retry-pushback-ms': '-1' },
  });
});

await t.test('a credential is added and masked, and does not stall a stream', async (t) => {
  const secret = 'a-secret-of-the-bank';
  const stars = '*'.repeat(secret.length);
  const { client, bank } = await setUp(t, { secret });
  t.has(await chat(client, ['word', secret, 'a-secret']), { status: 'OK', texts: ['word', stars, 'a-secret'] });
  t.has(bank.received[0].metadata, { authorization: `Bearer ${secret}` });
  bank.methods.Look = (_, done) => done({ code: 16, details: `bad key ${secret}` });
  t.has(await client.call('Look', ANN), { details: `bad key ${stars}` });
});

await t.test('a secret does not get out in a message that upstream compresses unasked', async (t) => {
  const secret = 'another-secret-of-the-bank';
  const accepted = [];
  const server = createSecureServer(await upstreamAuthority.issue('localhost'), ({ headers }, response) => {
    accepted.push(headers['grpc-accept-encoding']);
    response.writeHead(200, { 'content-type': 'application/grpc', 'grpc-encoding': headers['x-coding'] });
    response.addTrailers({ 'grpc-status': '0' });
    response.end(frame(gzipSync(encodePayment({ payee: secret })), 1));
  });
  const host = await listenUntilEnd(t, server);
  const { client } = await setUp(t, { secret, upstream: { host, url: `https://${host}`, tls: true } });
  const look = (coding) => client.call('Look', ANN, { metadata: { 'x-coding': coding } });
  t.match(await look('zstd'), { status: 'INTERNAL', details: /RST_STREAM/, texts: { length: 0 } });
  t.has(await look('gzip'), { status: 'OK', texts: ['*'.repeat(secret.length)] });
  t.strictSame(accepted, ['identity', 'identity']);
});

await t.test('a skill with a .proto file can be published through the API, and explained', async (t) => {
  const w = await countersign.workspace(t);
  const pay = { ...PAY, binds: [...PAY.binds, 'speed', 'lines[].count', 'labels'] };
  const files = bankFiles({ name: 'own-bank', hosts: [w.upstream.host], gates: { pay } });
  t.strictSame((await w.admin.post('/v1/skills', { files })).files, files);
  await w.admin.post('/v1/agents', { id: 'teller', skills: ['own-bank'] });
  const question = { agent_id: 'teller', method: 'POST', url: `${w.upstream.url}/bank.v1.Bank/Pay` };
  const message = { payee: 'Ann', pence: '1200', speed: 'URGENT', lines: [{ count: -1 }], labels: { a: 'b' } };
  t.has(await w.admin.post('/v1/explain', { ...question, body: message }), {
    code: 'approval_required',
    gates: [{ bound: { ...ANN, speed: 'URGENT', 'lines[].count': [-1], labels: { a: 'b' } }, risk: 'low' }],
  });
  await t.rejects(w.admin.post('/v1/explain', { ...question, body: { pence: 1.5 } }), /not a valid int64/);
});
