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
  HTTP2_TRANSPORTS,
  LAST_CHUNK,
  message,
  OK,
  parse,
  rawWorkspace,
  TRANSPORTS,
  utf8,
} from '../../support/wire.js';

const countersign = await startCountersign(t);
const CHUNKED = 'Transfer-Encoding: chunked';
const MIB = 2 ** 20;
const unchunked = (body) => body.split('\r\n').reduce((all, line, index) => (index % 2 ? all + line : all), '');

for (const [transport, options] of [...TRANSPORTS, ...HTTP2_TRANSPORTS]) {
  await t.test(transport, async (t) => {
    const { workspace, upstream, open, start, trip } = await rawWorkspace(t, countersign, options);
    const host = `Host: ${upstream.host}`;
    const isHttp1 = !options.agentHttp2 && !options.upstreamHttp2;
    /** HTTP/2 has no reason phrase and no capitals in a name, and Node sends the lines of one name together. */
    const carried = (parsed) => {
      if (isHttp1) return parsed;
      const lowered = parsed.headers.map((line) => line.replace(/^[^:]*/, (name) => name.toLowerCase()));
      const headers = lowered.toSorted((a, b) => a.split(':')[0].localeCompare(b.split(':')[0]));
      return { ...parsed, first: undefined, headers, body: parsed.body?.replaceAll('X-Sum', 'x-sum') };
    };
    const sameHeaders = (t, parsed, headers, what) =>
      t.strictSame(carried(parsed).headers, carried({ headers }).headers, what);

    await t.test('the method and the bytes of the path arrive as they were sent', async (t) => {
      for (const [method, path] of [
        ['GET', '//a//b/'],
        ['OPTIONS', '/a/./b/../c'],
        ['PROPFIND', '/%2e%2E/%2f%7e%zz;v=1'],
        ['PATCH', '/a\\b/{c}|^`"<>'],
        ['PUT', '/a?b=%20+&b=&c?d'],
        ['DELETE', '/a?'],
        ...(options.tls || options.agentHttp2 ? [['OPTIONS', '*']] : []),
      ]) {
        t.equal((await trip({ method, path })).sent.first, `${method} ${path} HTTP/1.1`);
      }
    });

    await t.test('headers keep their order, case, repeats and bytes, both ways, and gain none', async (t) => {
      const headers = [
        'x-b: 1',
        'X-A: 2',
        'X-B: 3',
        ...(isHttp1 ? ['Cookie: a=1', 'Cookie: b=2'] : []),
        'Set-Cookie: c',
        'X-Empty: ',
      ];
      headers.push(utf8('X-Name: Zoë 日本'), 'X-Latin: caf\xe9', '__proto__: x', `X-Long: ${'a'.repeat(30_000)}`);
      const answered = [...headers, 'content-LENGTH: 0', 'Set-Cookie: d'];
      const { sent, got } = await trip({ headers, answer: message(['HTTP/1.1 200 OK', ...answered]) });
      sameHeaders(t, sent, [host, ...headers]);
      sameHeaders(t, got, answered);
    });

    await t.test("hop-by-hop headers, those that Connection names and Countersign's own are dropped", async (t) => {
      const headers = ['Connection: X-Hop', 'X-Hop: 1', 'Keep-Alive: max=5', 'TE: gzip', 'Upgrade: h2c'].filter(
        () => isHttp1,
      );
      headers.push('Proxy-Connection: keep-alive', 'Proxy-Authenticate: Basic', 'countersign-refusal: forged');
      const { sent, got } = await trip({
        headers: [...headers, 'Proxy-Authorization: Basic c2Vjb25k', 'Countersign-Wait: 0', 'X-Kept: 1'],
        answer: message(['HTTP/1.1 200 OK', ...headers, 'X-Kept: 1', 'Content-Length: 0']),
      });
      sameHeaders(t, sent, [host, 'X-Kept: 1']);
      sameHeaders(t, got, ['X-Kept: 1', 'Content-Length: 0']);
      sameHeaders(
        t,
        (await trip({ headers: ['TE: trailers'] })).sent,
        [host, 'TE: trailers'],
        'but TE: trailers stays',
      );
    });

    await t.test("a request's body keeps its framing, whatever the method", async (t) => {
      const body = 'one\x00\xff';
      for (const method of ['POST', 'GET', 'DELETE']) {
        const counted = await trip({ method, headers: ['Content-Length: 5', 'Connection: Content-Length'], body });
        sameHeaders(t, counted.sent, [host, 'Content-Length: 5'], `${method} with a length`);
        const { sent } = await trip({ method, headers: [CHUNKED, 'X-A: 1'], body: chunk(body) + LAST_CHUNK });
        sameHeaders(t, sent, [host, CHUNKED, 'X-A: 1'], `${method} in chunks`);
        t.strictSame([counted.sent.body, sent.body], [body, chunk(body) + LAST_CHUNK]);
      }
    });

    await t.test("a request's trailers arrive, unless they could change what the gates made of it", async (t) => {
      const arriving = async (path, ...trailers) => {
        const body = chunk('{}') + message(['0', ...trailers]);
        const request = {
          method: 'POST',
          path,
          headers: [CHUNKED, 'X-A: 1'],
          body,
          endsWith: /\r\n0\r\n(.+\r\n)*\r\n/,
        };
        return (await trip(request)).sent.body.split('\r\n').slice(3, -2);
      };
      t.strictSame(await arriving('/upload', 'x-sum: 1', 'x-sum: 2'), ['x-sum: 1', 'x-sum: 2']);
      t.strictSame(await arriving('/upload', 'x_a: 2', 'authorization: b', 'countersign-wait: 1', 'x-b: 1'), [
        'x-b: 1',
      ]);
      t.strictSame(await arriving('/upload', 'x-original-url: /charges'), []);
      t.strictSame(await arriving('/messages/m1', 'x-sum: 1'), [], 'nor after a body that was read');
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
      const http1Only = [
        ['an odd status', ['HTTP/1.1 799 Quite  unusual', 'Content-Length: 2'], 'ok'],
        ['ended by closing', ['HTTP/1.1 200 OK', 'X-A: 1'], 'to the end'],
      ];
      for (const [what, lines, body] of [
        ...(isHttp1 ? http1Only : []),
        ['a phrase in Latin-1', ['HTTP/1.1 200 Tr\xe8s bien', 'Content-Length: 0']],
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
        ['a file name', ['HTTP/1.1 200 OK', name, 'Content-Length: 2'], 'ok'],
        ['a file name, in chunks', ['HTTP/1.1 200 OK', name, CHUNKED], chunk('ok') + LAST_CHUNK],
      ]) {
        const answer = message(lines, body);
        // HTTP/2 may join the pieces of a body.
        const { got } = await trip({ answer });
        if (what === 'chunks' && !isHttp1) t.equal(unchunked(got.body), 'onetwo');
        else t.strictSame(carried(got), carried(parse(answer)), what);
      }
      const { got } = await trip({ answer: message(['HTTP/1.1 200 OK', 'Content-Length: 2', name], 'ok') });
      sameHeaders(t, got, [name, 'Content-Length: 2'], 'a file name after the length');
    });

    await t.test('an answer that has no body arrives, and the connection serves the next request', async (t) => {
      const client = await open();
      for (const [method, ...lines] of [
        ['HEAD', 'HTTP/1.1 200 OK', 'Content-Length: 1234'],
        ...(isHttp1 ? [['HEAD', 'HTTP/1.1 200 OK', CHUNKED]] : []),
        ['HEAD', 'HTTP/1.1 200 OK', 'X-A: 1'],
        ['GET', 'HTTP/1.1 204 No Content', 'X-A: 1'],
        ['GET', 'HTTP/1.1 304 Not Modified', 'ETag: "a"'],
        ['GET', 'HTTP/1.1 304 Not Modified', 'Content-Length: 1234'],
        ...(isHttp1 ? [['GET', 'HTTP/1.1 204 No Content', 'Content-Length: 0']] : []),
      ]) {
        client.text = '';
        client.ask(method, '/');
        const server = await upstream.next();
        server.end(message(lines));
        await server.closed;
        const got = parse(await client.until('\r\n\r\n'));
        t.strictSame(carried(got), carried(parse(message(lines))), `${method}: ${lines.join(', ')}`);
        t.notMatch(client.text, /connection: close/i);
      }
    });

    await t.test('interim answers arrive as they are sent', async (t) => {
      const { client, server } = await start('GET', '/', ['Connection: close']);
      const interim = message(['HTTP/1.1 102 Processing']) + message(['HTTP/1.1 103 Early Hints', 'link: </a.css>']);
      server.write(interim);
      server.end(OK);
      const answers = (text) => text.split(/(?=HTTP\/1.1 )/).map((each) => carried(parse(each)));
      t.strictSame(answers(await client.closed), answers(interim + OK));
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
      // The sockets' own buffers can hold tens of megabytes, where HTTP/2 has a small window.
      const size = (options.agentHttp2 && options.upstreamHttp2 ? 16 : 80) * MIB;
      const length = `Content-Length: ${size}`;
      const { client, server } = await start('PUT', '/large', [length], 'x');
      await server.until('\r\n\r\nx');
      await pour(t, client.socket, server.socket, size - 1);
      server.write(message(['HTTP/1.1 200 OK', length]));
      await client.until('\r\n\r\n');
      await pour(t, server.socket, client.socket, size);
      server.end();
      await server.closed;
    });

    await t.test(
      'Expect: 100-continue is answered by upstream, or by the proxy if a gate reads the body',
      async (t) => {
        await workspace.policy();
        const body = '{"account":"a","pence":1}';
        const expecting = ['Expect: 100-continue', `Content-Length: ${body.length}`];

        const gated = await open();
        gated.ask('POST', '/charges', expecting);
        t.equal(parse(await gated.until('\r\n\r\n')).status, 100);
        gated.write(body);
        const charged = await upstream.next();
        t.notMatch(await charged.until(body), /expect/i);
        charged.end(OK);
        await Promise.all([gated.until('\r\n\r\nok'), charged.closed]);

        const { client, server } = await start('POST', '/upload', expecting);
        t.match(server.text, /expect: 100-continue/i);
        server.write(message(['HTTP/1.1 100 Continue']));
        t.equal(parse(await client.until('\r\n\r\n')).status, 100);
        client.write(body);
        await server.until(body);
        server.end(OK);
        await Promise.all([client.until('\r\n\r\nok'), server.closed]);

        const eager = await start('POST', '/upload', expecting, body);
        eager.server.write(message(['HTTP/1.1 401 Unauthorized', 'Content-Length: 0']));
        t.equal(parse(await eager.client.until('\r\n\r\n')).status, 401, 'a refusal comes in place of the 100');
        t.equal(parse(await eager.server.closed).body, '', 'and the body is not sent after it');
      },
    );

    await t.test('a 100 Continue that nobody asked for does not hide the answer', async (t) => {
      const answer = message(['HTTP/1.1 100 Continue']) + OK;
      const body = '{"account":"a","pence":1}';
      for (const path of ['/upload', '/charges']) {
        const { got } = await trip({ method: 'POST', path, headers: [`Content-Length: ${body.length}`], body, answer });
        t.has(got, { status: 200, body: 'ok' }, path);
      }
    });

    await t.test('an upload that upstream accepts before its end still arrives whole', async (t) => {
      const { client, server } = await start('PUT', '/upload', ['Content-Length: 9'], 'part');
      server.write(OK);
      await client.until('\r\nok');
      client.write('-rest');
      t.equal(parse(await server.until('rest')).body, 'part-rest');
      server.end();
      await server.closed;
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
