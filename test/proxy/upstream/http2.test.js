import { once } from 'node:events';
import { constants } from 'node:http2';
import t from 'tap';
import { startWithCredentials } from '../../support/credentials.js';
import {
  DATA,
  END_STREAM,
  frame,
  framesIn,
  GOAWAY,
  HEADERS,
  headers,
  numbers,
  RST_STREAM,
  SETTINGS,
} from '../../support/frames.js';
import { startUpstream, upstreamAuthority } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';
import { chunk, parse, rawWorkspace, startRawUpstream } from '../../support/wire.js';

const { NGHTTP2_CANCEL, NGHTTP2_HTTP_1_1_REQUIRED, NGHTTP2_NO_ERROR, NGHTTP2_REFUSED_STREAM } = constants;
const SECRET = 'a-real-secret-key';
const countersign = await startWithCredentials(t);
const CHARGE = '{"account":"a","pence":1}';

async function withUpstream(t, options, more) {
  const w = await countersign.workspace(t, { upstream: await startUpstream(t, options), ...more });
  const http1 = await w.withKey();
  return { w, http1, http2: http1.with({ isHttp2: true }) };
}

/** An HTTP/2 server that sends the frames which `answer(id, nth)` gives for each request. */
async function startScripted(t, answer) {
  const identity = { ...(await upstreamAuthority.issue('localhost')), ALPNProtocols: ['h2'] };
  const upstream = Object.assign(await startRawUpstream(t, { identity }), { requests: 0 });
  upstream.server.on('secureConnection', (socket) => {
    let [text, answered] = ['', 0];
    socket.write(frame(SETTINGS, 0, 0) + frame(SETTINGS, 1, 0), 'latin1');
    socket.on('data', (bytes) => {
      text += bytes.toString('latin1');
      const heads = framesIn(text.slice(24)).filter(({ type }) => type === HEADERS);
      for (; answered < heads.length; answered++) {
        const frames = answer(heads[answered].id, ++upstream.requests);
        if (frames === 'close') socket.destroy();
        else socket.write(frames, 'latin1');
      }
    });
  });
  return upstream;
}

const ok = (id) => headers(id, [[':status', '200']]) + frame(DATA, END_STREAM, id, 'ok');
const reset = (id, code) => frame(RST_STREAM, 0, id, numbers(code));
const goAway = (lastId, code = NGHTTP2_NO_ERROR) => frame(GOAWAY, 0, 0, numbers(lastId, code));

await t.test("upstream gets the agent's version if it has that, and otherwise the other", async (t) => {
  for (const [what, options, versions] of [
    ['only HTTP/1.1', {}, ['1.1', '1.1']],
    ['no negotiation', { serverOptions: { ALPNProtocols: [] } }, ['1.1', '1.1']],
    ['only HTTP/2', { upstreamHttp2: true }, ['2.0', '2.0']],
    ['both', { upstreamHttp2: true, serverOptions: { allowHTTP1: true } }, ['1.1', '2.0']],
  ]) {
    const { w, http1, http2 } = await withUpstream(t, options);
    await w.policy();
    for (const agent of [http1, http2, http1, http2]) t.equal((await agent.post('/charges', CHARGE)).status, 200, what);
    t.strictSame(
      w.upstream.received.map(({ httpVersion, body }) => httpVersion + body),
      versions.concat(versions).map((each) => each + CHARGE),
    );
  }
});

await t.test("streams share a connection up to upstream's limit, and no two agents share one", async (t) => {
  const serverOptions = { settings: { maxConcurrentStreams: 3 } };
  const { w, http2 } = await withUpstream(t, { upstreamHttp2: true, serverOptions }, { agents: { other: {} } });
  const all = deferred();
  w.upstream.respond = (_request, response) => all.promise.then(() => response.end());
  const other = (await w.withKey('other')).with({ isHttp2: true });
  const replies = [...Array.from({ length: 5 }, () => http2.get('/')), other.get('/')];
  await eventually('all are at upstream at once', () => w.upstream.received.length === 6);
  t.equal(w.upstream.server.sockets.size, 3);
  all.resolve();
  await Promise.all(replies);
});

