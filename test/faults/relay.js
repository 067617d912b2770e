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
 * Gives a transaction's SQL for the message that commits it. That is a COMMIT, or else the Sync that follows a lone
 * statement: until it comes, the server has run the statement and holds its locks.
 */
function commitSpotter() {
  const prepared = new Map();
  let sql = '';
  return ({ type, strings: [first, second] }) => {
    if (type === 'P') prepared.set(first, second);
    if (type === 'B') sql += `${prepared.get(second)};`;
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

function relayOne(client, server, takeTrap, caller) {
  const split = splitter();
  const spot = commitSpotter();
  const gone = new Promise((resolve) => client.once('close', resolve));
  /** While the line is stalled, what would have happened meanwhile. */
  let backlog;
  let awaitedCommit;
  const inTurn = (step) => (backlog ? backlog.push(step) : step());

  const spring = (trap) => {
    backlog = [];
    trap.resolve({
      caller,
      clientGone: gone,
      cut: () => [client, server].forEach((socket) => socket.destroy()),
      resume() {
        const steps = backlog;
        backlog = undefined;
        for (const step of steps) step();
      },
    });
  };

  client.on('data', (chunk) => {
    for (const message of split(chunk)) {
      const sql = spot(message);
      // A client can still write to a line whose server was killed, and no answer would ever spring the trap.
      const trap = sql && !backlog && !awaitedCommit && !server.destroyed ? takeTrap(sql) : undefined;
      if (trap?.when === 'before') spring(trap);
      else awaitedCommit ??= trap;
      inTurn(() => server.write(message.bytes));
    }
  });
  server.on('data', (chunk) => {
    if (awaitedCommit) spring(awaitedCommit);
    awaitedCommit = undefined;
    inTurn(() => client.write(chunk));
  });
  client.on('close', () => inTurn(() => server.end()));
  server.on('close', () => {
    awaitedCommit?.setAgain();
    inTurn(() => client.end());
  });
}

/** Stands between Countersign and PostgreSQL. */
export function createRelay(scope, postgres) {
  const traps = [];
  const takeTrap = (sql) => {
    const place = traps.findIndex(({ pattern }) => pattern.test(sql));
    return place < 0 ? undefined : traps.splice(place, 1)[0];
  };

  return {
    /** A database URL on a port of its own, so that a stalled line can say which `caller` it belongs to. */
    async urlFor(caller) {
      const listener = createServer({ noDelay: true }, (client) => {
        if (postgres.isDown) return void client.resetAndDestroy();
        const server = connect({ host: '127.0.0.1', port: postgres.port, noDelay: true }).on('error', () => {});
        relayOne(client, server, takeTrap, caller);
      });
      await listenUntilEnd(scope, listener);
      return `postgres://postgres@127.0.0.1:${listener.address().port}/postgres`;
    },

    /**
     * Stalls the next transaction whose SQL matches, just `before` its commit reaches the server or just `after` the
     * server has made it. Nothing passes either way, not even a close, until the line is told to `resume` or `cut`.
     */
    stall: (when, pattern) =>
      new Promise((resolve) => {
        const trap = { when, pattern, resolve, setAgain: () => traps.push(trap) };
        traps.push(trap);
      }),
  };
}
