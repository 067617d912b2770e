import { connect, createServer } from 'node:net';
import { listenUntilEnd } from '../support/upstream.js';

/** Splits what a PostgreSQL client sends into messages. Each is a type and a length, except the first: it has no type. */
function splitter() {
  let rest = Buffer.alloc(0);
  let lengthAt = 0;
  return function* (chunk) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= lengthAt + 4 && rest.length >= lengthAt + rest.readUInt32BE(lengthAt)) {
      const bytes = rest.subarray(0, lengthAt + rest.readUInt32BE(lengthAt));
      const type = bytes.toString('latin1', 0, lengthAt);
      yield { bytes, type, strings: bytes.toString('latin1', lengthAt + 4).split('\0', 2) };
      rest = rest.subarray(bytes.length);
      lengthAt = 1;
    }
  };
}

/**
 * Gives a transaction's SQL and values for the message that commits it. That is a COMMIT, or else the Sync that follows
 * a lone statement: until it comes, the server has run the statement and holds its locks.
 */
function commitSpotter() {
  const prepared = new Map();
  let sql = '';
  return ({ type, bytes, strings: [first, second] }) => {
    if (type === 'P') prepared.set(first, second);
    if (type === 'B') sql += `${prepared.get(second)} with ${bytes.toString('latin1')};`;
    if (type === 'Q') sql += `${first};`;
    const ends = sql.startsWith('begin')
      ? type === 'Q' && /^(commit|rollback)/.test(first)
      : type === 'S' || type === 'Q';
    if (!ends) return undefined;
    const whole = sql;
    sql = '';
    return whole.endsWith('rollback;') ? undefined : whole;
  };
}

/** Has the server send what a lone statement returned, without committing it. */
const FLUSH = Buffer.from('H\0\0\0\x04', 'latin1');

function relayOne(client, server, traps, caller) {
  const split = splitter();
  const spot = commitSpotter();
  const [clientGone, serverGone] = [client, server].map((end) => new Promise((resolve) => end.once('close', resolve)));
  /** While the line is stalled, what would have happened meanwhile. */
  let backlog;
  /** A trap that has matched the SQL, and waits for the server's next words. */
  let armed;
  /** What the server has said in this transaction. */
  let heard = '';
  let hasEnded = false;
  const inTurn = (step) => (backlog ? backlog.push(step) : step());

  function resume() {
    const steps = backlog ?? [];
    backlog = undefined;
    for (const step of steps) step();
  }

  function disarm() {
    if (!armed.signal?.aborted) traps.add(armed);
    armed = undefined;
    resume();
  }

  function judge() {
    if (armed.signal?.aborted || !armed.result.test(heard) || heard.includes('\0VERROR\0')) return disarm();
    backlog ??= [];
    const cut = () => [client, server].forEach((socket) => socket.destroy());
    armed.resolve({ caller, port: server.localPort, clientGone, serverGone, cut, resume });
    armed = undefined;
  }

  client.on('data', (chunk) => {
    server.cork();
    for (const message of split(chunk)) {
      if (hasEnded) heard = '';
      const sql = spot(message);
      hasEnded = sql !== undefined;
      // A client can still write to a line whose server was killed, and no answer would ever spring the trap.
      const trap = sql && !backlog && !armed && !server.destroyed && [...traps].find((each) => each.takes(sql, caller));
      if (traps.delete(trap)) armed = trap;
      if (trap?.when === 'before') backlog = [];
      inTurn(() => server.write(message.bytes));
      if (trap?.when !== 'before') continue;
      if (message.type === 'S') server.write(FLUSH);
      else judge();
    }
    server.uncork();
  });
  server.on('data', (chunk) => {
    heard += chunk.toString('latin1');
    if (armed) judge();
    inTurn(() => client.write(chunk));
  });
  client.on('close', () => inTurn(() => server.end()));
  server.on('close', () => {
    if (armed) disarm();
    inTurn(() => client.end());
  });
}

/** Stands between Countersign and PostgreSQL. */
export function createRelay(scope, postgres) {
  const traps = new Set();
  const callers = new Map();

  return {
    /** A database URL on a port of its own, so that a stalled line can say which `caller` it belongs to. */
    async urlFor(caller) {
      const listener = createServer({ noDelay: true }, (client) => {
        if (postgres.isDown) return void client.resetAndDestroy();
        const server = connect({ host: '127.0.0.1', port: postgres.port, noDelay: true }).on('error', () => {});
        server.once('connect', () => callers.set(server.localPort, caller));
        relayOne(client, server, traps, caller);
      });
      await listenUntilEnd(scope, listener);
      return `postgres://postgres@127.0.0.1:${listener.address().port}/postgres`;
    },

    /** Whose connection PostgreSQL sees at this `client_port`. */
    callerAt: (port) => callers.get(port),

    /**
     * Stalls the next transaction whose SQL matches, just `before` its commit reaches the server or just `after` the
     * server has made it. It must have succeeded so far, with a `result` that matches, and be the `caller`'s if one is
     * named. Nothing passes either way, not even a close, until the line is told to `resume` or `cut`.
     */
    stall: (when, pattern, { result = /^/, caller, signal } = {}) =>
      new Promise((resolve) => {
        const takes = (sql, from) => (caller ?? from) === from && pattern.test(sql);
        const trap = { when, takes, result, signal, resolve };
        traps.add(trap);
        signal?.addEventListener('abort', () => traps.delete(trap));
      }),
  };
}
