import { once } from 'node:events';
import { constants } from 'node:http2';
import { join } from 'node:path';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import {
  DATA,
  END_STREAM,
  frame,
  framesIn,
  GOAWAY,
  headers,
  numbers,
  openFrames,
  PING,
  RST_STREAM,
  SETTINGS,
  WINDOW_UPDATE,
} from '../../support/frames.js';
import { needsProgram } from '../../support/needs.js';
import { spawnProgram } from '../../support/processes.js';
import { startUpstream } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';
import { chunk, LAST_CHUNK, message, OK, parse, rawWorkspace, utf8, watchAccepted } from '../../support/wire.js';

const { NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR, NGHTTP2_NO_ERROR } = constants;
const countersign = await startCountersign(t);
const accepted = watchAccepted(countersign);
const CHARGE = '{"account":"a","pence":1}';

async function withSession(t, options) {
  const w = await countersign.workspace(t, options);
  const agent = await w.withKey();
  const session = await agent.session();
  t.teardown(() => session.destroy());
  return { w, agent, session };
}

const pendingIn = (w) => eventually('it is held', async () => (await w.admin.list('/v1/approvals'))[0]);

await t.test('a held stream and a refused one leave their siblings alone', async (t) => {
  const { w, agent, session } = await withSession(t);
  const held = agent.post('/charges', CHARGE, { session, headers: { 'Countersign-Wait': '30' } });
  const { id } = await pendingIn(w);
  t.equal((await agent.post('/charges?a', Buffer.alloc(3e6), { session })).code, 'request_ambiguous');
  t.equal((await agent.get('/', { session, headers: { Host: 'elsewhere.invalid' } })).reason, 'host_mismatch');
  t.equal((await agent.get('/ordinary', { session })).status, 200);
  await w.approve({ approvalIds: [id] });
  t.equal((await held).status, 200);
  t.strictSame(w.sent(), ['', CHARGE]);
  t.match(await (await fetch(`${countersign.metrics}/metrics`)).text(), /http2_connections_total\{side="agent"\} 1\n/);
});

await t.test('one yes lets out one of many identical streams', async (t) => {
  const { w, agent, session } = await withSession(t);
  await w.approve(await agent.post('/charges', CHARGE, { session }));
  const replies = await Promise.all(Array.from({ length: 20 }, () => agent.post('/charges', CHARGE, { session })));
  t.equal(replies.filter(({ status }) => status === 200).length, 1);
  t.strictSame(w.sent(), [CHARGE]);
});

await t.test('each stream is checked afresh, and a suspension ends those in progress', async (t) => {
  const { w, agent, session } = await withSession(t);
  w.upstream.respond = (_request, response) => response.write('begun');
  const stream = session.request({ ':path': '/events' });
  await once(stream, 'data');
  const failed = once(stream, 'error');
  await w.admin.post('/v1/agents/billing/suspend', { reason: 'a test' });
  await failed;
  t.equal((await agent.get('/', { session })).code, 'agent_suspended');
  await w.admin.delete(`/v1/agents/billing/keys/${agent.keyId}`);
  t.equal((await agent.get('/', { session })).code, 'proxy_auth_required');
});

await t.test('a stream that is reset before its end is neither recorded nor sent', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  const wire = await openFrames(t, await w.withKey(), w.upstream);
  for (const [index, code] of [NGHTTP2_NO_ERROR, NGHTTP2_CANCEL].entries()) {
    const [id, logged] = [2 * index + 1, countersign.logs.length];
    wire.write(headers(id, wire.head('POST', '/charges', { expect: '100-continue' })) + frame(DATA, 0, id, CHARGE));
    await wire.find((each) => each.id === id);
    wire.write(frame(RST_STREAM, 0, id, numbers(code)));
    t.equal((await eventually('it is decided', () => countersign.logs[logged])).code, 'client_left');
  }
  t.strictSame([await w.records(), w.sent()], [[], []]);
});

await t.test('a held stream that is cancelled is not sent after the yes', async (t) => {
  const { w, agent, session } = await withSession(t);
  const stream = session.request({ ':method': 'POST', ':path': '/charges', 'countersign-wait': '30' }).end(CHARGE);
  const { id } = await pendingIn(w);
  stream.close(NGHTTP2_CANCEL);
  await eventually('it has ended', () => countersign.logs.at(-1).held);
  await w.approve({ approvalIds: [id] });
  await agent.get('/', { session });
  t.strictSame([await w.records(), w.sent()], [[], ['']]);
});