await t.test('a gated request is written once and keeps its yes spent, whatever upstream does next', async (t) => {
  for (const [what, answer] of Object.entries({
    'GOAWAY before it': () => goAway(0),
    'GOAWAY with an error': (id) => goAway(id, 2),
    REFUSED_STREAM: (id) => reset(id, NGHTTP2_REFUSED_STREAM),
    HTTP_1_1_REQUIRED: (id) => reset(id, NGHTTP2_HTTP_1_1_REQUIRED),
    'a reset with no error': (id) => reset(id, NGHTTP2_NO_ERROR),
    'a closed connection': () => 'close',
  })) {
    const w = await countersign.workspace(t, { upstream: await startScripted(t, answer) });
    const agent = (await w.withKey()).with({ isHttp2: true });
    await w.approve(await agent.post('/charges', CHARGE));
    t.match(await agent.post('/charges', CHARGE), { status: 502, text: /may have arrived/ }, what);
    t.equal((await agent.post('/charges', CHARGE)).code, 'approval_required');
    t.match([w.upstream.requests, await w.records()], [1, [{ outcome: 'unknown' }]]);
  }
});

await t.test('a GOAWAY lets the streams before it finish, and later requests get a new connection', async (t) => {
  const w = await countersign.workspace(t, { upstream: await startScripted(t, (id) => goAway(id) + ok(id)) });
  await w.policy();
  const agent = await w.withKey();
  for (const nth of [1, 2]) t.match([await agent.post('/charges', CHARGE), w.upstream.requests], [{ text: 'ok' }, nth]);
});

await t.test('an ungated request that upstream turns away unread is tried again, a few times', async (t) => {
  const upstream = await startScripted(t, (id, nth) => (nth === 2 ? ok(id) : goAway(0)));
  const agent = await (await countersign.workspace(t, { upstream })).withKey();
  t.equal((await agent.post('/ordinary', 'a body')).text, 'ok');
  t.strictSame([(await agent.get('/')).status, upstream.requests], [502, 5]);

  const session = await agent.session();
  const stream = session.request({ ':method': 'PUT', ':path': '/streamed' });
  await once(stream, 'error');
  t.equal(stream.rstCode, NGHTTP2_REFUSED_STREAM, 'if its body is gone, the client is told that it may try again');
  session.destroy();
});

await t.test('announced trailers reach an HTTP/1.1 client, although the response states its length', async (t) => {
  const { trip } = await rawWorkspace(t, countersign, { upstreamHttp2: true });
  const answer = 'HTTP/1.1 200 OK\r\nTrailer: x-sum\r\nContent-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n';
  const body = '2\r\nok\r\n0\r\nx-sum: 1\r\n\r\n';
  t.equal((await trip({ answer: answer + body })).got.body, body);
});

await t.test('a server that requires HTTP/1.1 gets it', async (t) => {
  const { w, http2 } = await withUpstream(t, { upstreamHttp2: true, serverOptions: { allowHTTP1: true } });
  w.upstream.respond = ({ httpVersion }, response) =>
    httpVersion === '2.0' ? response.stream.close(NGHTTP2_HTTP_1_1_REQUIRED) : response.end('ok');
  t.equal((await http2.get('/')).text, 'ok');
});

await t.test('half a response arrives as half a response, whatever the code of its reset', async (t) => {
  for (const code of [NGHTTP2_NO_ERROR, NGHTTP2_CANCEL, NGHTTP2_REFUSED_STREAM]) {
    const half = (id) => headers(id, [[':status', '200']]) + frame(DATA, 0, id, 'part') + reset(id, code);
    const upstream = await startScripted(t, half);
    const { open, agent } = await rawWorkspace(t, countersign, { upstream });
    const client = await open();
    client.ask('GET', '/');
    t.has(parse(await client.closed), { status: 200, body: chunk('part') });

    const session = await agent.session();
    const stream = session.request({ ':path': '/' }).on('error', () => {});
    await new Promise((resolve) => stream.resume().once('close', resolve));
    t.equal(stream.rstCode, code === NGHTTP2_CANCEL ? code : constants.NGHTTP2_INTERNAL_ERROR);
    session.destroy();
  }
});

