// A client that ignores the proxy. It says which of the test's own servers, at the two given addresses, answer it.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect } from 'node:net';

const [v4, v6] = process.argv.slice(2);
const happens = (socket, event) =>
  once(socket, event).then(
    () => true,
    () => false,
  );

const tcp = (address) => happens(connect(8000, address), 'connect');

function udp(type, address) {
  const socket = createSocket(type);
  socket.send('query', 53, address, (error) => error && socket.emit('error', error));
  return happens(socket, 'message');
}

const reached = { tcp4: await tcp(v4), tcp6: await tcp(v6), udp4: await udp('udp4', v4), udp6: await udp('udp6', v6) };
process.stdout.write(JSON.stringify(reached), () => process.exit());