await t.test('half a body is never passed on as a whole one, in either direction', async (t) => {
  const { agent, upstream } = await rawWorkspace(t, countersign);
  const wire = await openFrames(t, agent, upstream);
  wire.write(headers(1, wire.head('PUT', '/upload')) + frame(DATA, 0, 1, 'part'));
  const server = await upstream.next();
  await server.until('part');
  wire.write(frame(RST_STREAM, 0, 1, numbers(NGHTTP2_NO_ERROR)));
  t.notMatch(await server.closed, `\r\n${LAST_CHUNK}`);

  wire.write(headers(3, wire.head('GET', '/'), END_STREAM));
  (await upstream.next()).end(message(['HTTP/1.1 200 OK', 'Transfer-Encoding: chunked'], chunk('part')));
  t.strictSame(await wire.outcome(3), { reset: NGHTTP2_INTERNAL_ERROR });
  const data = framesIn(wire.text).filter(({ type }) => type === DATA);
  t.strictSame(
    data.map(({ payload, flags }) => [String(payload), flags]),
    [['part', 0]],
  );
});

await t.test('what would read differently as HTTP/1.1 is rejected', async (t) => {
  const { workspace, agent, upstream } = await rawWorkspace(t, countersign);
  await workspace.policy();
  const smuggled = message(['DELETE /messages/m1 HTTP/1.1', `Host: ${upstream.host}`]);
  for (const [method, path, more = {}, body] of [
    ['post', '/charges'],
    ['GET /x HTTP/1.1\r\nX:', '/'],
    ['GET', '/a HTTP/1.1\r\nHost: x\r\n\r\nDELETE /messages/m1'],
    ['GET', '/a b'],
    ['GET', '/a\tb'],
    ['POST', '/charges\xc2\xa0'],
    ['POSTS', '/charges'],
    ['GET', `${upstream.url}/`],
    ['GET', 'charges'],
    ['GET', '*'],
    ['GET', '/', { ':scheme': 'http' }],
    ['GET', `${upstream.url}/`, { ':scheme': 'ftp' }],
    ['GET', '/', { ':authority': 'elsewhere.invalid' }],
    ['GET', '/', { ':authority': `user@${upstream.host}` }],
    ['GET', '/', { ':protocol': 'websocket' }],
    ['GET', '/', { host: 'elsewhere.invalid' }],
    ['GET', '/', { 'X-Capital': '1' }],
    ['GET', '/', { connection: 'close' }],
    ['GET', '/', { upgrade: 'h2c' }],
    ['GET', '/', { te: 'gzip' }],
    ['POST', '/', { 'transfer-encoding': 'chunked' }, LAST_CHUNK + smuggled],
    ['POST', '/charges', { 'content-length': '0' }, smuggled],
    ['POST', '/charges', { 'content-length': `${CHARGE.length}` }, CHARGE + smuggled],
    ['POST', '/charges', { 'content-length': '999' }, CHARGE],
    ['POST', '/', { 'content-length': '+1' }, 'a'],
    ['POST', '/', { 'content-length': '5' }],
  ]) {
    const wire = await openFrames(t, agent, upstream);
    const rest = body === undefined ? '' : frame(DATA, END_STREAM, 1, body);
    wire.write(headers(1, wire.head(method, path, more), rest ? 0 : END_STREAM) + rest);
    const { reset, error } = await wire.outcome(1);
    t.ok(reset > 0 || error.code === 'request_ambiguous', JSON.stringify([method, path, more]));
  }
  const wire = await openFrames(t, agent, upstream);
  wire.write(
    headers(1, [
      [':method', 'CONNECT'],
      [':authority', upstream.host],
    ]),
  );
  t.match(await wire.outcome(1), { message: /tunnels do not nest/ });
  t.strictSame(
    upstream.wires.map(({ text }) => text),
    [],
  );
});

await t.test('a request reaches an HTTP/1.1 server in a form that means the same', async (t) => {
  const { agent, upstream } = await rawWorkspace(t, countersign);
  const wire = await openFrames(t, agent, upstream);
  const invalid = [
    ['x-split', 'a\r\nx-smuggled: 1'],
    ['x: 1\r\ny', '2'],
    ['transfer-encoding ', 'chunked'],
    ['x-nul', 'a\0b'],
  ];
  const valid = [
    ['host', upstream.host],
    ['cookie', 'a=1'],
    ['x-a', '1'],
    ['cookie', 'b=2'],
  ];
  wire.write(headers(1, [...wire.head('POST', '/'), ...valid, ...invalid]) + frame(DATA, END_STREAM, 1));
  // Newer versions of Node reset the stream where older ones leave the field out.
  const server = await Promise.race([upstream.next(), wire.outcome(1).catch(() => {})]);
  if (server.reset) return t.strictSame(upstream.wires, []);
  const sent = parse(await server.until('\r\n\r\n'));
  t.strictSame(sent.headers, [`host: ${upstream.host}`, 'cookie: a=1; b=2', 'x-a: 1', 'Content-Length: 0']);
});

