/** The API behind the gates. What it received is the truth that the record is held against. */
import { EventEmitter, on } from 'node:events';
import { constants } from 'node:http2';
import { startUpstream } from '../support/upstream.js';

const { NGHTTP2_INTERNAL_ERROR, NGHTTP2_NO_ERROR, NGHTTP2_REFUSED_STREAM } = constants;

const ANSWERS = {
  well: (response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"ok":true}'),
  reset: (response) => response.socket.destroy(),
  half: (response) => response.writeHead(200, { 'content-length': 100 }).write('half', () => response.destroy()),
  hang: () => {},
  RST_STREAM: ({ stream }) => stream.close(NGHTTP2_INTERNAL_ERROR),
  // These two say that the request was not read, although it was. A client library would send it again.
  REFUSED_STREAM: ({ stream }) => stream.close(NGHTTP2_REFUSED_STREAM),
  GOAWAY: ({ stream: { session, id } }) => session.goaway(id > 1 ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR, id - 2),
};

export async function startApi(scope) {
  const upstream = await startUpstream(scope, { upstreamHttp2: true, serverOptions: { allowHTTP1: true } });
  const events = new EventEmitter().setMaxListeners(0);
  const deliveries = [];
  const mischief = new Set();
  const refusals = [];

  upstream.respond = ({ method, url, headers, httpVersion, body }, response) => {
    upstream.received.length = 0;
    if (method === 'GET') return ANSWERS.well(response);
    const name = `${headers['x-request-id']} over HTTP/${httpVersion}`;
    const [tryId] = name.split(' for ');
    const { 'idempotency-key': idempotencyKey, authorization } = headers;
    deliveries.push({ url, text: body, tryId, idempotencyKey, authorization, httpVersion, at: performance.now() });
    events.emit('gated', name);
    const planned = [...mischief].find(({ words }) => name.includes(words));
    mischief.delete(planned);
    ANSWERS[planned?.how ?? 'well'](response);
    planned?.done(true);
  };
  upstream.server.on('connection', (socket) => {
    if (refusals.length === 0) return;
    socket.resetAndDestroy();
    refusals.shift()(true);
  });

  // `words` choose a request by its agent, its proxy, its ref or its version of HTTP.
  return Object.assign(upstream, {
    deliveries,

    /** Resolves as the next such request arrives: just after its commit, and before its outcome is written. */
    async nextGated(words = '') {
      for await (const [name] of on(events, 'gated')) if (name.includes(words)) return;
    },

    /** Takes the next such request whole, and then answers it in one of the bad `ANSWERS`. */
    misanswer: (how, words = '', signal) =>
      new Promise((done) => {
        const planned = { how, words, done };
        mischief.add(planned);
        signal?.addEventListener('abort', () => mischief.delete(planned));
      }),

    /** Drops every connection and resets the next new one, so that a request is recorded and never sent. */
    refuse() {
      for (const socket of upstream.server.sockets) socket.destroy();
      return new Promise((done) => refusals.push(done));
    },
  });
}