await t.test('a reset with no error ends an upload that is waiting for its window', async (t) => {
  const upstream = await startScripted(t, () => '');
  const { start } = await rawWorkspace(t, countersign, { upstream });
  const { client, server } = await start('PUT', '/upload', ['Content-Length: 1000000'], 'x'.repeat(200_000));
  await server.until((text) => text.length > 65_535);
  server.write(reset(1, NGHTTP2_NO_ERROR));
  t.equal(parse(await client.until('}}')).status, 502);
});

await t.test('a response that breaks the protocol fails its request, and the next one gets through', async (t) => {
  const broken = (id) =>
    headers(
      id,
      [
        [':status', '200'],
        ['connection', 'close'],
      ],
      END_STREAM,
    );
  const upstream = await startScripted(t, (id, nth) => (nth === 1 ? broken : ok)(id));
  const agent = await (await countersign.workspace(t, { upstream })).withKey();
  t.strictSame([(await agent.get('/')).status, (await agent.get('/')).text], [502, 'ok']);
});

await t.test('a gRPC call whose connection is lost ends as UNAVAILABLE, as it would directly', async (t) => {
  const upstream = await startScripted(t, (id) =>
    headers(id, [
      [':status', '200'],
      ['content-type', 'application/grpc'],
    ]),
  );
  const session = await (await (await countersign.workspace(t, { upstream })).withKey()).session();
  const stream = session.request({ ':method': 'POST', ':path': '/a.B/Watch', 'content-type': 'application/grpc' });
  await once(stream.resume(), 'response');
  for (const socket of upstream.server.sockets) socket.destroy();
  t.has((await once(stream, 'trailers'))[0], { 'grpc-status': '14' });
  session.destroy();
});

await t.test('a client that leaves has its stream cancelled, with no end made up for its upload', async (t) => {
  const upstream = await startScripted(t, () => '');
  const { start } = await rawWorkspace(t, countersign, { upstream });
  const { client, server } = await start('PUT', '/upload', ['Transfer-Encoding: chunked'], chunk('part'));
  await server.until('part');
  client.socket.destroy();
  const sent = (text) => framesIn(text.slice(24)).filter(({ id }) => id === 1);
  const frames = sent(await server.until((text) => sent(text).some(({ type }) => type === RST_STREAM)));
  t.strictSame(
    frames.filter(({ flags }) => flags & END_STREAM),
    [],
  );
  t.equal(frames.at(-1).payload.readUInt32BE(), NGHTTP2_CANCEL);
});

await t.test('a credential is added to a stream, and masked in its headers, body and trailers', async (t) => {
  const upstream = await startUpstream(t, { upstreamHttp2: true });
  const { agent } = await countersign.holding(t, { header: 'Authorization', prefix: 'Bearer ' }, SECRET, { upstream });
  upstream.respond = ({ headers: { authorization } }, response) => {
    response.addTrailers({ 'x-last': authorization });
    response.writeHead(200, { 'x-first': authorization }).end(authorization);
  };
  const session = await agent.session();
  const stream = session.request({ ':path': '/', authorization: 'Bearer dummy' }).setEncoding();
  const [[first], [body], [last]] = await Promise.all(
    ['response', 'data', 'trailers'].map((event) => once(stream, event)),
  );
  t.equal(upstream.received[0].headers.authorization, `Bearer ${SECRET}`);
  t.strictSame([first['x-first'], last['x-last']], Array(2).fill(`Bearer ${'*'.repeat(SECRET.length)}`));
  t.notMatch(body, SECRET);
  session.destroy();
});
