import { once } from 'node:events';
import tls from 'node:tls';
import t from 'tap';
import { basic } from '../../support/agent.js';
import { startCountersign } from '../../support/countersign.js';
import { eventually } from '../../support/waiting.js';
import {
  chunk,
  LAST_CHUNK,
  message,
  OK,
  parse,
  rawWorkspace,
  TRANSPORTS,
  watchAccepted,
  wireOf,
} from '../../support/wire.js';

// The proxy runs in this process, so an error that would have crashed it fails the test under way.
const countersign = await startCountersign(t);
const accepted = watchAccepted(countersign);
const CHUNKED = 'Transfer-Encoding: chunked';
const CHARGE = '{"account":"a","pence":1}';

await t.test('a client that breaks off or talks nonsense before its request leaves nothing open', async (t) => {
  const { upstream, agent, trip } = await rawWorkspace(t, countersign);
  const credential = `Proxy-Authorization: ${basic(agent.credential)}`;
  const connect = (to) => message([`CONNECT ${to} HTTP/1.1`, credential]);
  const stages = {
    'on connecting': () => agent.connect(),
    'in a tunnel': () => agent.tunnel(undefined, { secure: false }),
    'inside its TLS': () => agent.tunnel(),
  };
  for (const [stage, reach] of Object.entries(stages)) {
    for (const garbage of [
      '\x00\xff\x01 nonsense\r\n\r\n',
      '\x16\x03\x01\x00\x05hello',
      'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nno frame, and then more of it',
    ]) {
      const client = wireOf(await reach());
      client.write(garbage);
      await client.closed;
    }
    for (const said of ['', 'GET / HTTP/1.1\r\nHos', '\x16\x03\x01\x02\x00\x01', connect(upstream.host)]) {
      for (const how of ['end', stage === 'inside its TLS' ? 'destroy' : 'resetAndDestroy']) {
        const client = wireOf(await reach());
        await new Promise((resolve) => client.socket.write(said, 'latin1', resolve));
        client.leave(how);
        await client.closed;
      }
    }
    t.ok(await accepted.allClosed(), stage);
  }

  for (const to of ['localhost', 'localhost:0', 'localhost:99999', ':1']) {
    const client = wireOf(await agent.connect());
    client.write(connect(to));
    t.equal(parse(await client.closed).status, 400, `CONNECT ${to}`);
  }

  const doubting = tls.connect({ socket: await stages['in a tunnel'](), servername: 'localhost' });
  t.equal((await once(doubting, 'error'))[0].code, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE');
  const under = await stages['in a tunnel']();
  const secured = wireOf(tls.connect({ socket: under, servername: 'localhost', ca: countersign.ca }));
  await once(secured.socket, 'secureConnect');
  under.write('\x17\x03\x03\x00\x20not the record that it claims to be');
  await secured.closed;
  t.ok(await accepted.allClosed(), 'after TLS that is refused or broken');

  t.equal(upstream.server.sockets.size, 0);
  t.equal((await trip({})).got.status, 200, 'the proxy still serves');
});

for (const [transport, options] of TRANSPORTS) {
  await t.test(transport, async (t) => {
    const { workspace, upstream, open, start } = await rawWorkspace(t, countersign, options);
    const leavings = ['end', options.tls ? 'destroy' : 'resetAndDestroy'];
    await workspace.policy();

    await t.test('a request whose end could be read in two ways is not sent', async (t) => {
      for (const headers of [
        ['Content-Length: 5', CHUNKED],
        ['Content-Length: 5', 'Content-Length: 0'],
        ['Content-Length: +5'],
        ['Transfer-Encoding: gzip, chunked'],
        [CHUNKED, CHUNKED],
        ['Transfer-Encoding : chunked'],
        ['X-A: 1\nContent-Length: 5'],
        ['X-A: 1', ' Content-Length: 5'],
      ]) {
        const client = await open();
        client.ask('POST', '/upload', ['Connection: close', ...headers], LAST_CHUNK);
        t.equal(parse(await client.closed).status, 400, JSON.stringify(headers));
      }
      t.strictSame(upstream.wires, []);
    });

    await t.test('a gated request that is cut short is neither recorded nor sent', async (t) => {
      for (const how of leavings) {
        for (const [framing, body] of [
          [`Content-Length: ${CHARGE.length + 1}`, CHARGE],
          [CHUNKED, chunk(CHARGE)],
        ]) {
          const logged = countersign.logs.length;
          const client = await open();
          client.ask('POST', '/charges', [framing, 'Expect: 100-continue'], body);
          await client.until('100 Continue');
          client.leave(how);
          const line = await eventually('it is decided', () => countersign.logs[logged]);
          t.equal(line.decision, 'refused');
        }
      }
      t.strictSame([await workspace.records(), upstream.wires], [[], []]);
    });

    await t.test("when the client leaves, at any stage, upstream's connection is closed too", async (t) => {
      for (const how of leavings) {
        for (const [stage, headers, body, answer] of [
          ['while it waits', [], ''],
          ['in an upload', ['Content-Length: 9'], 'part'],
          ['in an upload in chunks', [CHUNKED], chunk('part')],
          ['in the answer', [], '', message(['HTTP/1.1 200 OK', CHUNKED], chunk('part'))],
        ]) {
          const { client, server } = await start('PUT', '/a', headers, body);
          if (answer) {
            server.write(answer);
            await client.until('part');
          }
          client.leave(how);
          t.notMatch(await server.closed, `\r\n${LAST_CHUNK}`, `${how} ${String(stage)}: no end is made up`);
        }
      }
      await accepted.allClosed();
    });

    await t.test('so is that of a pipelined request whose turn to be answered never came', async (t) => {
      const { client, server } = await start('GET', '/first');
      client.ask('GET', '/second');
      const second = await upstream.next();
      client.socket.destroy();
      t.match(await Promise.all([server.closed, second.closed]), ['GET /first', 'GET /second']);
    });

    await t.test('a broken chunk ends the upload on both sides, and what follows it goes nowhere', async (t) => {
      const { client, server } = await start('PUT', '/a', [CHUNKED], chunk('part'));
      client.write(`zz\r\n${client.head('DELETE', '/messages/m1')}`);
      t.equal(parse(await client.closed).status, 400);
      t.equal(parse(await server.closed).body.trim(), chunk('part').trim());
    });

    await t.test('an unusable answer gives a 502 that says the request may have arrived', async (t) => {
      for (const answer of [
        '',
        'HTTP/1.1 200 OK\r\nContent-Le',
        'nonsense\r\n\r\n',
        message(['HTTP/1.1 099 Low']),
        message(['HTTP/1.1 204 Control \x01', 'Content-Length: 0']),
        message(['HTTP/1.1 200 OK', 'Bad Name: 1']),
        message(['HTTP/1.1 200 OK', 'X-A: \x00']),
        message(['HTTP/1.1 200 OK', 'Content-Length: 1', 'Content-Length: 2'], 'ab'),
        message(['HTTP/1.1 200 OK', 'Content-Length: 1, 2'], 'ab'),
        message(['HTTP/1.1 200 OK', 'Content-Length : 1'], 'ab'),
        message(['HTTP/1.1 200 OK', 'Content-Length: 1', CHUNKED], LAST_CHUNK),
        message(['HTTP/1.1 200 OK', `X-A: ${'a'.repeat(300_000)}`]),
        message(['HTTP/1.1 101 Switching Protocols', 'Connection: Upgrade', 'Upgrade: h2c']),
        message(['HTTP/1.1 101 Switching Protocols']),
      ]) {
        const { client, server } = await start('GET', '/', ['Connection: close']);
        server.end(answer);
        const refused = { status: 502, code: 'upstream_unreachable', body: /may have arrived/ };
        t.match(parse(await client.closed), refused, JSON.stringify(answer.slice(0, 70)));
        await server.closed;
      }
    });

    await t.test('half an answer arrives as half an answer', async (t) => {
      for (const [framing, part, rest = ''] of [
        ['Content-Length: 9', 'part'],
        ['Content-Length: 9\r\nConnection: close', 'part'],
        [CHUNKED, chunk('part')],
        [`${CHUNKED}\r\nConnection: close`, chunk('part')],
        [CHUNKED, chunk('part'), 'zz\r\n'],
        [CHUNKED, '', 'zz\r\n'],
      ]) {
        for (const how of leavings) {
          const { client, server } = await start('GET', '/');
          server.write(message(['HTTP/1.1 200 OK', framing], part + rest));
          await Promise.race([client.until(`\r\n\r\n${part}`), client.closed]);
          server.leave(how);
          t.has(parse(await client.closed), { status: 200, body: part }, `${JSON.stringify(framing)}, then ${how}`);
        }
      }
    });

    await t.test('bytes after an answer never pass for the next one', async (t) => {
      const { client, server } = await start('GET', '/');
      server.write(OK + message(['HTTP/1.1 200 Forged', 'Content-Length: 0']));
      await Promise.all([client.until('\r\n\r\nok'), server.closed]);
      client.ask('GET', '/', ['Connection: close']);
      (await upstream.next()).end(OK);
      t.strictSame((await client.closed).match(/HTTP\/1.1 .*/g), ['HTTP/1.1 200 OK', 'HTTP/1.1 200 OK']);
    });

    await t.test('a gated request whose connection drops is not sent again, and its outcome is unknown', async (t) => {
      await workspace.policy({ requires: 'archive' });
      const { client, server } = await start('GET', '/');
      server.write(OK);
      await client.until('\r\n\r\nok');
      client.ask('DELETE', '/messages/m1');
      await server.until('DELETE');
      server.leave(leavings[1]);
      t.match(await client.until('}}'), /502 .*may have arrived/s);
      t.equal(upstream.wires.filter(({ text }) => text.includes('DELETE')).length, 1);
      t.match(await workspace.records(), [{ outcome: 'unknown' }]);
      client.socket.destroy();
      await accepted.allClosed();
    });
  });
}

await t.test('a pipelined answer survives arriving while the client is slow to read the one before', async (t) => {
  const { upstream, start } = await rawWorkspace(t, countersign, { tls: false });
  const { client, server } = await start('GET', '/large');
  client.ask('GET', '/small', ['Connection: close']);
  const second = await upstream.next();
  client.socket.pause();
  const large = 'x'.repeat(30_000_000);
  server.write(message(['HTTP/1.1 200 OK', `Content-Length: ${large.length}`], large));
  await eventually('the proxy waits for the client', () => [...accepted.open].some((each) => each.writableNeedDrain));
  second.end(OK);
  await second.closed;
  client.socket.resume();
  const bodies = (await client.closed).split(/(?=HTTP\/1.1 )/).map((each) => parse(each).body.length);
  t.strictSame(bodies, [large.length, 2]);
});

await t.test('a client that leaves while upstream is being dialled gets nothing sent', async (t) => {
  const { workspace, upstream, agent, open } = await rawWorkspace(t, countersign);
  await workspace.approve(await agent.post('/charges', CHARGE));
  // Upstream takes the connection, and starts its TLS only when the test says so.
  const [handshake] = upstream.server.listeners('connection');
  upstream.server.off('connection', handshake);

  const client = await open();
  client.ask('POST', '/charges', [`Content-Length: ${CHARGE.length}`], CHARGE);
  const [dialled] = await once(upstream.server, 'connection');
  client.socket.destroy();
  await accepted.allClosed();
  handshake.call(upstream.server, dialled);

  t.ok(await eventually('it is settled', async () => (await workspace.records())[0].outcome === 'not_sent'));
  t.strictSame(upstream.wires, []);
});
