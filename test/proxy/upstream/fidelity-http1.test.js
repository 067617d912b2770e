import { once } from 'node:events';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';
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
  wireOf,
} from '../../support/wire.js';

// What only HTTP/1 has. fidelity.test.js has the rest, over both versions.
const countersign = await startCountersign(t);
const CHUNKED = 'Transfer-Encoding: chunked';
const MIB = 2 ** 20;

for (const [transport, options] of TRANSPORTS) {
  await t.test(transport, async (t) => {
    const { workspace, upstream, open, start, trip } = await rawWorkspace(t, countersign, options);
    const host = `Host: ${upstream.host}`;

    await t.test('Host and the framing keep their place, and an empty body its form', async (t) => {
      for (const [method, headers, body] of [
        ['GET', ['content-LENGTH: 1', 'X-A: 1'], '~'],
        ['POST', []],
        ['DELETE', ['Content-Length: 0']],
        ['POST', [CHUNKED], LAST_CHUNK],
        ['GET', ['Expect: something-else']],
      ]) {
        const { sent } = await trip({ method, headers, body, endsWith: `\r\n${body ?? ''}` });
        t.strictSame(
          [sent.headers, sent.body],
          [[host].concat(headers), body ?? ''],
          `${method} ${headers.join(', ')}`,
        );
      }
      const client = await open();
      client.write(client.head('GET', '/').replace(`${host}\r\n`, `X-A: 1\r\n${host}\r\n`));
      const server = await upstream.next();
      t.strictSame(parse(await server.until('\r\n\r\n')).headers, ['X-A: 1', host]);
      server.end(OK);
      await server.closed;
    });

    await t.test('a body that upstream might ignore is the last on its connection', async (t) => {
      for (const [method, ...headers] of [['GET'], ['POST', 'Expect: y 100-continue']]) {
        const { server } = await start(method, '/', [...headers, 'Content-Length: 1'], '~');
        t.match(server.text, 'Connection: close');
        server.write(OK);
        await server.closed;
      }
    });

    await t.test('heads that arrive a byte at a time are read alike', async (t) => {
      const { client, server } = await start('GET', '/', ['Connection: close']);
      const answer = message(['HTTP/1.1 100 Continue']) + message(['HTTP/1.1 103 Hints', 'Link: <a>']) + OK;
      server.socket.setNoDelay();
      for (const byte of answer) await new Promise((resolve) => server.socket.write(byte, () => setImmediate(resolve)));
      t.strictSame((await client.closed).match(/HTTP\/1.1 .*/g), ['HTTP/1.1 103 Hints', 'HTTP/1.1 200 OK']);
      server.end();
      await server.closed;
    });

    await t.test('a head in an old spelling that has one meaning is tidied', async (t) => {
      for (const answer of [
        'HTTP/1.1 200 OK\nX-A: 1 2\nContent-Length: 2\n\nok',
        message(['\r\nHTTP/1.1 200 OK', 'X-A: 1', '\t2', 'Content-Length: 2'], 'ok'),
        message(['HTTP/1.1 200 OK', 'X-A: 1 2', 'Content-Length: 2', 'content-length: 2'], 'ok'),
        message(['HTTP/1.1 200 OK', 'X-A: 1 2', 'Content-Length: 2, 2', 'content-length:2'], 'ok'),
        message(['HTTP/1.1 200 OK', 'X-A : 1 2', 'Content-Length: 2'], 'ok'),
        message(['HTTP/1.1  200 OK', 'X-A: 1 2', 'Content-Length: 2'], 'ok'),
      ]) {
        const expected = { status: 200, headers: ['X-A: 1 2', 'Content-Length: 2'], body: 'ok' };
        t.hasStrict((await trip({ answer })).got, expected, JSON.stringify(answer));
      }
    });

    await t.test('a 304 arrives although it announces trailers', async (t) => {
      const { got } = await trip({ answer: message(['HTTP/1.1 304 Not Modified', CHUNKED, 'Trailer: X-Sum']) });
      t.equal(got.status, 304);
    });

    await t.test('a body that only closing can end is reset if upstream resets it', async (t) => {
      const { client, server } = await start('GET', '/');
      server.write(message(['HTTP/1.1 200 OK'], 'half'));
      await client.until('half');
      const failed = once(client.socket, 'error');
      for (const socket of upstream.server.sockets) socket.resetAndDestroy();
      t.has((await failed)[0], { code: 'ECONNRESET' });
    });

    await t.test('an answer arrives although upstream closes at once, in the middle of a large upload', async (t) => {
      const upload = Buffer.alloc(20 * MIB);
      for (let round = 0; round < 5; round++) {
        const client = await open();
        client.ask('PUT', '/upload', [`Content-Length: ${upload.length}`]);
        client.socket.write(upload);
        const server = await upstream.next();
        server.socket.pause();
        server.socket.write(message(['HTTP/1.1 413 Too much', 'Content-Length: 4'], 'stop'), () =>
          server.socket.destroy(),
        );
        t.has(parse(await client.until(/stop|}}/)), { status: 413, code: undefined });
        client.socket.destroy();
      }
    });

    await t.test(
      'a client that closes its sending half gets its answer, and upstream learns of the close',
      async (t) => {
        const client = await open();
        client.end(client.head('POST', '/upload', [CHUNKED]) + chunk('a') + LAST_CHUNK);
        const server = await upstream.next();
        server.socket.allowHalfOpen = true;
        await once(server.socket, 'end');
        server.end(OK);
        t.has(parse(await client.closed), { status: 200, body: 'ok' });
      },
    );

    await t.test('but its gated request is not sent, since it may have left', async (t) => {
      const before = upstream.wires.length;
      const client = await open();
      client.ask('DELETE', '/messages/m1', ['Countersign-Wait: 30']);
      const [approval] = await eventually('it is held', async () => {
        const pending = await workspace.admin.list('/v1/approvals');
        return pending.length > 0 && pending;
      });
      client.end();
      await client.closed;
      await workspace.approve({ approvalIds: [approval.id] });
      t.strictSame([await workspace.records(), upstream.wires.length], [[], before]);
    });

    await t.test('an HTTP/1.0 client gets no chunks and no interim answer', async (t) => {
      const client = await open();
      client.write(client.head('GET', '/').replace('HTTP/1.1', 'HTTP/1.0'));
      const server = await upstream.next();
      server.write(message(['HTTP/1.1 102 Processing']));
      server.end(message(['HTTP/1.1 200 OK', 'Trailer: X-Sum', CHUNKED], chunk('one') + LAST_CHUNK));
      t.has(parse(await client.closed), { status: 200, body: 'one' });
      await server.closed;
    });

    await t.test("upstream's connection is used again, and replaced once upstream has closed it", async (t) => {
      const { client, server } = await start('GET', '/first');
      server.write(OK);
      await client.until('\r\n\r\nok');
      client.ask('GET', '/second');
      await server.until('GET /second');
      server.end(message(['HTTP/1.1 201 ', 'Content-Length: 0']));
      await server.closed;
      client.ask('POST', '/third');
      const next = await upstream.next();
      next.end(message(['HTTP/1.1 202 Accepted', 'Content-Length: 0']));
      const statuses = (await client.until('Accepted')).match(/HTTP\/1.1 .*/g);
      t.strictSame(statuses, ['HTTP/1.1 200 OK', 'HTTP/1.1 201 ', 'HTTP/1.1 202 Accepted']);
      await next.closed;
    });

    await t.test('a connection is given up if it is about to close, or could bring stray bytes', async (t) => {
      for (const [what, method, head, later] of [
        ['a HEAD', 'HEAD', ['HTTP/1.1 200 OK']],
        ['a 204 with a length', 'GET', ['HTTP/1.1 204 None', 'Content-Length: 9']],
        ['a 304 with chunks', 'GET', ['HTTP/1.1 304 Same', CHUNKED]],
        ['HTTP/1.0', 'GET', ['HTTP/1.0 204 None']],
        ['a short Keep-Alive', 'GET', ['HTTP/1.1 204 None', 'Keep-Alive: timeout=2']],
        ['bytes while it is idle', 'GET', ['HTTP/1.1 204 None'], 'HTTP/1.1 200 For'],
      ]) {
        const { client, server } = await start(method, '/first');
        server.write(message([head, what.includes('Keep') ? [] : 'Keep-Alive: timeout=600'].flat()));
        await client.until('\r\n\r\n');
        if (later) server.write(later);
        t.notMatch(await server.closed, /first.*HTTP\/1.1.*HTTP\/1.1/s, what);
      }
    });

    await t.test('a status under 100 is not taken for an interim response', async (t) => {
      const { client, server } = await start('GET', '/');
      server.write(message(['HTTP/1.1 099 Low']) + OK);
      t.match(await client.until('\r\n\r\n'), /^HTTP\/1.1 502 /);
    });

    await t.test('only a read is repeated when a kept connection closes on it without a word', async (t) => {
      for (const [method, said, status] of [
        ['GET', '', 201],
        ['GET', 'HTTP/1.1 2', 502],
        ['GET', message(['HTTP/1.1 100 Continue']), 502],
        ['POST', '', 502],
      ]) {
        const { client, server } = await start('GET', '/first');
        server.write(OK);
        await client.until('\r\n\r\nok');
        client.ask(method, '/second', ['Connection: close']);
        await server.until('/second');
        const before = upstream.wires.length;
        server.end(said);
        if (status === 201) (await upstream.next()).end(message(['HTTP/1.1 201 Created', 'Connection: close']));
        t.match(await client.closed, `okHTTP/1.1 ${status}`, `${method}, after ${JSON.stringify(said)}`);
        t.equal(upstream.wires.length - before, status === 201 ? 1 : 0);
      }
    });

    await t.test('a request that cannot be parsed is told why', async (t) => {
      for (const [request, status, body] of [
        [['GET', utf8('/?q=é')], 400, /Percent-encode/],
        [['LIST', '/'], 400, /standard method/],
        [['GET', '/', ['X-A : 1']], 400, /not valid HTTP\/1.1 \(Invalid header/],
        [['GET', '/', [`X-A: ${'a'.repeat(200_000)}`]], 431, /64 KiB/],
      ]) {
        const client = await open();
        client.ask(...request);
        t.match(parse(await client.closed), { status, code: 'request_ambiguous', body });
      }
    });

    await t.test('pipelined requests are each judged, and answered whole and in order', async (t) => {
      const w = await countersign.workspace(t, { upstream: await startUpstream(t, options) });
      w.upstream.respond = async ({ url }, response) => {
        if (url === '/a') await eventually('the last has arrived', () => w.upstream.received.length === 4);
        response.end(url.slice(1).repeat(4 * MIB));
      };
      const client = await dial(await w.withKey(), w.upstream.url);
      const heads = ['GET /a', 'DELETE /messages/m1', 'GET /b', 'GET /c'].map((each) =>
        client.head(...each.split(' ')),
      );
      client.write(heads.join('') + client.head('GET', '/d', ['Connection: close']));
      const answers = (await client.closed).split(/(?=HTTP\/1.1 )/).map(parse);
      t.strictSame(
        answers.map(({ code, body }) => code ?? `${body[0]} ${body.length / MIB}`),
        ['a 4', 'approval_required', 'b 4', 'c 4', 'd 4'],
      );
      t.strictSame(new Set(w.upstream.received.map(({ method }) => method)), new Set(['GET']));
    });
  });
}

