import { once } from 'node:events';
import tls from 'node:tls';
import t from 'tap';
import { WebSocket, WebSocketServer } from 'ws';
import { startCountersign } from '../support/countersign.js';
import { answerNames } from '../support/dns-table.js';
import { freePort } from '../support/processes.js';
import { startSquid } from '../support/squid.js';
import { startUpstream, upstreamAuthority } from '../support/upstream.js';
import { dial, parse } from '../support/wire.js';

const PASSWORD = 'p@ss/w0rd:of the company';
const CHARGE = { account: 'a', pence: 100 };
const [OUTSIDE, SILENT, INSIDE] = ['api.outside.test', 'silent.outside.test', 'wiki.corp.test'];

// As in many companies, DNS knows the inside alone.
answerNames({ [INSIDE]: ['127.0.0.1'], [SILENT]: 'silent', 'mixed.test': ['127.0.0.2', '8.8.8.8'] });

async function upstreamAs(name, isSecure) {
  const upstream = await startUpstream(t, { tls: isSecure });
  if (isSecure) upstream.server.setSecureContext(await upstreamAuthority.issue(name));
  new WebSocketServer({ server: upstream.server }).on('connection', (ws) => ws.on('message', (data) => ws.send(data)));
  const { port } = upstream.server.address();
  return Object.assign(upstream, { port, host: `${name}:${port}`, url: upstream.url.replace('localhost', name) });
}

const [secure, plain, plainSocket] = await Promise.all([true, false, false].map((each) => upstreamAs(OUTSIDE, each)));
const deadPort = await freePort();
const squid = await startSquid(t, {
  user: 'countersign',
  password: PASSWORD,
  names: [OUTSIDE, SILENT],
  tunnels: [secure.port, plainSocket.port, deadPort],
  identity: await upstreamAuthority.issue('localhost'),
});
const THROUGH_SQUID = { upstream_proxy: `http://countersign@127.0.0.1:${squid.port}`, ca_files: ['upstream-ca.pem'] };
const countersign = await startCountersign(t, {
  variables: { COUNTERSIGN_UPSTREAM_PROXY_PASSWORD: PASSWORD },
  settings: { egress: THROUGH_SQUID },
});

function withEgress(t, egress, options) {
  countersign.files.settings.egress = { ...THROUGH_SQUID, ...egress };
  for (const upstream of [secure, plain]) upstream.received.length = 0;
  return countersign.workspace(t, options);
}
const allowing = async (t, upstream, hosts, egress) =>
  (await withEgress(t, egress, { upstream, skills: {}, agent: { hosts } })).withKey();

await t.test('HTTPS and plain HTTP reach a name that only Squid can resolve, with their gates', async (t) => {
  for (const upstream of [secure, plain]) {
    const w = await withEgress(t, {}, { upstream });
    const agent = await w.withKey();
    t.has(await agent.get('/a?b=c'), { status: 200, json: { ok: true } });
    await w.approve(await agent.post('/charges', CHARGE));
    t.equal((await agent.post('/charges', CHARGE)).status, 200);
    t.strictSame(
      upstream.received.map(({ url, body, headers }) => [url, body, headers.host, headers['proxy-authorization']]),
      [
        ['/a?b=c', '', upstream.host, undefined],
        ['/charges', JSON.stringify(CHARGE), upstream.host, undefined],
      ],
    );
    upstream.respond = (_request, response) => response.writeHead(403).end('upstream says no');
    t.has(await agent.get('/'), { status: 403, text: 'upstream says no' }, "upstream's own refusal is passed on");
    upstream.respond = (_request, response) => response.end();
  }
  await squid.saw(`countersign POST ${plain.url}/charges`);
});

await t.test('WebSockets and tunnels pass', async (t) => {
  const agent = await allowing(t, secure, [secure.host, plainSocket.host]);
  for (const { url, host } of [secure, plainSocket]) {
    const socket = await agent.tunnel(host, { secure: url.startsWith('https') });
    const ws = new WebSocket(url.replace('http', 'ws'), { createConnection: () => socket });
    await once(ws, 'open');
    ws.send('there and back');
    t.equal(String((await once(ws, 'message'))[0]), 'there and back');
    ws.terminate();
    await squid.saw(`countersign CONNECT ${host}`);
  }

  const w = await withEgress(t, {}, { upstream: secure, skills: {}, agent: { tunnel_hosts: [secure.host] } });
  const pinning = await w.withKey();
  const raw = await pinning.tunnel(secure.host, { secure: false });
  const socket = tls.connect({ socket: raw, servername: OUTSIDE, ca: upstreamAuthority.certificate });
  t.equal((await pinning.get('/', { socket })).status, 200, "to a client that trusts upstream's CA alone");
  socket.destroy();
});

await t.test('a TCP host is reached through Squid', async (t) => {
  const w = await withEgress(t, {}, { upstream: secure, skills: {}, agent: { tcp_hosts: [plainSocket.host] } });
  const socket = await (await w.withKey()).tunnel(plainSocket.host, { secure: false });
  const ws = new WebSocket(plainSocket.url.replace('http', 'ws'), { createConnection: () => socket });
  await once(ws, 'open');
  ws.terminate();
  await squid.saw(`countersign CONNECT ${plainSocket.host}`);
});

