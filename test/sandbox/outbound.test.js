import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { connectOut, splice } from '#src/sandbox/outbound.js';

const BODY = randomBytes(48 * 2 ** 20);

async function listening(serve) {
  const server = createServer({ allowHalfOpen: true }, serve).listen(0, '127.0.0.1');
  await once(server.unref(), 'listening');
  return { host: '127.0.0.1', port: server.address().port };
}

const through = async (serve) => {
  const far = await listening(serve);
  return listening((client) => splice(client, connectOut(far)));
};

await t.test('a download arrives whole after a half close, however slowly it is read', async (t) => {
  const near = await through((socket) => socket.resume().on('end', () => socket.end(BODY)));
  const download = async (turnsBetweenReads) => {
    const hash = createHash('sha256');
    for await (const chunk of connect({ ...near, allowHalfOpen: true }).end('ask')) {
      hash.update(chunk);
      for (let turn = 0; turn < turnsBetweenReads; turn++) await setImmediate();
    }
    return hash.digest('hex');
  };
  t.same(await Promise.all([0, 1, 20].map(download)), Array(3).fill(createHash('sha256').update(BODY).digest('hex')));
});

await t.test('a reset is not passed on as a clean end', async (t) => {
  const near = await through((socket) => socket.once('data', () => socket.resetAndDestroy()));
  const client = connect(near).resume();
  client.write('ask');
  await t.rejects(once(client, 'end'), { code: 'ECONNRESET' });
});
