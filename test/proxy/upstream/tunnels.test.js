import { hash } from 'node:crypto';
import { once } from 'node:events';
import http2 from 'node:http2';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import t from 'tap';
import { fetch, ProxyAgent } from 'undici';
import { basic } from '../../support/agent.js';
import { startCountersign } from '../../support/countersign.js';
import { answerNames } from '../../support/dns-table.js';
import { needsProgram } from '../../support/needs.js';
import { runCommand, spawnProgram } from '../../support/processes.js';
import { listenUntilEnd, startUpstream, upstreamAuthority } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';
import { startRawUpstream, wireOf } from '../../support/wire.js';

answerNames({ 'wiki.corp.test': ['127.0.0.1'], 'other.corp.test': ['127.0.0.1'] });
const countersign = await startCountersign(t, { settings: { limits: { drain: '20s' } } });
const decisions = ({ name }) =>
  countersign.logs.filter(({ msg, workspace }) => msg === 'decision' && workspace === name);
const proxyUrl = ({ credential }) => countersign.proxy.replace('//', `//agent:${credential}@`);

async function tunnelling(t, upstream, agent = {}) {
  upstream ??= await startUpstream(t);
  return countersign.workspace(t, { upstream, skills: {}, agent: { tunnel_hosts: [upstream.host], ...agent } });
}

/** TLS as a client has it that accepts upstream's own CA, and never Countersign's. */
async function pinned(t, agent, options = {}) {
  const raw = await agent.tunnel(undefined, { secure: false });
  const socket = tls.connect({ socket: raw, servername: 'localhost', ca: upstreamAuthority.certificate, ...options });
  t.teardown(() => socket.destroy());
  await once(socket, 'secureConnect');
  return socket.on('error', () => {});
}

/** A server that speaks HTTP/2 alone, echoes each stream and ends it with a trailer, as gRPC does. */
async function startHttp2(t) {
  const server = http2.createSecureServer(await upstreamAuthority.issue('localhost'));
  server.on('stream', (stream) => {
    stream.respond({ ':status': 200 }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).on('error', () => {});
    stream.pipe(stream);
  });
  const host = await listenUntilEnd(t, server);
  return { server, host, url: `https://${host}` };
}

/** The first record of a real client. */
function helloFor(servername) {
  return new Promise((resolve) => tls.connect({ servername, socket: new Duplex({ read() {}, write: resolve }) }));
}

const sized = (width, bytes) =>
  Buffer.concat([Buffer.from(bytes.length.toString(16).padStart(width * 2, '0'), 'hex'), bytes]);
const record = (bytes) => Buffer.concat([Buffer.from([0x16, 3, 1]), sized(2, bytes)]);

/** A real hello with no name, given one server_name extension for each list of names. */
async function helloNaming(...lists) {
  const body = (await helloFor(undefined)).subarray(9);
  let at = 34;
  for (const width of [1, 2, 1]) at += width + body.readUIntBE(at, width);
  const entry = (name) => Buffer.concat([Buffer.alloc(1), sized(2, Buffer.from(name, 'latin1'))]);
  const added = lists.flatMap((names) => [Buffer.alloc(2), sized(2, sized(2, Buffer.concat(names.map(entry))))]);
  const extensions = sized(2, Buffer.concat([...added, body.subarray(at + 2)]));
  return record(Buffer.concat([Buffer.from([1]), sized(3, Buffer.concat([body.subarray(0, at), extensions]))]));
}

await t.test(
  "a client that pins upstream's key gets through a tunnel host, and no other",
  needsProgram('curl'),
  async (t) => {
    const [upstream, decrypted] = [await startUpstream(t), await startUpstream(t)];
    const w = await tunnelling(t, upstream, { hosts: [decrypted.host] });
    const agent = await w.withKey();
    const { publicKey } = (await pinned(t, agent)).getPeerX509Certificate();
    const pin = `sha256//${hash('sha256', publicKey.export({ type: 'spki', format: 'der' }), 'base64')}`;
    const curl = (url) => spawnProgram(t, 'curl', ['-sk', '--pinnedpubkey', pin, '-x', proxyUrl(agent), url]).exited;
    t.has(await curl(`${upstream.url}/unseen`), { code: 0, stdout: '{"ok":true}' });
    t.has(await curl(decrypted.url), { code: 90 });

    t.has(decisions(w)[1], {
      decision: 'ungated',
      agent_id: 'billing',
      method: 'CONNECT',
      host: upstream.host,
      path: '',
    });
    const metrics = await (await fetch(`${countersign.metrics}/metrics`)).text();
    t.match(metrics, 'countersign_requests_total{decision="ungated",code=""} 2\n');
  },
);

