import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { eventually } from '../../support/waiting.js';
import { message, parse, rawWorkspace, TRANSPORTS } from '../../support/wire.js';

const countersign = await startCountersign(t);
const asking = (protocol) => ['Connection: Upgrade', `Upgrade: ${protocol}`];
const switched = (protocol) => message(['HTTP/1.1 101 Switching Protocols', ...asking(protocol)]);
const gate = (requires, more) => ({ requires, matches: `ANY /${requires}/{id}`, binds: ['id'], risk: 'low', ...more });
const unit = { covers: 'job', identified_by: 'id' };
const skills = {
  jobs: {
    allow: ['POST /attach/{id}', 'POST /search/*', 'ANY /any'],
    gates: {
      plain: gate('plain', { free: [], ...unit, idempotency: 'header:Idempotency-Key' }),
      shell: gate('shell', { binds: ['id', 'cmd'], free: [], ...unit, upgrade: ['WebSocket', 'SPDY/3.1', 'tcp'] }),
      some: gate('some', { when: { 'query:act': 'drop' } }),
    },
  },
};

async function setUp(t, options = {}) {
  const raw = await rawWorkspace(t, countersign, { skills, ...options });
  /** Sends a handshake that must be refused. */
  const refused = async (method, path, protocol, headers = {}) => {
    const before = raw.upstream.wires.length;
    const reply = await raw.agent.send(method, path, {
      headers: { Connection: 'Upgrade', Upgrade: protocol, ...headers },
    });
    t.equal(raw.upstream.wires.length, before, 'nothing was sent');
    return reply;
  };
  /** Sends a handshake that must pass, and gives both ends once the stream is open. */
  const opened = async (method, path, protocol, headers = [], body = '') => {
    const ends = await raw.start(method, path, [...asking(protocol), ...headers], body);
    await ends.server.until(body);
    ends.server.write(switched(protocol));
    t.equal(await ends.client.until('\r\n\r\n'), switched(protocol));
    return ends;
  };
  return { ...raw, w: raw.workspace, refused, opened };
}

for (const [transport, options] of TRANSPORTS) {
  await t.test(
    `${transport}: any protocol passes with its method and body, and each side can finish first`,
    async (t) => {
      const { opened, start, upstream } = await setUp(t, options);
      for (const first of ['client', 'server']) {
        const ends = await opened('POST', '/attach/1', 'tcp', ['Content-Length: 2'], '{}');
        const head = ['POST /attach/1 HTTP/1.1', `Host: ${upstream.host}`, 'Content-Length: 2', ...asking('tcp')];
        t.equal(ends.server.text, message(head, '{}'));
        const [early, late] = first === 'client' ? [ends.client, ends.server] : [ends.server, ends.client];
        const long = 'x'.repeat(2_000_000);
        late.socket.allowHalfOpen = true;
        late.socket.once('end', () => late.end(`${long}!`));
        early.end('question');
        t.ok((await early.closed).endsWith(`${long}!`), `the ${first} gets the whole answer after its last word`);
        t.match(await late.closed, /question$/);
      }

      const { client, server } = await start('POST', '/attach/1', asking('tcp'), 'early');
      server.write(switched('SPDY/3.1'));
      t.strictSame([await client.closed, parse(await server.closed).body], ['', ''], 'a switch to another is cut');
    },
  );
}

await t.test('allow opens only a WebSocket by a broad entry, and never SPDY', async (t) => {
  const { refused, opened } = await setUp(t);
  await opened('GET', '/any', 'websocket');
  for (const request of [
    ['POST', '/search/all', 'tcp'],
    ['POST', '/search/all', 'websocket'],
    ['GET', '/any', 'tcp'],
    ['GET', '/any', 'websocket, SPDY/3.1'],
    ['POST', '/attach/1', 'spdy/3.1'],
    ['POST', '/unlisted', 'tcp'],
    ['GET', '/some/1?act=read', 'websocket'],
  ]) {
    t.equal((await refused(...request)).code, 'operation_not_allowed', request.join(' '));
  }
});

await t.test('no policy, yes, unit grant or retry of an ordinary request opens a stream', async (t) => {
  const { w, agent, refused, opened, trip } = await setUp(t);
  await w.approve(await agent.get('/plain/1'));
  await w.approve(await agent.get('/shell/1'));
  await w.approve(await agent.get('/shell/2'), { extent: 'unit' });
  for (const path of ['/plain/1', '/shell/1', '/shell/2']) {
    t.equal((await refused('GET', path, 'websocket')).code, 'approval_required', path);
  }

  await w.policy({ requires: 'plain' });
  t.equal((await trip({ path: '/plain/2', headers: ['Idempotency-Key: k'] })).got.status, 200);
  const refusal = await refused('GET', '/plain/2', 'websocket', { 'Idempotency-Key': 'k' });
  t.equal(refusal.reason, 'undeclared_field');
  t.strictSame((await w.approvalOf(refusal)).undeclared, { 'stream:protocol': 'websocket' });
  await w.approve(refusal);
  t.equal((await refused('GET', '/plain/2', 'SPDY/3.1')).code, 'approval_required', 'nor another protocol');
  await opened('GET', '/plain/2', 'websocket');
});

await t.test("a gate's own protocols make one call, which a policy can approve", async (t) => {
  const { w, refused, opened } = await setUp(t);
  const first = await refused('GET', '/shell/1', 'websocket');
  t.strictSame((await refused('POST', '/shell/1', 'SPDY/3.1')).approvalIds, first.approvalIds);
  await w.approve(first);
  t.equal((await refused('DELETE', '/shell/1', 'websocket')).code, 'approval_required');
  await opened('POST', '/shell/1', 'SPDY/3.1');

  await w.policy({ requires: 'shell', conditions: [{ field: 'cmd', op: '=', value: 'ls' }] });
  const { server } = await opened('POST', '/shell/2', 'tcp', ['Content-Length: 12'], '{"cmd":"ls"}');
  t.equal(parse(server.text).body, '{"cmd":"ls"}');
  t.equal((await refused('POST', '/shell/2', 'other')).reason, 'undeclared_field');
  t.match(await w.records(), [
    { bound: { cmd: 'ls', 'stream:protocol': 'tcp' } },
    { method: 'POST', bound: { 'stream:protocol': 'SPDY/3.1' } },
  ]);
});

await t.test('a held handshake sends nothing before the yes, and flows after the 101', async (t) => {
  const { w, open, upstream } = await setUp(t);
  const client = await open();
  client.ask('GET', '/shell/1', [...asking('websocket'), 'Countersign-Wait: 60'], 'early');
  const { id } = await eventually('it asks', async () => (await w.admin.list('/v1/approvals'))[0]);
  t.equal(upstream.server.sockets.size, 0);
  const [server] = await Promise.all([upstream.next(), w.approve({ approvalIds: [id] })]);
  t.equal(parse(await server.until('\r\n\r\n')).body, '');
  server.write(`${switched('websocket')}hello`);
  await Promise.all([client.until('hello'), server.until('early')]);
});
