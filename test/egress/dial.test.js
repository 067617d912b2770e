import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import net from 'node:net';
import { Worker } from 'node:worker_threads';
import t from 'tap';
import { connectToAny } from '#src/egress/dial.js';
import { freePort } from '../support/processes.js';
import { eventually } from '../support/waiting.js';

const ADDRESSES = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));

/** A server on the first address whose queue is full, so that a handshake stalls until `resume` is called. */
async function startStalled(t) {
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const program = `
    const { parentPort, workerData } = require('node:worker_threads');
    const server = require('node:net').createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
      parentPort.postMessage(server.address().port);
      Atomics.wait(workerData, 0, 0);
    });`;
  const worker = new Worker(program, { eval: true, workerData: flag, execArgv: [] });
  const [port] = await once(worker, 'message');
  const queued = [0, 1].map(() => net.connect(port, '127.0.0.1').on('error', () => {}));
  await Promise.all(queued.map((socket) => once(socket, 'connect')));
  t.teardown(() => worker.terminate());
  return { port, resume: () => Atomics.notify(flag, 0) };
}

function watchDials(t) {
  const sockets = [];
  const note = ({ socket }) => sockets.push(socket);
  subscribe('net.client.socket', note);
  t.teardown(() => unsubscribe('net.client.socket', note));
  return sockets;
}

await t.test('a slow handshake is still waited for after the next address has been tried', async (t) => {
  const { port, resume } = await startStalled(t);
  const dials = watchDials(t);
  const connecting = connectToAny(ADDRESSES, { port }, new AbortController().signal);
  await eventually('the second address has failed', () => dials[1]?.destroyed);
  resume();
  const socket = await connecting;
  t.equal(socket.remoteAddress, '127.0.0.1');
  socket.destroy();
});

await t.test('an address that answers wins over one that is silent, whose attempt is closed', async (t) => {
  const { port } = await startStalled(t);
  const second = net.createServer().listen(port, '127.0.0.2').unref();
  await once(second, 'listening');
  const dials = watchDials(t);
  const socket = await connectToAny(ADDRESSES, { port }, new AbortController().signal);
  t.strictSame([socket.remoteAddress, dials[0].destroyed], ['127.0.0.2', true]);
  socket.destroy();
  second.close();
});

await t.test('it fails with the cause when every address has, or when it is aborted', async (t) => {
  const stop = new AbortController();
  await t.rejects(connectToAny(ADDRESSES, { port: await freePort() }, stop.signal), { code: 'ECONNREFUSED' });
  const connecting = connectToAny(ADDRESSES, { port: (await startStalled(t)).port }, stop.signal);
  stop.abort(new Error('the client left'));
  await t.rejects(connecting, /the client left/);
});