await t.test('bytes outside ASCII and an unknown method go as they are only to a host without gates', async (t) => {
  const path = utf8('/café?q=é');
  const free = await rawWorkspace(t, countersign, { agentHttp2: true, skills: { files: { gates: {} } } });
  t.equal((await free.trip({ method: 'LIST', path })).sent.first, `LIST ${path} HTTP/1.1`);
  const gated = await rawWorkspace(t, countersign, { agentHttp2: true });
  t.equal((await gated.trip({ path })).sent.first, 'GET /caf%C3%A9?q=%C3%A9 HTTP/1.1');
  t.equal((await gated.agent.with({ isHttp2: true }).send('LIST', '/')).reason, 'method_override');
});

await t.test('a response that HTTP/1.1 clients accept arrives, where HTTP/2 is stricter', async (t) => {
  const { trip } = await rawWorkspace(t, countersign, { agentHttp2: true });
  const { got } = await trip({ answer: message(['HTTP/1.1 200 OK', 'X-A: 1 \t', 'Content-Length: 0']) });
  t.strictSame(got.headers, ['x-a: 1', 'content-length: 0']);
  const twice = ['Location: /a', 'Content-Encoding: gzip'].flatMap((line) => [line, line]);
  const moved = await trip({ answer: message(['HTTP/1.1 302 Found', ...twice, 'Content-Length: 0']) });
  t.strictSame(moved.got.headers, ['location: /a', 'content-encoding: gzip, gzip', 'content-length: 0']);
  for (const [status, answer] of [
    [204, message(['HTTP/1.1 204 No Content', 'Content-Length: 5'])],
    [205, message(['HTTP/1.1 205 Reset Content', 'Content-Length: 2'], 'ok')],
    [200, message(['HTTP/1.1 103 Hints', 'Content-Length: 0']) + OK],
    [200, message(['HTTP/1.1 200 OK', 'Transfer-Encoding: identity'], 'ok')],
  ])
    t.match((await trip({ answer })).text, `HTTP/1.1 ${status}`);
});

await t.test('curl gets an answer that comes before the end of its upload', needsProgram('curl'), async (t) => {
  const { agent, upstream } = await rawWorkspace(t, countersign);
  const file = join(folderWith({ upload: 'x'.repeat(3e6) }), 'upload');
  const proxy = countersign.proxy.replace('//', `//agent:${agent.credential}@`);
  const args = [
    '-s',
    '--cacert',
    `${countersign.files.dataDir}/ca.pem`,
    '-x',
    proxy,
    '-T',
    file,
    '-w',
    ' %{http_version}',
  ];
  for (const status of ['200 OK', '413 Too much']) {
    const curled = spawnProgram(t, 'curl', [...args, `${upstream.url}/upload`]).exited;
    (await upstream.next()).write(message([`HTTP/1.1 ${status}`, 'Content-Length: 5', 'Connection: close'], 'early'));
    t.has(await curled, { code: 0, stdout: 'early 2' }, status);
  }
});

await t.test('a refusal with status 200 waits for the end of the upload', async (t) => {
  const w = await countersign.workspace(t);
  const wire = await openFrames(t, await w.withKey(), w.upstream);
  const slack = wire.head('POST', '/Charges', { 'user-agent': '@slack:web-api/7' });
  wire.write(headers(1, slack) + frame(DATA, 0, 1, 'part') + headers(3, wire.head('GET', '/'), END_STREAM));
  await wire.outcome(3);
  t.notOk(framesIn(wire.text).some(({ id }) => id === 1));
  wire.write(frame(DATA, END_STREAM, 1, 'rest'));
  t.has(await wire.outcome(1), { ok: false, countersign: { reason: 'path_form' } });
});

await t.test('a connection that is reset while the proxy writes to it is closed', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  const unknown = frame(0xff, 0, 0, 'x'.repeat(16_000));
  for (let pings = 1; pings <= 8; pings++) {
    const { socket } = await openFrames(t, agent, w.upstream);
    // The proxy reads these only after the reset, so its first answer fails.
    await new Promise((resolve) =>
      socket.write((frame(PING, 0, 0, '12345678') + unknown).repeat(pings), 'latin1', resolve),
    );
    socket._parent.resetAndDestroy();
  }
  t.ok(await accepted.allClosed());
});

await t.test('none of that leaves a connection open', async (t) => t.ok(await accepted.allClosed()));