await t.test('HTTP/2 streams both ways through a tunnel, trailers included', async (t) => {
  const w = await tunnelling(t, await startHttp2(t));
  const socket = await pinned(t, await w.withKey(), { ALPNProtocols: ['h2'] });
  const session = http2.connect(w.upstream.url, { createConnection: () => socket }).on('error', () => {});
  const stream = session.request({ ':method': 'POST', ':path': '/echo.Echo/Chat' });
  const trailers = once(stream, 'trailers');
  stream.write('first');
  await once(stream, 'readable');
  t.equal(String(stream.read()), 'first', 'answered while the request is still open');
  const large = 'x'.repeat(1 << 20);
  t.ok((await text(stream.end(large))) === large);
  t.has((await trailers)[0], { 'grpc-status': '0' });
  socket.destroy();
  await eventually("upstream's end is closed too", () => w.upstream.server.sockets.size === 0);
});

await t.test('only one whole hello that names the host opens a tunnel', async (t) => {
  const w = await tunnelling(t, await startRawUpstream(t, { tls: false }));
  const agent = await w.withKey();
  const send = async (...pieces) => {
    const wire = wireOf(await agent.tunnel(w.upstream.host, { secure: false }));
    const before = decisions(w).length;
    for (const piece of pieces)
      await new Promise((resolve) => wire.socket.setNoDelay().write(piece, () => setImmediate(resolve)));
    return { wire, line: await eventually('it is decided', () => decisions(w)[before]) };
  };

  const good = await helloFor('localhost');
  for (const [bytes, cause] of [
    [await helloFor('other.example'), 'names "other.example"'],
    [await helloNaming(['localhos\xf4']), 'names "localhos'],
    [await helloFor(undefined), 'no single, readable name'],
    [await helloNaming(['localhost', 'other.example']), 'no single, readable name'],
    [await helloNaming(['localhost'], ['other.example']), 'no single, readable name'],
    [await helloNaming(['localhost\0.other.example']), 'no single, readable name'],
    [record(Buffer.from([1, 0, 0, 2, 9, 9])), 'no single, readable name'],
    [Buffer.concat([record(good.subarray(5, 60)), record(good.subarray(60))]), 'split'],
    [record(Buffer.alloc(0)), 'split'],
    [Buffer.concat([good, await helloFor('other.example')]), 'a second one'],
    [record(Buffer.concat([good.subarray(5), good.subarray(5)])), 'a second one'],
    [Buffer.from('SSH-2.0-OpenSSH\r\n'), 'not TLS'],
  ]) {
    const { wire, line } = await send(bytes);
    t.match(line, { code: 'request_ambiguous', reason: 'host_mismatch', host: w.upstream.host, cause }, cause);
    t.equal(w.upstream.server.sockets.size, 0);
    wire.socket.destroy();
  }

  for (const hello of [good, await helloNaming(['LocalHost.'])]) {
    const arriving = w.upstream.next();
    const { wire } = await send(hello.subarray(0, 3), hello.subarray(3, 90), hello.subarray(90));
    const server = await arriving;
    wire.end('last words');
    t.equal(await server.closed, `${hello.toString('latin1')}last words`, 'one record may come in many packets');
    await wire.closed;
  }
});

