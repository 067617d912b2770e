import { EventEmitter, once } from 'node:events';
import { startUpstream } from '../support/upstream.js';

const ANSWERS = {
  well: (response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"ok":true}'),
  reset: (response) => response.socket.destroy(),
  half: (response) => response.writeHead(200, { 'content-length': 100 }).write('half', () => response.destroy()),
  hang: () => {},
};

/** The API behind the gates. What it received is the truth that the record is held against. */
export async function startApi(scope) {
  const upstream = await startUpstream(scope);
  const events = new EventEmitter().setMaxListeners(0);
  const mischief = [];
  const refusals = [];

  upstream.respond = ({ method }, response) => {
    if (method === 'GET') return ANSWERS.well(response);
    events.emit('gated');
    const { how = 'well', done } = mischief.shift() ?? {};
    ANSWERS[how](response);
    done?.();
  };
  upstream.server.on('connection', (socket) => {
    if (refusals.length === 0) return;
    socket.resetAndDestroy();
    refusals.shift()();
  });

  return Object.assign(upstream, {
    /** Resolves as the next gated request arrives: just after its commit, and before its outcome is written. */
    nextGated: () => once(events, 'gated'),

    /** Takes the next gated request whole, and then answers it in one of the bad `ANSWERS`. */
    misanswer: (how) => new Promise((done) => mischief.push({ how, done })),

    /** Drops every connection and resets the next new one, so that a request is recorded and never sent. */
    refuse() {
      for (const socket of upstream.server.sockets) socket.destroy();
      return new Promise((done) => refusals.push(done));
    },

    deliveries: () =>
      upstream.received
        .filter(({ method }) => method !== 'GET')
        .map(({ url, headers, body }) => ({
          ...JSON.parse(body),
          path: url,
          tryId: headers['x-request-id'],
          idempotencyKey: headers['idempotency-key'],
        })),
  });
}
