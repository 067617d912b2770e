import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { basic } from '../../support/agent.js';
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

const countersign = await startCountersign(t);
const CHUNKED = 'Transfer-Encoding: chunked';
const MIB = 2 ** 20;
const unchunked = (body) => body.split('\r\n').reduce((all, line, index) => (index % 2 ? all + line : all), '');

for (const [transport, options] of TRANSPORTS) {
  await t.test(transport, async (t) => {
    const { workspace, upstream, open, start, trip } = await rawWorkspace(t, countersign, options);
    const host = `host: ${upstream.host}`;

    await t.test('the method and the bytes of the path arrive as they were sent', async (t) => {
      for (const [method, path] of [
        ['GET', '//a//b/'],
        ['OPTIONS', '/a/./b/../c'],
        ['PROPFIND', '/%2e%2E/%2f%7e%zz;v=1'],
        ['PATCH', '/a\\b/{c}|^`"<>'],
        ['PUT', '/a?b=%20+&b=&c?d'],
        ['DELETE', '/a?'],
      ]) {
        t.equal((await trip({ method, path })).sent.first, `${method} ${path} HTTP/1.1`);
      }
    });

    await t.test('headers keep their order, case, repeats and bytes, both ways, and gain none', async (t) => {
      const headers = ['x-b: 1', 'X-A: 2', 'X-B: 3', 'Cookie: a=1', 'Cookie: b=2', 'Set-Cookie: c', 'X-Empty: '];
      headers.push(utf8('X-Name: Zoë 日本'), 'X-Latin: caf\xe9', '__proto__: x', `X-Long: ${'a'.repeat(30_000)}`);
      const answered = [...headers, 'content-LENGTH: 0', 'Set-Cookie: d'];
      const { sent, got } = await trip({ headers, answer: message(['HTTP/1.1 200 OK', ...answered]) });
      t.strictSame(sent.headers, [host, ...headers]);
      t.strictSame(got.headers, answered);
    });

    await t.test("hop-by-hop headers, those that Connection names and Countersign's own are dropped", async (t) => {
      const headers = ['Connection: X-Hop', 'X-Hop: 1', 'Keep-Alive: max=5', 'TE: trailers', 'Upgrade: h2c'];
      headers.push('Proxy-Connection: keep-alive', 'Proxy-Authenticate: Basic', 'countersign-refusal: forged');
      const { sent, got } = await trip({
        headers: [...headers, 'Proxy-Authorization: Basic c2Vjb25k', 'Countersign-Wait: 0', 'X-Kept: 1'],
        answer: message(['HTTP/1.1 200 OK', ...headers, 'X-Kept: 1', 'Content-Length: 0']),
      });
      t.strictSame(sent.headers, [host, 'X-Kept: 1']);
      t.strictSame(got.headers, ['X-Kept: 1', 'Content-Length: 0']);
    });

    await t.test("a request's body keeps its framing, whatever the method", async (t) => {
      const body = 'one\x00\xff';
      for (const method of ['POST', 'GET', 'DELETE']) {
        const counted = await trip({ method, headers: ['Content-Length: 5', 'Connection: Content-Length'], body });
        t.has(counted.sent, { headers: [host, 'content-length: 5'], body }, `${method} with a length`);
        const { sent } = await trip({ method, headers: [CHUNKED], body: chunk(body) + LAST_CHUNK });
        t.has(sent, { headers: [host, CHUNKED.toLowerCase()], body: chunk(body) + LAST_CHUNK }, `${method} in chunks`);
      }
    });

    await t.test('a body that was held only to look for an override goes as it came', async (t) => {
      const [path, body] = ['/messages/m1', '{ "a" : 1.0 }'];
      const counted = await trip({ method: 'POST', path, headers: [`Content-Length: ${body.length}`], body });
      t.equal(counted.sent.body, body);
      const chunked = await trip({ method: 'POST', path, headers: [CHUNKED], body: chunk(body) + LAST_CHUNK });
      t.equal(chunked.sent.body, chunk(body) + LAST_CHUNK);
    });

    await t.test('an answer keeps its status, phrase, framing, coding and trailers', async (t) => {
      const gzip = gzipSync('squeezed').toString('latin1');
      const name = utf8('Content-Disposition: attachment; filename="résumé 日本.pdf"');
      for (const [what, lines, body] of [
        ['an odd status', ['HTTP/1.1 799 Quite  unusual', 'Content-Length: 2'], 'ok'],
        ['no phrase', ['HTTP/1.1 200 ', 'Content-Length: 0']],
        ['a phrase in UTF-8', [utf8('HTTP/1.1 404 Не найдено'), 'Content-Length: 0']],
        ['a redirect', ['HTTP/1.1 302 Found', 'Location: /elsewhere', 'Content-Length: 0']],
        ["upstream's Date", ['HTTP/1.1 200 OK', 'Date: Tue, 15 Nov 1994 08:12:31 GMT', 'Content-Length: 0']],
        ['gzip', ['HTTP/1.1 200 OK', 'Content-Encoding: gzip', `Content-Length: ${gzip.length}`], gzip],
        ['chunks', ['HTTP/1.1 200 OK', CHUNKED], chunk('one') + chunk('two') + LAST_CHUNK],
        [
          'trailers',
          ['HTTP/1.1 200 OK', 'Trailer: X-Sum', CHUNKED],
          `${chunk('one')}0\r\nX-Sum: 1\r\nx-sum: 2\r\n\r\n`,
        ],
        ['ended by closing', ['HTTP/1.1 200 OK', 'X-A: 1'], 'to the end'],
        ['a file name', ['HTTP/1.1 200 OK', name, 'Content-Length: 2'], 'ok'],
        ['a file name, in chunks', ['HTTP/1.1 200 OK', name, CHUNKED], chunk('ok') + LAST_CHUNK],
      ]) {
        const answer = message(lines, body);
        t.strictSame((await trip({ answer })).got, parse(answer), what);
      }
      const { got } = await trip({ answer: message(['HTTP/1.1 200 OK', 'Content-Length: 2', name], 'ok') });
      t.has(got, { headers: [name, 'Content-Length: 2'], body: 'ok' }, 'a file name after the length');
    });

    await t.test('an answer that has no body arrives, and the connection serves the next request', async (t) => {
      const client = await open();
      for (const [method, ...lines] of [
        ['HEAD', 'HTTP/1.1 200 OK', 'Content-Length: 1234'],
        ['HEAD', 'HTTP/1.1 200 OK', CHUNKED],
        ['HEAD', 'HTTP/1.1 200 OK', 'X-A: 1'],
        ['GET', 'HTTP/1.1 204 No Content', 'X-A: 1'],
        ['GET', 'HTTP/1.1 304 Not Modified', 'ETag: "a"'],
        ['GET', 'HTTP/1.1 304 Not Modified', 'Content-Length: 1234'],
        ['GET', 'HTTP/1.1 204 No Content', 'Content-Length: 0'],
      ]) {
        client.text = '';
        client.ask(method, '/');
        const server = await upstream.next();
        server.end(message(lines));
        await server.closed;
        t.strictSame(parse(await client.until('\r\n\r\n')), parse(message(lines)), `${method}: ${lines.join(', ')}`);
        t.notMatch(client.text, /connection: close/i);
      }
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

    await t.test('interim answers arrive as they are sent', async (t) => {
      const { client, server } = await start('GET', '/', ['Connection: close']);
      const interim = message(['HTTP/1.1 102 Processing']) + message(['HTTP/1.1 103 Early Hints', 'link: </a.css>']);
      server.write(interim);
      server.end(OK);
      t.equal((await client.closed).slice(0, interim.length), interim);
      t.has(parse(client.text.slice(interim.length)), { status: 200, body: 'ok' });
      await server.closed;
    });

    await t.test('a stream of events arrives head first, then event by event', async (t) => {
      const { client, server } = await start('GET', '/events');
      server.write(message(['HTTP/1.1 200 OK', 'Content-Type: text/event-stream', CHUNKED]));
      t.equal(parse(await client.until('\r\n\r\n')).body, '');
      for (const event of ['data: 1\n\n', 'data: 2\n\n']) {
        server.write(chunk(event));
        await client.until(event);
      }
      server.end(LAST_CHUNK);
      t.equal(unchunked(parse(await client.until(`\r\n${LAST_CHUNK}`)).body), 'data: 1\n\ndata: 2\n\n');
      await server.closed;
    });

    await t.test('an upload is seen, and can be answered piece by piece, before it ends', async (t) => {
      const { client, server } = await start('POST', '/upload', [CHUNKED], chunk('first'));
      await server.until('first');
      server.write(message(['HTTP/1.1 200 OK', CHUNKED], chunk('go on')));
      await client.until('go on');
      client.write(chunk('second') + LAST_CHUNK);
      t.equal(unchunked(parse(await server.until(`\r\n${LAST_CHUNK}`)).body), 'firstsecond');
      server.end(LAST_CHUNK);
      t.equal(unchunked(parse(await client.until(`\r\n${LAST_CHUNK}`)).body), 'go on');
      await server.closed;
    });

    await t.test('a reader that stops holds the writer back, and then gets every byte', async (t) => {
      const length = `Content-Length: ${150 * MIB}`;
      const { client, server } = await start('PUT', '/large', [length], 'x');
      await server.until('\r\n\r\nx');
      await pour(t, client.socket, server.socket, 150 * MIB - 1);
      server.write(message(['HTTP/1.1 200 OK', length]));
      await client.until('\r\n\r\n');
      await pour(t, server.socket, client.socket, 150 * MIB);
      server.end();
      await server.closed;
    });

    await t.test('Expect: 100-continue does not stall, gated or not', async (t) => {
      await workspace.policy();
      const body = '{"account":"a","pence":1}';
      for (const path of ['/upload', '/charges']) {
        const client = await open();
        client.ask('POST', path, ['Expect: 100-continue', `Content-Length: ${body.length}`]);
        t.equal(await client.until('\r\n\r\n'), message(['HTTP/1.1 100 Continue']), path);
        client.write(body);
        const server = await upstream.next();
        t.notMatch(await server.until(body), /expect/i);
        server.end(OK);
        await Promise.all([client.until('\r\n\r\nok'), server.closed]);
      }
    });

    await t.test("upstream's early answer to an upload arrives, and the connection is usable after it", async (t) => {
      const { client, server } = await start('PUT', '/upload', [`Content-Length: ${4 * MIB + 1}`], 'x');
      server.write(message(['HTTP/1.1 413 Too much', 'Content-Length: 4'], 'stop'));
      t.has(parse(await client.until('stop')), { status: 413, code: undefined });
      await server.closed;
      client.write('x'.repeat(4 * MIB));
      client.ask('GET', '/next');
      const next = await upstream.next();
      t.equal(parse(await next.until('\r\n\r\n')).first, 'GET /next HTTP/1.1');
      next.end(OK);
      await Promise.all([client.until('\r\n\r\nok'), next.closed]);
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

/** Writes `size` bytes. The reader starts only when the writer is stuck, which it never is if the proxy hoards. */
async function pour(t, writer, reader, size) {
  const block = randomBytes(MIB);
  const [sent, received] = [createHash('sha1'), createHash('sha1')];
  let [written, read] = [0, 0];
  reader.removeAllListeners('data').pause();
  const writing = (async () => {
    while (written < size) {
      const piece = block.subarray(0, size - written);
      sent.update(piece);
      written += piece.length;
      if (!writer.write(piece)) await once(writer, 'drain');
    }
  })();
  const seen = [];
  await eventually('the writer stands still', () => seen.push(written) > 3 && seen.at(-4) === written);
  t.ok(written < size / 2, 'no more is taken than the sockets on the way can hold');
  reader.on('data', (bytes) => (read += received.update(bytes) && bytes.length)).resume();
  await writing;
  await eventually('all is read', () => read >= size);
  t.equal(received.digest('hex'), sent.digest('hex'));
}

await t.test('what cannot pass unchanged differs only in these known ways', async (t) => {
  const { workspace, upstream, open, start, trip } = await rawWorkspace(t, countersign, { tls: false });
  const host = `host: ${upstream.host}`;
  for (const [what, request, expected] of [
    [
      'Host goes first and the length last',
      { headers: ['Content-Length: 1', 'X-A: 1'], body: '~' },
      { headers: [host, 'X-A: 1', 'content-length: 1'] },
    ],
    ['an empty POST gains a length', { method: 'POST' }, { headers: [host, 'content-length: 0'] }],
    ['an empty DELETE loses it', { method: 'DELETE', headers: ['Content-Length: 0'] }, { headers: [host] }],
    [
      'no chunks become a length',
      { method: 'POST', headers: [CHUNKED], body: LAST_CHUNK, endsWith: '' },
      { headers: [host, 'content-length: 0'] },
    ],
    [
      'chunk extensions and trailers are dropped',
      {
        method: 'POST',
        headers: [CHUNKED],
        body: '1;x=y\r\na\r\n0\r\nX-Sum: 1\r\n\r\n',
        endsWith: `\r\n${LAST_CHUNK}`,
      },
      { body: chunk('a') + LAST_CHUNK },
    ],
  ]) {
    const { sent } = await trip(request);
    t.strictSame(sent, { ...sent, ...expected }, what);
  }

  const latin = await trip({ answer: message(['HTTP/1.1 200 Tr\xe8s bien', 'Content-Length: 0']) });
  t.equal(latin.got.first, utf8('HTTP/1.1 200 Tr\ufffds bien'), 'a phrase that is not UTF-8 is respelled');
  const unasked = await trip({ answer: message(['HTTP/1.1 100 Continue']) + OK });
  t.equal(unasked.got.status, 502, 'a 100 that nobody asked for is no usable answer');

  const expecting = await open();
  expecting.ask('GET', '/', ['Expect: something-else']);
  t.equal(parse(await expecting.until('\r\n\r\n')).status, 417, 'another expectation fails');
  const agent = await workspace.withKey();
  const tunnelled = async () => wireOf(await agent.tunnel(upstream.host, { secure: false }));
  for (const [first, ...headers] of [
    [utf8('GET /café')],
    ['OPTIONS *'],
    ['POST /', 'Transfer-Encoding: gzip, chunked'],
  ]) {
    const refused = await tunnelled();
    refused.write(message([`${first} HTTP/1.1`, host, ...headers]));
    t.equal(parse(await refused.until('\r\n\r\n')).status, 400, [first, ...headers].join(', '));
    refused.leave('destroy');
  }
  const upgrading = await trip({ headers: ['Connection: Upgrade', 'Upgrade: h2c'] });
  t.strictSame([upgrading.sent.headers, upgrading.got.status], [[host], 200], 'another upgrade is declined');

  const { client, server } = await start('GET', '/');
  client.end();
  t.equal(await client.closed, '', 'a client that closes its sending half has left');
  await server.closed;
});

await t.test('a request is passed and gated alike, however it reaches the proxy', async (t) => {
  for (const [way, tls, send] of [
    ['an https URL with no CONNECT', true, (agent, url) => [agent.connect(), url]],
    ['plain HTTP inside a CONNECT', false, (agent) => [agent.tunnel(undefined, { secure: false }), '']],
    ['a full URL inside a tunnel', true, (agent, url) => [agent.tunnel(), url]],
  ]) {
    const w = await countersign.workspace(t, { upstream: await startUpstream(t, { tls }) });
    const agent = await w.withKey();
    const [opening, prefix] = send(agent, w.upstream.url);
    const options = { socket: await opening, headers: { 'Proxy-Authorization': basic(agent.credential) } };
    const charge = () => agent.post(`${prefix}/charges`, { account: 'a', pence: 1 }, options);

    t.equal((await agent.get(`${prefix}/a/../b?c`, options)).status, 200, way);
    const held = await charge();
    t.equal(held.code, 'approval_required');
    await w.approve(held);
    t.equal((await charge()).status, 200);
    t.strictSame(
      w.upstream.received.map(({ url, headers }) => [url, headers['proxy-authorization']]),
      [
        ['/a/../b?c', undefined],
        ['/charges', undefined],
      ],
    );
    options.socket.destroy();
  }
});
