import { once } from 'node:events';
import { join } from 'node:path';
import tls from 'node:tls';
import { decodeJwt, UnsecuredJWT } from 'jose';
import { pino } from 'pino';
import t from 'tap';
import { readEnvironment } from '#src/config/environment.js';
import { PROXY_ROUTES } from '#src/protocol/messages.js';
import { startService } from '#src/server/service.js';
import { signIn } from '../support/api.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { ADMIN } from '../support/deployment.js';
import { folderWith } from '../support/folders.js';
import { needsPostgres } from '../support/postgres.js';
import { asProxy, PROXY_KEY, startControlRelay, startSeparateProxy } from '../support/protocol.js';
import { startUpstream, upstreamAuthority } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';
import { chunk, dial, message, OK, parse, startRawUpstream, TRANSPORTS, wireOf } from '../support/wire.js';

const CHARGE = { account: 'a', pence: 100 };
const BODY = JSON.stringify(CHARGE);
const SUSPENDED = { status: 403, code: 'agent_suspended' };
const UPGRADE = ['Connection: Upgrade', 'Upgrade: websocket'];
const CHUNKED = 'Transfer-Encoding: chunked';
const variables = { COUNTERSIGN_PROXY_KEY: PROXY_KEY };

const countersign = await startCountersign(t, { store: QUICK_STORE, variables });
const suspend = (w) => w.admin.post('/v1/agents/billing/suspend');
const refusalOn = async (wire) => parse(await wire.until(/Countersign-Refusal[^]*\}\}$/));

/** Opens a request, and gives both ends once its head has reached a raw upstream. */
async function start(t, agent, upstream, ...request) {
  const client = await dial(agent, upstream.url);
  t.teardown(() => client.socket.destroy());
  client.ask(...request);
  const server = await upstream.next();
  await server.until('\r\n\r\n');
  return { client, server };
}

/** A response that has begun and does not end. */
async function startStream(t, agent, upstream, type = 'text/event-stream') {
  const ends = await start(t, agent, upstream, 'GET', '/events');
  ends.server.write(message(['HTTP/1.1 200 OK', `Content-Type: ${type}`, CHUNKED], chunk('data: one\n\n')));
  await ends.client.until('data: one');
  return ends;
}

async function behindRelay(t, options) {
  const w = await countersign.workspace(t, options);
  const relay = await startControlRelay(t, countersign.control);
  const proxy = await startSeparateProxy(t, countersign.files.file, relay.url);
  return { w, relay, proxy, agent: (await w.withKey()).with(proxy) };
}

/** A proxy has taken control's latest news once it polls with that news's cursor. */
async function whenHeard(relay) {
  const { cursor } = await asProxy(countersign.control, PROXY_KEY).post(PROXY_ROUTES.changes, { cursor: null });
  await eventually('the proxy has heard', () => relay.calls.some(({ body }) => body === JSON.stringify({ cursor })));
}

for (const [where, proxyFor] of [
  ['under serve', () => ({})],
  ['at a separate proxy', (t) => startSeparateProxy(t, countersign.files.file, countersign.control)],
]) {
  for (const [transport, options] of TRANSPORTS) {
    await t.test(`${where}, over ${transport}, everything that the agent has open ends`, async (t) => {
      const [upstream, opaque] = [await startRawUpstream(t, options), await startRawUpstream(t)];
      const w = await countersign.workspace(t, {
        upstream,
        skills: { payments: { allow: ['GET /live', 'PUT /files'] } },
        agent: { tunnel_hosts: [opaque.host] },
        agents: { support: {} },
      });
      await w.policy({ conditions: [{ field: 'pence', op: '=', value: 100 }] });
      const proxy = await proxyFor(t);
      const [agent, other] = [(await w.withKey()).with(proxy), (await w.withKey('support')).with(proxy)];
      const open = async () => {
        const wire = await dial(agent, upstream.url);
        t.teardown(() => wire.socket.destroy());
        return wire;
      };

      const events = await startStream(t, agent, upstream);
      const download = await startStream(t, (await w.inTurn()).with(proxy), upstream, 'application/zip');
      const others = await startStream(t, other, upstream);
      const upload = await start(t, agent, upstream, 'PUT', '/files', [CHUNKED], chunk('part'));
      const charge = await start(t, agent, upstream, 'POST', '/charges', [`Content-Length: ${BODY.length}`], BODY);
      const webSocket = await start(t, agent, upstream, 'GET', '/live', UPGRADE);
      webSocket.server.write(message(['HTTP/1.1 101 Switching Protocols', ...UPGRADE]));
      await webSocket.client.until('101');
      const handshake = await start(t, agent, upstream, 'GET', '/live', UPGRADE);

      const socket = await agent.tunnel(opaque.host, { secure: false });
      const secured = tls.connect({ socket, servername: 'localhost', ca: upstreamAuthority.certificate });
      await once(secured, 'secureConnect');
      secured.write('opaque');
      const tunnel = { client: wireOf(secured), server: await opaque.next() };

      const [idle, held, unfinished] = [await open(), await open(), await open()];
      unfinished.ask('POST', '/charges', ['Content-Length: 100', 'Expect: 100-continue']);
      await unfinished.until('100 Continue');
      unfinished.text = '';
      const asking = JSON.stringify({ ...CHARGE, pence: 7 });
      held.ask('POST', '/charges', ['Countersign-Wait: 600', `Content-Length: ${asking.length}`], asking);
      const metrics = `${proxy.metrics ?? countersign.metrics}/metrics`;
      await eventually('it is held', async () => (await (await fetch(metrics)).text()).includes('requests_held 1'));
      const connections = upstream.wires.length;

      await suspend(w);
      for (const [name, { client, server }] of Object.entries({ events, download, webSocket, tunnel })) {
        await server.closed;
        t.notMatch(await client.closed, /\r\n0\r\n\r\n$/, `${name} is cut at both ends, and does not look complete`);
      }
      for (const [name, { client, server }] of Object.entries({ upload, charge, handshake })) {
        await server.closed;
        t.match(await refusalOn(client), { ...SUSPENDED, body: 'The request may have arrived.' }, name);
      }
      idle.ask('GET', '/balance');
      for (const [name, client] of Object.entries({ idle, held, unfinished }))
        t.match(await refusalOn(client), { ...SUSPENDED, body: 'Not sent: ' }, name);
      t.match(await agent.get('/balance'), SUSPENDED, 'a new connection');
      t.match(await agent.with({ url: opaque.url }).get('/'), SUSPENDED, 'a new tunnel');
      t.strictSame([upstream.wires.length, opaque.wires.length], [connections, 1]);

      const outcomes = `select outcome from outcomes join records using (request_id) where workspace = $1`;
      t.strictSame(await countersign.sql.query(outcomes, [w.name]), [{ outcome: 'unknown' }]);
      others.server.write(chunk('data: two\n\n'));
      t.match(await others.client.until('data: two'), '200 OK', "another agent's stream goes on");
    });
  }
}

