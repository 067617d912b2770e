import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { chunk, dial, LAST_CHUNK, message, parse, rawWorkspace, watchAccepted } from '../../support/wire.js';

const LIMIT = 10_000;
const limits = { drain: '100ms', gated_body: LIMIT, gated_bodies_total: 4 * LIMIT };
const countersign = await startCountersign(t, { settings: { limits } });
const accepted = watchAccepted(countersign);
const CHUNKED = 'Transfer-Encoding: chunked';
const chargeOf = (size) => '{"account":"a","pence":1}'.padEnd(size);

async function charging(t) {
  const w = await countersign.workspace(t);
  await w.policy();
  const agent = await w.withKey();
  return { w, agent, open: () => dial(agent, w.upstream.url) };
}

await t.test('a gated body may reach the limit but not pass it, and an ungated one has none', async (t) => {
  const { w, agent } = await charging(t);
  for (const headers of [{}, { 'Transfer-Encoding': 'chunked' }]) {
    t.equal((await agent.post('/charges', chargeOf(LIMIT), { headers })).status, 200);
    t.has(await agent.post('/charges', chargeOf(LIMIT + 1), { headers }), { status: 413, code: 'body_too_large' });
    t.equal((await agent.post('/upload', chargeOf(LIMIT * 10), { headers })).status, 200);
  }
  t.strictSame(
    w.upstream.received.map(({ url }) => url),
    ['/charges', '/upload', '/charges', '/upload'],
  );
});

await t.test('a body that is too large is refused before it ends, or is even invited', async (t) => {
  const { w, open } = await charging(t);
  for (const [headers, body] of [
    [[`Content-Length: ${LIMIT + 1}`], ''],
    [[`Content-Length: ${LIMIT + 1}`, 'Expect: 100-continue'], ''],
    [[CHUNKED], chunk(chargeOf(LIMIT)) + chunk(' ')],
  ]) {
    const client = await open();
    client.ask('POST', '/charges', headers, body);
    t.has(parse(await client.until('}}')), { status: 413, code: 'body_too_large' }, headers.join());
    client.socket.destroy();
  }
  t.strictSame(w.sent(), []);
});

await t.test('a client that reads only after sending everything still gets its refusal', async (t) => {
  const { w, open } = await charging(t);
  const body = chargeOf(30_000_000);
  for (const connection of ['keep-alive', 'close']) {
    for (const [framing, framed] of [
      [`Content-Length: ${body.length}`, body],
      [CHUNKED, chunk(body) + LAST_CHUNK],
    ]) {
      const client = await open();
      const request = client.head('POST', '/charges', [framing, `Connection: ${connection}`]) + framed;
      const failure = await new Promise((resolve) => client.socket.write(request, resolve));
      t.error(failure, `${connection}, ${framing}: the write is not reset`);
      t.equal(parse(await client.until('}}')).code, 'body_too_large');
      if (connection === 'close') await client.closed;
      client.socket.destroy();
    }
  }
  t.strictSame(w.sent(), []);
});

await t.test("a refused body that stalls does not keep the agent's next one from its refusal", async (t) => {
  const { open } = await charging(t);
  const body = chargeOf(30_000_000);
  const [stalled, next] = [await open(), await open()];
  stalled.ask('POST', '/charges', [`Content-Length: ${body.length}`], '{');
  await stalled.until('}}');
  const request = next.head('POST', '/charges', [`Content-Length: ${body.length}`]) + body;
  t.error(await new Promise((resolve) => next.socket.write(request, resolve)));
  t.equal(parse(await next.until('}}')).code, 'body_too_large');
  for (const { socket } of [stalled, next]) socket.destroy();
});

await t.test(
  "an agent's connections share its part of the budget for gated bodies, and every ending gives it back",
  async (t) => {
    const { w, agent, open } = await charging(t);
    const hold = async () => {
      const client = await open();
      // The invitation comes when the proxy starts to read, and these bytes are there by then.
      client.ask('POST', '/charges', [CHUNKED, 'Expect: 100-continue'], chunk(chargeOf(LIMIT)));
      await client.until('100 Continue');
      return client;
    };
    for (const [ending, rest, status] of [
      ['sent', LAST_CHUNK, 200],
      ['too large', chunk(' '), 413],
      ['broken', 'zz\r\n', 400],
      ['abandoned'],
      ['sent again', LAST_CHUNK, 200],
    ]) {
      const holders = [await hold(), await hold()];
      const sent = w.sent().length;
      const refused = await agent.post('/charges', chargeOf(LIMIT));
      t.has(refused, { status: 503, code: 'overloaded', headers: { 'retry-after': '1' } }, `before two are ${ending}`);
      const early = await open();
      early.ask('POST', '/charges', [`Content-Length: ${LIMIT}`], '{');
      t.equal(parse(await early.until('}}')).status, 503, 'a length that cannot fit is refused at its first byte');
      early.socket.destroy();
      t.equal(w.sent().length, sent);
      t.equal((await agent.post('/charges', chargeOf(LIMIT / 5))).status, 200, 'exactly what is left can be used');
      t.equal((await agent.post('/upload', chargeOf(LIMIT))).status, 200, 'ungated bodies do not count');
      for (const client of holders) {
        if (rest) {
          client.write(rest);
          await client.until(`HTTP/1.1 ${status}`);
        }
        client.socket.destroy();
      }
      await accepted.allClosed();
    }
  },
);

await t.test(
  'an upstream that stays silent gives a 504, but a stream or WebSocket that has begun may idle',
  async (t) => {
    countersign.files.settings.limits.upstream_silence = '500ms';
    const { start } = await rawWorkspace(t, countersign, { skills: { chat: { gates: {} } } });
    const upgrade = ['Connection: Upgrade', 'Upgrade: websocket'];
    const stream = await start('GET', '/events');
    stream.server.write(message(['HTTP/1.1 200 OK']));
    const socket = await start('GET', '/live', upgrade);
    socket.server.write(message(['HTTP/1.1 101 Switching Protocols', ...upgrade]));

    for (const headers of [['Connection: close'], upgrade]) {
      const { client, server } = await start('GET', '/silent', headers);
      t.match(parse(await client.closed), { status: 504, code: 'upstream_timeout', body: /may have arrived/ });
      await server.closed;
    }
    for (const { client, server } of [stream, socket]) {
      server.end('still here');
      t.equal(parse(await client.closed).body, 'still here');
    }
  },
);