await t.test("a head's size, the streams and the resets of a connection are limited", async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  const large = await openFrames(t, agent, w.upstream);
  const padding = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`x-${at}`, 'a'.repeat(1000)]));
  large.write(headers(1, large.head('GET', '/', padding(70)), END_STREAM));
  t.ok((await large.outcome(1)).reset > 0);
  large.write(headers(3, large.head('GET', '/', padding(10)), END_STREAM));
  t.strictSame(await large.outcome(3), { ok: true }, 'and the connection goes on');

  const many = await openFrames(t, agent, w.upstream);
  const ids = (count) => Array.from({ length: count }, (_, index) => 2 * index + 1);
  many.write(
    ids(1025)
      .map((id) => headers(id, many.head('POST', '/charges')))
      .join(''),
  );
  t.ok(await many.closed, 'a client that opens more streams than it was told loses its connection');

  const flood = await openFrames(t, agent, w.upstream);
  const cancelled = (id) =>
    headers(id, flood.head('GET', '/'), END_STREAM) + frame(RST_STREAM, 0, id, numbers(NGHTTP2_CANCEL));
  flood.write(ids(3000).map(cancelled).join(''));
  await flood.until((text) => framesIn(text).some(({ type }) => type === GOAWAY));
  t.ok(w.upstream.received.length < 10, 'a stream that comes with its reset costs upstream nothing');
});

await t.test("streams count against the agent's share of requests", async (t) => {
  const { limits } = countersign.files.settings;
  limits.connections_per_agent = 2;
  t.teardown(() => delete limits.connections_per_agent);
  const { w, agent, session } = await withSession(t);
  const answered = deferred();
  w.upstream.respond = (_request, response) => answered.promise.then(() => response.end());
  const two = [agent.get('/', { session }), agent.get('/', { session })];
  t.equal((await agent.get('/', { session })).code, 'overloaded');
  answered.resolve();
  t.match(await Promise.all(two), [{ status: 200 }, { status: 200 }]);
});

await t.test('a stream whose client stops reading holds back only itself', async (t) => {
  const w = await countersign.workspace(t, { upstream: await startUpstream(t, { upstreamHttp2: true }) });
  const wire = await openFrames(t, await w.withKey(), w.upstream);
  let [written, seen, endless] = [0, []];
  w.upstream.respond = async ({ url }, response) => {
    if (url !== '/endless') return response.end('{"ok":true}');
    for (endless = response; ; written++) if (!response.write(Buffer.alloc(2 ** 16))) await once(response, 'drain');
  };
  wire.write(frame(WINDOW_UPDATE, 0, 0, numbers(2 ** 30)) + headers(1, wire.head('GET', '/endless'), END_STREAM));
  await eventually('upstream stands still', () => written > 0 && seen.push(written) > 3 && seen.at(-4) === written);
  t.ok(written < 32, 'with less than 2 MiB on the way');
  wire.write(headers(3, wire.head('GET', '/'), END_STREAM));
  t.strictSame(await wire.outcome(3), { ok: true });

  wire.write(frame(RST_STREAM, 0, 1, numbers(NGHTTP2_NO_ERROR)));
  t.ok(await eventually('its reset frees upstream too', () => endless.stream.closed));
});

await t.test('a request that comes in one piece with the preface is read whole', async (t) => {
  const w = await countersign.workspace(t, { upstream: await startUpstream(t, { tls: false }) });
  await w.policy();
  const socket = await (await w.withKey()).tunnel(undefined, { secure: false });
  const head = Object.entries({
    ':method': 'POST',
    ':scheme': 'http',
    ':authority': w.upstream.host,
    ':path': '/charges',
  });
  const request = headers(1, head) + frame(DATA, END_STREAM, 1, CHARGE);
  socket.write(`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${frame(SETTINGS, 0, 0)}${request}`, 'latin1');
  await eventually('it arrives', () => w.sent().length > 0);
  t.match(w.upstream.received, [{ body: CHARGE, httpVersion: '1.1' }], 'at a server that has only HTTP/1.1');
  socket.destroy();
});

await t.test('a drain sends GOAWAY, and lets the streams in progress finish', async (t) => {
  countersign.files.settings.limits.drain = '30s';
  const { w, agent, session } = await withSession(t);
  const arrived = deferred();
  w.upstream.respond = (_request, response) => arrived.resolve(response);
  const reply = agent.get('/', { session });
  const response = await arrived.promise;
  const stopped = countersign.stop();
  await once(session, 'goaway');
  response.end('x'.repeat(3e6));
  t.equal((await reply).text.length, 3e6);
  await stopped;
});
