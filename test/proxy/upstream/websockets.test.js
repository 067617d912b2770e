import { once } from 'node:events';
import t from 'tap';
import { WebSocket, WebSocketServer } from 'ws';
import { startCountersign } from '../../support/countersign.js';
import { startUpstream } from '../../support/upstream.js';
import {
  chunk,
  dial,
  LAST_CHUNK,
  message,
  OK,
  parse,
  rawWorkspace,
  TRANSPORTS,
  utf8,
  watchAccepted,
} from '../../support/wire.js';

const countersign = await startCountersign(t);
const accepted = watchAccepted(countersign);
const UPGRADE = ['Connection: Upgrade', 'Upgrade: websocket'];
const SWITCH = message(['HTTP/1.1 101 Switching Protocols', ...UPGRADE]);
const skills = { payments: { allow: ['GET /live'] } };

for (const [transport, options] of TRANSPORTS) {
  await t.test(transport, async (t) => {
    const { upstream, open, start } = await rawWorkspace(t, countersign, { ...options, skills });

    await t.test('messages pass both ways, and so does the close', async (t) => {
      const echo = await startUpstream(t, options);
      new WebSocketServer({ server: echo.server }).on('connection', (peer) => {
        peer.send('welcome');
        peer.on('message', (data) => peer.send(data));
      });
      const w = await countersign.workspace(t, { upstream: echo, skills });
      const tunnel = await (await w.withKey()).tunnel(echo.host, { secure: options.tls });
      const client = new WebSocket(`${echo.url.replace('http', 'ws')}/live`, { createConnection: () => tunnel });
      t.equal(String((await once(client, 'message'))[0]), 'welcome');
      const large = Buffer.alloc(3_000_000, 'abc');
      client.send(large);
      t.ok(large.equals((await once(client, 'message'))[0]));
      client.close(4000, 'done');
      t.strictSame((await once(client, 'close')).map(String), ['4000', 'done']);
      await accepted.allClosed();
    });

    await t.test("a handshake keeps its path and its headers' bytes, less ours", async (t) => {
      const raw = await rawWorkspace(t, countersign, { ...options, skills: { chat: { gates: {} } } });
      const kept = ['sec-WebSocket-KEY: a', 'X-A: 1', 'X-A: 2', utf8('X-Name: Zoë')];
      const headers = [...kept, 'Countersign-Wait: 0', ...UPGRADE];
      const { client, server } = await raw.start('GET', '//a/../b?c=%2f', headers);
      t.equal(server.text, message(['GET //a/../b?c=%2f HTTP/1.1', `Host: ${raw.upstream.host}`, ...kept, ...UPGRADE]));
      server.write(message(['HTTP/1.1 101 Switching Protocols', ...headers], 'first\xff'));
      t.equal(
        await client.until('first\xff'),
        message(['HTTP/1.1 101 Switching Protocols', ...kept, ...UPGRADE], 'first\xff'),
      );
    });

    await t.test(
      "headers about a body do not take the agent's credential upstream, or stop the handshake",
      async (t) => {
        for (const header of ['Expect: 100-continue', 'Trailer: X-Sum']) {
          const { client, server } = await start('GET', '/live', [...UPGRADE, header]);
          t.equal(server.text, message(['GET /live HTTP/1.1', `Host: ${upstream.host}`, ...UPGRADE]), header);
          server.end(SWITCH);
          t.equal(await client.closed, SWITCH);
        }
      },
    );

    await t.test('on a host with gates, only a WebSocket that the skill lists passes', async (t) => {
      const before = upstream.wires.length;
      for (const [path, headers, code] of [
        ['/other', [], 'operation_not_allowed'],
        ['/live/../charges', [], 'operation_not_allowed'],
        ['/live', ['Content-Length: 2'], 'request_ambiguous'],
      ]) {
        const client = await open();
        client.ask('GET', path, UPGRADE.concat(headers));
        t.equal(parse(await client.closed).code, code, path);
      }
      t.equal(upstream.wires.length, before);
    });

    await t.test('a handshake that is not answered with a switch to WebSocket opens no channel', async (t) => {
      const smuggled = message(['DELETE /messages/m1 HTTP/1.1', `Host: ${upstream.host}`]);
      for (const [answer, expected] of [
        [OK, { status: 200, body: 'ok' }],
        [
          message(['HTTP/1.1 401 No', 'Transfer-Encoding: chunked'], chunk('no') + LAST_CHUNK),
          { status: 401, body: 'no' },
        ],
        [message(['HTTP/1.1 101 Switching Protocols']), { body: '' }],
        [SWITCH.replace('websocket', 'h2c'), { first: '' }],
      ]) {
        const { client, server } = await start('GET', '/live', UPGRADE, smuggled);
        client.socket.once('data', () => client.write(smuggled));
        server.write(answer);
        t.has(parse(await client.closed), expected);
        t.equal(parse(await server.closed).body, '', 'upstream got the handshake and nothing more');
      }
    });

    await t.test('what a client sends ahead of the 101 arrives after it', async (t) => {
      const { client, server } = await start('GET', '/live', UPGRADE, 'early ');
      t.equal(parse(server.text).body, '');
      server.write(SWITCH);
      await client.until(SWITCH);
      client.end('late');
      t.equal(parse(await server.closed).body, 'early late');
    });

    await t.test('an upgrade that would carry HTTP is declined, and the request is an ordinary one', async (t) => {
      const w = await countersign.workspace(t, { upstream: await startUpstream(t, options) });
      const client = await dial(await w.withKey(), w.upstream.url);
      const offer = (to) => ['Connection: Upgrade, HTTP2-Settings', `Upgrade: ${to}`, 'HTTP2-Settings: AAMAAABk'];
      for (const [method, path, to, status] of [
        ['PUT', '/a', 'h2c', 200],
        ['GET', '/b', 'websocket, h2c', 200],
        ['POST', '/c', 'TLS/1.2', 200],
        ['DELETE', '/messages/m1', 'h2c', 403],
      ]) {
        client.text = '';
        client.ask(method, path, [...offer(to), 'Content-Length: 2'], '{}');
        t.equal(parse(await client.until(/\r\n0\r\n\r\n|}}$/)).status, status, `${method} with ${to}`);
      }
      client.socket.destroy();
      t.strictSame(w.sent(), ['{}', '{}', '{}']);
      t.notMatch(w.upstream.received.flatMap(({ rawHeaders }) => rawHeaders).join(), /upgrade|http2/i);
    });

    await t.test('when one side leaves, before the 101 or after it, the other is closed', async (t) => {
      for (const stage of ['before', 'before, with bytes sent ahead', 'after']) {
        for (const leaver of ['client', 'server']) {
          for (const how of options.tls ? ['end', 'destroy'] : ['end', 'resetAndDestroy']) {
            const ends = await start('GET', '/live', UPGRADE, stage.includes('ahead') ? 'early' : '');
            if (stage === 'after') {
              ends.server.write(SWITCH);
              await ends.client.until(SWITCH);
            }
            ends[leaver].leave(how);
            const [got] = await Promise.all([ends.client.closed, ends.server.closed, accepted.allClosed()]);
            const expected = stage === 'after' ? '101' : leaver === 'server' ? '502' : undefined;
            t.equal(got.split(' ')[1], expected, `${stage}: the ${leaver} leaves by ${how}`);
          }
        }
      }
    });

    await t.test('a client that floods ahead of the 101 is cut off', async (t) => {
      const { client, server } = await start('GET', '/live', UPGRADE);
      client.write('x'.repeat(200_000));
      t.equal(await client.closed, '');
      t.equal(parse(await server.closed).body, '');
    });

    await t.test('an upstream that talks nonsense, or is not there, gives a refusal', async (t) => {
      const { client, server } = await start('GET', '/live', UPGRADE);
      server.write('nonsense\r\n\r\n');
      t.match(parse(await client.closed), { status: 502, code: 'upstream_unreachable', body: /may have arrived/ });
      await server.closed;

      upstream.server.close();
      const late = await open();
      late.ask('GET', '/live', UPGRADE);
      t.match(parse(await late.closed), { status: 502, code: 'upstream_unreachable', body: /Not sent/ });
      await accepted.allClosed();
    });
  });
}