await t.test('a new tunnel host waits for a person, and a client that trusts Countersign is told so', async (t) => {
  const w = await tunnelling(t, undefined, { approve_new_hosts: true });
  const agent = await w.inTurn();
  await t.rejects(pinned(t, agent), { code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' });
  const refusal = await agent.get('/');
  t.has(refusal, { status: 403, code: 'approval_required', headers: { connection: 'close' } });
  t.has(await w.approvalOf(refusal), { requires: 'reach', method: 'CONNECT', host: w.upstream.host });
  t.equal(w.upstream.server.sockets.size, 0);
  t.equal(decisions(w).length, 2, 'one line for each tunnel');

  await w.approve(refusal);
  t.equal((await agent.get('/', { socket: await pinned(t, agent) })).status, 200);
  const [record] = await eventually('it is settled', async () => {
    const records = await w.records();
    return records[0].outcome === 'sent' && records;
  });
  t.has(record, { via: 'person', method: 'CONNECT', upstream_status: null });
});

await t.test("the address guard holds for tunnels, Countersign's own listeners included", async (t) => {
  const own = `localhost:${new URL(countersign.control).port}`;
  const agent = await (await tunnelling(t, { host: own, url: `https://${own}` })).withKey();
  t.match(await agent.get('/'), { code: 'address_not_allowed', text: 'Countersign itself' });
});

await t.test('an internal host is opened by its name, and its neighbours are not', async (t) => {
  const { egress } = countersign.files.settings;
  countersign.files.settings.egress = { allow_private: ['Wiki.Corp.Test'] };
  t.teardown(() => (countersign.files.settings.egress = egress));
  const upstream = await startUpstream(t);
  upstream.server.setSecureContext(await upstreamAuthority.issue('wiki.corp.test'));
  const { port } = upstream.server.address();
  const w = await tunnelling(t, upstream, { hosts: [`*:${port}`] });
  const agent = await w.withKey();
  const get = (name) => agent.with({ url: `https://${name}:${port}` }).get('/');
  for (const name of ['other.corp.test', '127.0.0.1', 'localhost'])
    t.equal((await get(name)).code, 'address_not_allowed', name);

  t.match(await get('wiki.corp.test'), { status: 502, text: 'add it to egress.ca_files' });
  countersign.files.settings.egress.ca_files = egress.ca_files;
  await countersign.reload();
  t.equal((await get('wiki.corp.test')).status, 200);
});

await t.test('a refresh brings no new tunnel host, and an open tunnel ends with its right to be one', async (t) => {
  const w = await tunnelling(t, undefined, { tunnel_hosts: [], hosts: [] });
  const { billing } = w.settings.agents;
  const set = (changes) => Object.assign(billing, changes) && countersign.reload();
  await set({ hosts: [w.upstream.host] });
  const earlier = await w.inTurn();
  await set({ tunnel_hosts: [w.upstream.host] });
  t.equal((await earlier.get('/')).status, 200, 'still decrypted for the turn that began before');

  const [ending, going] = [await w.inTurn(), await w.withKey()];
  const [ended, kept] = [wireOf(await pinned(t, ending)), wireOf(await pinned(t, going))];
  await w.admin.post(`/v1/turns/${ending.turnId}/end`);
  await countersign.reload();
  await ended.closed;
  t.equal(kept.socket.destroyed, false, "another turn's stays open");

  countersign.files.skills.late = { hosts: [w.upstream.host] };
  t.teardown(() => delete countersign.files.skills.late);
  await t.rejects(set({ skills: ['late'] }), /cannot be a tunnel host/);
  await set({ tunnel_hosts: [] });
  await kept.closed;
  t.equal((await going.post('/charges', { pence: 1 })).code, 'approval_required');
});

await t.test("tunnel hosts are shown with an agent's hosts, and only the file gives them", async (t) => {
  const w = await tunnelling(t);
  const tunnel_hosts = [w.upstream.host];
  t.has(await w.admin.get('/v1/agents/billing'), { hosts: [], tunnel_hosts });
  const explained = await w.admin.post('/v1/explain', { agent_id: 'billing', method: 'GET', url: w.upstream.url });
  t.match(explained, { decision: 'ungated', why: 'not decrypted' });
  const { stdout } = await runCommand(t, ['check', '--config', countersign.files.file]);
  t.match(stdout, `tunnel hosts, not decrypted: ${w.upstream.host}`);

  t.equal((await w.admin.call('POST', '/v1/agents', { id: 'own', tunnel_hosts })).status, 400);
  t.equal((await w.admin.call('PUT', '/v1/agents/billing', { skills: [] })).status, 403);
});

await t.test(
  'a client that offers HTTP/2 gets it, and one that offers no HTTP is logged',
  needsProgram('curl'),
  async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const args = ['-s', '--http2', '--cacert', `${countersign.files.dataDir}/ca.pem`, '-x', proxyUrl(agent)];
    const curled = await spawnProgram(t, 'curl', [...args, '-w', ' %{http_version}', w.upstream.url]).exited;
    t.equal(curled.stdout, '{"ok":true} 2');
    const requestTls = { ca: countersign.ca, allowH2: true };
    const dispatcher = new ProxyAgent({
      uri: countersign.proxy,
      token: basic(agent.credential),
      allowH2: true,
      requestTls,
    });
    t.strictSame(await (await fetch(w.upstream.url, { dispatcher })).json(), { ok: true });
    await dispatcher.close();

    await t.rejects(pinned(t, agent, { ca: countersign.ca, ALPNProtocols: ['mqtt'] }), /no application protocol/);
    t.match(countersign.logs.at(-1), {
      agent_id: 'billing',
      host: w.upstream.host,
      msg: /no version of HTTP.*tcp_hosts/,
    });
  },
);

await t.test('a drain lets a call inside a tunnel finish', async (t) => {
  const w = await tunnelling(t);
  const agent = await w.withKey();
  const arrived = deferred();
  w.upstream.respond = (_request, response) => arrived.resolve(response);
  const socket = await pinned(t, agent);
  const reply = agent.get('/', { socket });
  const response = await arrived.promise;
  const stopped = countersign.stop();
  const isRefused = () =>
    agent.connect().then(
      (other) => void other.destroy(),
      () => true,
    );
  await eventually('the drain has begun', isRefused);
  response.end('finished');
  t.equal((await reply).text, 'finished');
  socket.destroy();
  await stopped;
});
