import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { Pool } from 'undici';
import { call } from '#src/proxy/control/call.js';

const LONG_MS = 60_000;

/** It has one connection, and leaves the answer to `/half` unfinished. */
async function startServer(t) {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(201, { 'x-said': 'yes' }).write(Buffer.from('£').subarray(0, 1));
    if (request.url !== '/half') response.end(Buffer.from('£').subarray(1));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const pool = new Pool(`http://127.0.0.1:${server.address().port}`, { connections: 1 });
  t.teardown(() => pool.destroy().then(() => server.close().closeAllConnections()));
  return { server, paths, get: (path, ms, signal) => call(pool, { method: 'GET', path }, ms, signal) };
}

await t.test('an answer is given whole, even where a character spans two chunks', async (t) => {
  const { get } = await startServer(t);
  t.has(await get('/', LONG_MS), { statusCode: 201, headers: { 'x-said': 'yes' }, text: '£' });
});

await t.test('a call that is given up frees its connection, and one that still waited is never sent', async (t) => {
  const { server, paths, get } = await startServer(t);
  const leaving = new AbortController();
  const half = get('/half', LONG_MS, leaving.signal);
  await once(server, 'request');
  await t.rejects(get('/queued', 1), { message: 'control did not answer in 1 ms' });
  leaving.abort(new Error('nobody waits'));
  await t.rejects(half, { message: 'nobody waits' });
  t.equal((await get('/next', LONG_MS)).text, '£');
  t.strictSame(paths, ['/half', '/next']);
});
