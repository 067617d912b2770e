/** Agents behind one proxy share no connection, and none can use up another's share of anything. */
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { startUpstream } from '../../support/upstream.js';
import { chunk, dial, parse, watchAccepted, wireOf } from '../../support/wire.js';

const limits = { drain: '100ms', connections: 8, connections_per_agent: 3 };
const countersign = await startCountersign(t, { settings: { limits } });
const accepted = watchAccepted(countersign);
const CALL = { account: 'a', pence: 1 };
const MIB = 2 ** 20;

async function threeAgents(t, options) {
  await accepted.allClosed();
  const w = await countersign.workspace(t, { agents: { second: {}, third: {} }, ...options });
  await w.policy();
  const agents = await Promise.all(['billing', 'second', 'third'].map((id) => w.withKey(id)));
  const keep = (socket) => (t.teardown(() => socket.destroy()), socket);
  const tunnels = async (agent, count) => {
    for (let opened = 0; opened < count; opened++) keep(await agent.tunnel());
  };
  return { w, agents, keep, tunnels };
}

await t.test("agents that stall large uploads leave the others' gated calls room", async (t) => {
  const { w, agents, keep } = await threeAgents(t);
  const stall = async (agent) => {
    const client = await dial(agent, w.upstream.url);
    const upload = client.head('POST', '/charges', ['Transfer-Encoding: chunked']) + chunk(' '.repeat(10 * MIB - 1));
    await new Promise((resolve) => keep(client.socket).write(upload, resolve));
    return client;
  };
  const both = await Promise.all([stall(agents[0]), stall(agents[0])]);
  t.match(parse(await Promise.race(both.map((client) => client.until('}}')))), {
    status: 503,
    body: /its whole share/,
  });
  t.equal((await agents[1].post('/charges', { ...CALL, note: 'x'.repeat(9 * MIB) })).status, 200);
  await stall(agents[1]);
  t.equal((await agents[2].post('/charges', CALL)).status, 200);
});

await t.test('large bodies are judged as small ones are, however many come at once', async (t) => {
  const { w, agents } = await threeAgents(t);
  const large = (more) => `{"note":"${'x'.repeat(100_000)}","account":"a",${more}}`;
  const bodies = [large('"pence":1'), large('"pence":1,"pence":2'), large('"pence":1,"to":"b"')];
  for (const agent of agents) {
    const answers = await Promise.all(bodies.map((body) => agent.post('/charges', body)));
    t.has(answers, [{ status: 200 }, { status: 400, reason: 'duplicate_key' }, { reason: 'undeclared_field' }]);
    t.has(await w.approvalOf(answers[2]), { bound: CALL, undeclared: { to: 'b' }, risk: 'low' });
    await accepted.allClosed();
  }
  t.strictSame(w.sent(), Array(3).fill(bodies[0]));
});

await t.test("memory that held one agent's body shows nothing of it in another's", async (t) => {
  const { w, agents } = await threeAgents(t);
  const headers = { 'Content-Type': 'application/json' };
  const bodyOf = (letter, size, more) => JSON.stringify({ ...CALL, note: letter.repeat(size * MIB), ...more });
  t.equal((await agents[0].post('/charges', bodyOf('a', 5, { to: 'b' }), { headers })).status, 403);
  const bodies = [bodyOf('b', 2), bodyOf('c', 3)];
  await Promise.all(bodies.map((body, index) => agents[index + 1].post('/charges', body, { headers })));
  t.ok(w.sent().length === 2 && bodies.every((body) => w.sent().includes(body)));
});

await t.test('an agent past its share of connections is refused at once, and others are served', async (t) => {
  const { w, agents, keep, tunnels } = await threeAgents(t);
  await tunnels(agents[0], 2);
  const last = keep(await agents[0].tunnel());
  await t.rejects(agents[0].tunnel(), { status: 503 });
  await t.rejects((await w.withKey()).tunnel(), { status: 503 }, 'another key is the same agent');

  const direct = await dial(agents[0], `http://${w.upstream.host}`);
  direct.ask('GET', '/');
  t.match(parse(await direct.closed), { status: 503, code: 'overloaded', body: /limits\.connections_per_agent/ });

  t.equal((await agents[1].post('/charges', CALL)).status, 200);
  t.equal((await agents[0].get('/', { socket: last })).status, 200);
});

await t.test('pipelining gives an agent no more requests than its share', async (t) => {
  const { w, agents, keep } = await threeAgents(t);
  const client = await dial(agents[0], w.upstream.url);
  keep(client.socket).write(client.head('GET', '/').repeat(4));
  t.match(await client.until('}}'), /(200 OK.*){3}503 Overloaded.*requests under way/s);
});

await t.test('connections with no credential give way, and a full proxy says that it is full', async (t) => {
  const { agents, keep, tunnels } = await threeAgents(t);
  const idle = [];
  for (let opened = 0; opened < 20; opened++) idle.push(wireOf(keep(await agents[0].connect())));
  await tunnels(agents[0], 3);
  await tunnels(agents[1], 3);
  await tunnels(agents[2], 2);
  await Promise.all(idle.map(({ closed }) => closed));

  const refused = wireOf(await agents[2].connect());
  t.match(parse(await refused.closed), { status: 503, code: 'overloaded', body: /8 connections/ });
  t.match(await (await fetch(`${countersign.metrics}/metrics`)).text(), /^countersign_connections_open 8$/m);
});

await t.test('no two agents share a connection to upstream, nor two clients one that logged in', async (t) => {
  for (const tls of [true, false]) {
    await t.test(tls ? 'TLS' : 'plain HTTP', async (t) => {
      const upstream = await startUpstream(t, { tls });
      upstream.respond = ({ headers }, response) => {
        const { socket } = response;
        socket.user ??= headers.authorization?.split(' ')[1];
        response.writeHead(socket.user ? 200 : 401).end(`${socket.user} ${socket.remotePort}`);
      };
      const { agents, keep } = await threeAgents(t, { upstream });
      const ports = [];
      for (const agent of [...agents, agents[0]]) ports.push((await agent.get('/')).text);
      t.equal(new Set(ports).size, 3, 'each agent uses its own again');

      for (const scheme of ['Negotiate', 'ntlm']) {
        const socket = keep(await agents[0].tunnel(upstream.host, { secure: tls }));
        t.equal((await agents[0].get('/', { socket, headers: { Authorization: `${scheme} alice` } })).status, 200);
        t.match((await agents[0].get('/', { socket })).text, 'alice');
        t.strictSame([(await agents[1].get('/')).status, (await agents[0].get('/')).status], [401, 401]);
        socket.destroy();
        await accepted.allClosed();
      }
    });
  }
});