await t.test('Squid can be spoken to over TLS', async (t) => {
  for (const upstream of [secure, plain]) {
    const egress = { upstream_proxy: `https://countersign@localhost:${squid.tlsPort}` };
    t.equal((await (await allowing(t, upstream, [upstream.host], egress)).get('/')).status, 200);
  }
});

await t.test("Squid's refusal is not sent, says why, and leaves a person's yes usable", async (t) => {
  const [denied, dead] = [`denied.test:${secure.port}`, `${OUTSIDE}:${deadPort}`];
  const w = await withEgress(t, {}, { upstream: secure, skills: { payments: { hosts: [secure.host, denied, dead] } } });
  const agent = await w.withKey();
  const asked = new Set();
  for (const [host, upstream_proxy, cause] of [
    [denied, THROUGH_SQUID.upstream_proxy, `refuses to connect to ${denied} (403)`],
    [dead, THROUGH_SQUID.upstream_proxy, `could not connect to ${dead} (503)`],
    [secure.host, `http://other@127.0.0.1:${squid.port}`, "refuses Countersign's user name and password (407)"],
    [secure.host, `http://127.0.0.1:${squid.port}`, 'wants a user name and password (407)'],
    [secure.host, `http://127.0.0.1:${deadPort}`, 'could not be reached (ECONNREFUSED)'],
  ]) {
    Object.assign(countersign.files.settings.egress, { upstream_proxy });
    await countersign.reload();
    for (const url of [`https://${host}`, `http://${host}`]) {
      const charge = () => agent.with({ url }).post('/charges', CHARGE);
      if (!asked.has(url)) await w.approve(await charge());
      asked.add(url);
      const message = `Not sent: the network's own proxy (egress.upstream_proxy) ${cause}`;
      t.match(await charge(), { status: 502, code: 'upstream_unreachable', json: { message } }, `${url}: ${cause}`);
      t.match(countersign.logs.at(-1), { code: 'upstream_unreachable', cause });
    }
  }
  t.strictSame(
    (await w.records()).map(({ outcome, upstream_status }) => [outcome, upstream_status]),
    Array.from({ length: 10 }, () => ['not_sent', null]),
  );
  t.strictSame(secure.received, []);
});

await t.test('a WebSocket that Squid will not carry gets the same refusal', async (t) => {
  const client = await dial(await allowing(t, plain, [plain.host]), plain.url);
  client.ask('GET', '/', ['Connection: Upgrade', 'Upgrade: websocket']);
  t.match(parse(await client.closed), { status: 502, body: `refuses to connect to ${plain.host} (403)` });
});

await t.test(
  "Squid's page for an upstream that hung up is not taken for an answer, nor for proof of none",
  async (t) => {
    const w = await withEgress(t, {}, { upstream: plain });
    await w.policy();
    plain.respond = (_request, response) => response.destroy();
    t.teardown(() => (plain.respond = (_request, response) => response.end()));
    const reply = await (await w.withKey()).post('/charges', CHARGE);
    t.match(reply, { code: 'upstream_unreachable', json: { message: 'may have arrived' } });
    t.match(await w.records(), [{ outcome: 'unknown' }]);
    t.equal(plain.received.length, 1);
  },
);

await t.test('what can be seen to be internal never goes to Squid', async (t) => {
  const { port } = plain;
  const agent = await allowing(t, plain, [`*:${port}`, new URL(countersign.control).host]);
  for (const host of [INSIDE, '127.0.0.1', 'localhost', 'db.internal', 'mixed.test']) {
    t.equal((await agent.with({ url: `http://${host}:${port}` }).get('/')).code, 'address_not_allowed', host);
  }
  t.match((await agent.with({ url: countersign.control }).get('/')).text, 'Countersign itself');
  t.equal((await agent.with({ url: `http://${SILENT}:${port}` }).get('/')).status, 200, 'silent DNS is not waited for');
});

await t.test('a direct host skips Squid, and still needs allow_private', async (t) => {
  const inside = await upstreamAs(INSIDE, true);
  const egress = { direct_hosts: ['*.corp.test'] };
  t.equal((await (await allowing(t, inside, [inside.host], egress)).get('/')).code, 'address_not_allowed');
  const agent = await allowing(t, inside, [inside.host], { ...egress, allow_private: [INSIDE] });
  t.equal((await agent.get('/')).status, 200);
  t.notMatch(squid.logged(), INSIDE);
});

await t.test('the password is in no answer, log line or row, also when the file holds it', async (t) => {
  const inFile = 'kept-in-the-file';
  const egress = { upstream_proxy: `http://countersign:${inFile}@127.0.0.1:${squid.port}` };
  const agent = await allowing(t, plain, [plain.host], egress);
  t.equal((await agent.get('/')).status, 200, "the variable's wins");
  const traced = await agent.send('TRACE', '/', { headers: { 'Max-Forwards': '0' } });
  t.equal(traced.code, 'operation_not_allowed');

  const tables = await countersign.sql.query(`select tablename from pg_tables where schemaname = current_schema()`);
  const rows = await Promise.all(
    tables.map(({ tablename }) => countersign.sql.query(`select t::text from ${tablename} t`)),
  );
  const all = JSON.stringify([traced.text, countersign.logs, rows]);
  t.match(all, OUTSIDE);
  for (const secret of [PASSWORD, inFile, btoa(`countersign:${PASSWORD}`)]) t.notOk(all.includes(secret));
});