await t.test('each dialect words the refusal', async (t) => {
  const gates = { call: { requires: 'call', matches: 'POST /rpc', binds: ['method'] } };
  const w = await countersign.workspace(t, { skills: { api: { refusal: 'mcp', gates } } });
  const agent = await w.withKey();
  await suspend(w);
  const sentence = /^Not sent: this agent is suspended/;
  const as = (client) => ({ headers: { 'User-Agent': client } });
  t.match(await agent.post('/rpc', { jsonrpc: '2.0', id: 7, method: 'tools/call' }), {
    status: 200,
    json: { id: 7, result: { isError: true, content: [{ text: sentence }] } },
  });
  t.match(await agent.get('/a', as('@slack:web-api/7')), { status: 200, json: { ok: false, error: sentence } });
  t.match(await agent.get('/a', as('npm/10')), { status: 403, json: { error: sentence } });
  t.match(await agent.get('/r/info/refs', as('git/2.39.5')), { status: 403, text: sentence });
  const command = `${'0'.repeat(40)} ${'1'.repeat(40)} refs/heads/main\0 report-status`;
  const push = `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000`;
  t.match(await agent.post('/r/git-receive-pack', push, as('git/2.39.5')), {
    text: 'ng refs/heads/main Not sent: this agent is suspended',
  });
});

await t.test('a proxy that has not heard can neither spend nor raise an approval', async (t) => {
  const { w, relay, agent } = await behindRelay(t);
  await w.policy({ conditions: [{ field: 'pence', op: '=', value: 100 }] });
  relay.pass = (call) => (call.path === PROXY_ROUTES.changes ? undefined : relay.forward(call));
  t.equal((await agent.post('/charges', CHARGE)).status, 200);

  const pass = relay.pass;
  relay.pass = async (call) => (call.path === PROXY_ROUTES.approvals && (await suspend(w)), pass(call));
  t.match(await agent.post('/charges', { ...CHARGE, pence: 7 }), SUSPENDED, 'suspended after the ledger answered');
  t.match(await agent.post('/charges', CHARGE), SUSPENDED);
  t.strictSame([w.sent().length, (await w.records()).length, await w.admin.list('/v1/approvals')], [1, 1, []]);
});

await t.test(
  'a request that was recorded just before the suspension is not sent, and its record says so',
  async (t) => {
    const { w, relay, agent } = await behindRelay(t);
    await w.policy();
    relay.pass = async (call) => {
      const answer = await relay.forward(call);
      if (call.path !== PROXY_ROUTES.spend) return answer;
      await suspend(w);
      await whenHeard(relay);
      return answer;
    };
    t.match(await agent.post('/charges', CHARGE), { ...SUSPENDED, json: { message: /^Not sent/ } });
    t.match(await w.records(), [{ outcome: 'not_sent' }]);
    t.strictSame(w.sent(), []);
  },
);

