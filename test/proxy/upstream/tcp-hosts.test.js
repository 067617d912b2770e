import { once } from 'node:events';
import { createServer } from 'node:net';
import tls from 'node:tls';
import t from 'tap';
import { basic } from '../../support/agent.js';
import { startCountersign } from '../../support/countersign.js';
import { freePort, runCommand } from '../../support/processes.js';
import { listenUntilEnd, startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';
import { message, parse, wireOf } from '../../support/wire.js';

const countersign = await startCountersign(t);
const logged = ({ name }) => countersign.logs.filter(({ workspace }) => workspace === name);
const CONNECTED = message(['HTTP/1.1 200 Connection established']);

/** Speaks first, and answers only once the client has finished. */
function startGreeter(t) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const wire = wireOf(socket);
    wire.write('hello ');
    socket.once('end', () => wire.end(`got ${wire.text}`));
  });
  return listenUntilEnd(t, server);
}

async function connect(agent, host, ...headers) {
  const wire = wireOf(await agent.connect());
  wire.write(message([`CONNECT ${host} HTTP/1.1`, `Proxy-Authorization: ${basic(agent.credential)}`, ...headers]));
  await wire.until('\r\n\r\n');
  return wire;
}

await t.test('a server may speak first, and answer after the client has finished', async (t) => {
  const host = await startGreeter(t);
  const w = await countersign.workspace(t, { skills: {}, agent: { tcp_hosts: [host] } });
  const agent = await w.withKey();
  for (const sent of ['SSH-2.0', '\x16\x03\0\0\0\0 is no TLS', '\x16', '']) {
    const client = await connect(agent, host);
    await client.until('hello ');
    client.end(sent);
    t.equal(await client.closed, `${CONNECTED}hello got ${sent}`);
  }
  t.has(logged(w).at(-1), { decision: 'ungated', method: 'CONNECT', host });

  t.has(await w.admin.get('/v1/agents/billing'), { tcp_hosts: [host] });
  t.equal((await w.admin.call('POST', '/v1/agents', { id: 'own', tcp_hosts: [host] })).status, 400);
  const question = { agent_id: 'billing', method: 'CONNECT', url: `https://${host}` };
  t.match(await w.admin.post('/v1/explain', question), { decision: 'ungated', why: 'not read on this port' });
});

await t.test('a refusal is the answer to the CONNECT', async (t) => {
  const [host, closed] = [await startGreeter(t), `localhost:${await freePort()}`];
  const own = `localhost:${new URL(countersign.control).port}`;
  const w = await countersign.workspace(t, { skills: {}, agent: { tcp_hosts: [host, closed, own] } });
  const agent = await w.withKey();
  const refusal = async (to) => parse(await (await connect(agent, to)).closed);
  t.has(await refusal(closed), { status: 502, code: 'upstream_unreachable' });
  t.has(await refusal(own), { status: 403, code: 'address_not_allowed' });

  const open = await connect(agent, host);
  await w.admin.post('/v1/agents/billing/suspend', { reason: 'a test' });
  await open.closed;
  t.has(await refusal(host), { status: 403, code: 'agent_suspended' });
});

await t.test("another port of a gated host is unread, check says so, and the gates' own port is read", async (t) => {
  const [upstream, host] = [await startUpstream(t), await startGreeter(t)];
  const skills = { payments: { hosts: ['localhost'] } };
  const w = await countersign.workspace(t, { upstream, skills, agent: { hosts: [upstream.host], tcp_hosts: [host] } });
  const agent = await w.withKey();
  await (await connect(agent, host)).until('hello');
  t.equal((await agent.post('/charges', { pence: 1 })).code, 'approval_required');
  const row = (await w.admin.get('/v1/agents/billing')).other_traffic.find((each) => each.host === host);
  t.has(row, { is_decrypted: false, writes: 'pass' });
  const { stdout } = await runCommand(t, ['check', '--config', countersign.files.file]);
  t.match(stdout, new RegExp(`TCP host ${host}: any protocol, unread; .* has gates for localhost, and this port goes`));
  w.settings.agents.billing = {};
});

await t.test('TLS to a TCP host may name that host or none, and no other', async (t) => {
  const upstream = await startUpstream(t);
  const w = await countersign.workspace(t, { upstream, skills: {}, agent: { tcp_hosts: [upstream.host] } });
  const agent = await w.withKey();
  const handshake = async (options) => {
    const socket = await agent.tunnel(upstream.host, { secure: false });
    const secured = tls.connect({ socket, rejectUnauthorized: false, ...options });
    await once(secured, 'secureConnect').finally(() => secured.destroy());
  };
  for (const options of [{ servername: 'localhost' }, {}, { maxVersion: 'TLSv1.2' }]) await handshake(options);
  await t.rejects(handshake({ servername: 'api.example.com' }));
  t.match(logged(w).at(-1), { code: 'request_ambiguous', cause: 'the hello names "api.example.com"' });
});

await t.test('a client of an ordinary host that is silent, or speaks no HTTP, is pointed to tcp_hosts', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  for (const [sent, what] of [
    ['SSH-2.0-OpenSSH\r\n', /speaks neither HTTP nor TLS.*tcp_hosts/],
    ['', /sent nothing.*tcp_hosts/],
  ]) {
    (await connect(agent, w.upstream.host)).end(sent);
    const line = await eventually('the log says why', () => logged(w).find(({ msg }) => what.test(msg)));
    t.equal(line.host, w.upstream.host);
  }
});

await t.test('a client that asks for TCP is refused at once by any host but a TCP host', async (t) => {
  const [upstream, pinned, host] = [await startUpstream(t), await startGreeter(t), await startGreeter(t)];
  const gated = await countersign.workspace(t, { upstream, agent: { approve_new_hosts: true } });
  const unread = await countersign.workspace(t, { skills: {}, agent: { tunnel_hosts: [pinned], tcp_hosts: [host] } });
  for (const [w, to] of [
    [gated, upstream.host],
    [unread, pinned],
  ]) {
    const refusal = await (await connect(await w.withKey(), to, 'Countersign-Tcp: 1')).closed;
    t.has(parse(refusal), { status: 403, code: 'host_not_allowed' });
    t.match(refusal, `${to} is not among the tcp_hosts`);
  }
  await (await connect(await unread.withKey(), host, 'Countersign-Tcp: 1')).until('hello');
});