await t.test('an idle connection is closed before the time that upstream gave for it', async (t) => {
  const { start } = await rawWorkspace(t, countersign, { tls: false });
  const { client, server } = await start('GET', '/first');
  server.write(message(['HTTP/1.1 204 None', 'Keep-Alive: timeout=600']));
  await client.until('None');
  client.ask('GET', '/second');
  await server.until('/second');
  server.write(message(['HTTP/1.1 204 None', 'Keep-Alive: timeout=3']));
  t.match(await server.closed, '/second');
});

await t.test('requests that follow one another share one connection to upstream', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  const socket = await agent.tunnel();
  let connections = 0;
  w.upstream.server.on('connection', () => connections++);
  for (const size of [0, 10, MIB, 10, 10]) await agent.post('/upload', 'a'.repeat(size), { socket });
  t.strictSame([w.sent().length, connections], [5, 1]);
  socket.destroy();
});

await t.test('what is not safe to pass differs only in these known ways', async (t) => {
  const { agent, upstream, trip } = await rawWorkspace(t, countersign, { tls: false });
  const host = `Host: ${upstream.host}`;
  const body = '1;x=y\r\na\r\n0\r\n\r\n';
  const { sent } = await trip({ method: 'POST', headers: [CHUNKED], body, endsWith: `\r\n${LAST_CHUNK}` });
  t.equal(sent.body, chunk('a') + LAST_CHUNK, 'chunk extensions are dropped');

  for (const [first, ...headers] of [[utf8('GET /café')], ['GET *'], ['POST /', 'Transfer-Encoding: gzip, chunked']]) {
    const refused = wireOf(await agent.tunnel(upstream.host, { secure: false }));
    refused.write(message([`${first} HTTP/1.1`, host, ...headers]));
    t.equal(parse(await refused.until('\r\n\r\n')).status, 400, [first, ...headers].join(', '));
    refused.leave('destroy');
  }
  const upgrading = await trip({ headers: ['Connection: Upgrade', 'Upgrade: h2c'] });
  t.strictSame([upgrading.sent.headers, upgrading.got.status], [[host], 200], 'an upgrade to HTTP/2 is declined');
});