await t.test('an agent stays suspended when control goes away, even if it has sent nothing since', async (t) => {
  const { w, relay, proxy, agent } = await behindRelay(t, { agents: { support: {} } });
  const other = (await w.withKey('support')).with(proxy);
  for (const each of [agent, other]) t.equal((await each.get('/balance')).status, 200);
  await suspend(w);
  await whenHeard(relay);
  relay.pass = () => undefined;
  t.match(await agent.get('/balance'), SUSPENDED);
  t.match(await agent.get('/balance'), SUSPENDED, 'also once the proxy knows that control is away');
  t.equal((await other.get('/balance')).status, 200);
});

await t.test('an older proxy is given a manifest with a key that it does not know, which it refuses', async (t) => {
  const w = await countersign.workspace(t);
  const { credential } = await w.withKey();
  const proxy = asProxy(countersign.control, PROXY_KEY);
  const manifest = async () => {
    const { token } = await proxy.post(PROXY_ROUTES.refresh, { credential });
    return JSON.parse((await proxy.call('GET', `${PROXY_ROUTES.manifests}/${decodeJwt(token).root}`)).text);
  };
  const before = await manifest();
  t.notOk('suspended' in before);
  await suspend(w);
  t.strictSame(await manifest(), { ...before, suspended: true });
});

await t.test('on PostgreSQL', needsPostgres(), async (t) => {
  const cluster = await startUpstream(t);
  cluster.respond = ({ body }, response) => {
    const { aud, sub } = decodeJwt(JSON.parse(body).spec.token);
    const status = { authenticated: true, audiences: [aud], user: { username: sub } };
    response.writeHead(201).end(JSON.stringify({ status }));
  };
  const kubernetes = { url: cluster.url, ca_file: 'upstream-ca.pem', token_file: join(folderWith({ t: 't' }), 't') };
  const first = await startCountersign(t, { store: 'postgres', variables, settings: { kubernetes } });

  async function startPart(t, role, own) {
    const log = pino({ enabled: false });
    const service = await startService({ role, file: first.files.file, environment: readEnvironment(own), log });
    let stopping;
    const stop = () => (stopping ??= service.stop());
    t.teardown(stop);
    return { ...service.urls, stop };
  }
  const database = { ...variables, COUNTERSIGN_DATABASE_URL: first.postgres.urlFor() };

  function startSidecar(t, control) {
    const token = new UnsecuredJWT({ jti: crypto.randomUUID() })
      .setSubject('system:serviceaccount:pay:billing')
      .setAudience('countersign')
      .setExpirationTime('1h')
      .encode();
    const COUNTERSIGN_SERVICE_ACCOUNT_TOKEN_FILE = join(folderWith({ token }), 'token');
    return startPart(t, 'proxy', { COUNTERSIGN_CONTROL_URL: control, COUNTERSIGN_SERVICE_ACCOUNT_TOKEN_FILE });
  }

  await t.test('idle sidecars of two replicas end their streams, and new processes keep the suspension', async (t) => {
    const upstream = await startRawUpstream(t);
    const w = await first.workspace(t, { upstream, agent: { service_accounts: ['pay/billing'] } });
    const second = await startPart(t, 'control', database);
    const podAt = async (control) => w.client(null).with({ proxy: (await startSidecar(t, control)).proxy });
    const pods = [await podAt(first.control), await podAt(second.control)];
    const streams = [await startStream(t, pods[0], upstream), await startStream(t, pods[1], upstream)];

    await (await signIn(second.control, ADMIN)).in(w.name).post('/v1/workspace/suspend');
    await Promise.all(streams.flatMap(({ client, server }) => [client.closed, server.closed]));
    await second.stop();
    const restarted = await startPart(t, 'control', database);
    const newPod = await podAt(restarted.control);
    for (const pod of [...pods, newPod]) t.match(await pod.get('/balance'), SUSPENDED);

    await w.admin.post('/v1/workspace/resume');
    upstream.server.on('secureConnection', (socket) => socket.once('data', () => socket.end(OK)));
    for (const pod of [pods[0], newPod])
      await eventually('it is resumed', async () => (await pod.get('/balance')).status === 200);
  });

  await t.test('a suspension waits for a spend that is under way, so none commits after it', async (t) => {
    const w = await first.workspace(t);
    const { id } = await w.policy();
    const agent = await w.withKey();
    const waiting = (count) => async () =>
      (await first.sql.query('select from pg_locks where not granted')).length >= count;
    const [charging, suspending] = await first.sql.transaction(async (sql) => {
      await sql.query('select from policies where id = $1 for update', [id]);
      const charge = agent.post('/charges', CHARGE);
      await eventually('the spend waits for its policy', waiting(1));
      const suspension = suspend(w);
      await eventually('the suspension waits for the spend', waiting(2));
      return [charge, suspension];
    });
    await suspending;
    t.equal((await w.records()).length, 1, 'its record is there when the call returns');
    await charging;
    t.match(await agent.post('/charges', CHARGE), SUSPENDED);
  });
});
