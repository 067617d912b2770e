import { once } from 'node:events';
import { connect } from 'node:net';
import t from 'tap';
import { startCountersign } from '../support/countersign.js';

await t.test('a caller that never finishes does not keep control from stopping', async (t) => {
  let stop;
  const { control } = await startCountersign({ teardown: (step) => (stop = step) });
  const socket = connect(new URL(control).port, '127.0.0.1');
  const head = ['POST /v1/session HTTP/1.1', 'Host: localhost', 'Content-Type: application/json', 'Content-Length: 9'];
  socket.write([...head, 'Expect: 100-continue', '', ''].join('\r\n'));
  t.match(String(await once(socket, 'data')), '100 Continue');

  let more = '';
  socket.on('data', (bytes) => (more += bytes));
  await Promise.all([stop(), once(socket, 'close')]);
  t.equal(more, '', 'it is cut at limits.drain, and not left to time out');
});
