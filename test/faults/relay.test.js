import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import t from 'tap';
import { listenUntilEnd } from '../support/upstream.js';
import { createRelay } from './relay.js';

function message(type, text) {
  const bytes = Buffer.from(`${type}    ${text}\0`, 'latin1');
  bytes.writeUInt32BE(bytes.length - type.length, type.length);
  return bytes;
}
const SPEND = Buffer.concat([message('', 'hello'), message('Q', 'select ledger_spend()')]);

await t.test('a commit sent to a server that has gone does not use up a stall', async (t) => {
  let connections = 0;
  const server = createServer((socket) =>
    connections++ === 0 ? socket.end() : socket.once('data', () => socket.write('done')),
  );
  await listenUntilEnd(t, server);
  const relay = createRelay(t, { port: server.address().port });
  const { port } = new URL(await relay.urlFor('control'));
  const open = () => connect({ host: '127.0.0.1', port, allowHalfOpen: true });
  const stalled = relay.stall('after', /ledger_spend/);

  const late = open();
  await once(late.resume(), 'end');
  await once(late.end(SPEND), 'close');

  const next = open();
  t.teardown(() => next.destroy());
  next.write(SPEND);
  const first = await Promise.race([stalled.then(() => 'stalled'), once(next, 'data').then(() => 'answered')]);
  t.equal(first, 'stalled');
});
