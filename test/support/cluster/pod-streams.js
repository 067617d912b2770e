/** A stand-in API server with one running pod, whose commands and ports all echo, by WebSocket or by SPDY. */
import { createWebSocketStream, WebSocketServer } from 'ws';
import { answering } from '../ready-skills.js';
import { startUpstream } from '../upstream.js';

const ANSWERS = {
  '/api': { versions: ['v1'] },
  '/apis': { groups: [] },
  '/api/v1': { groupVersion: 'v1', resources: [{ name: 'pods', singularName: 'pod', namespaced: true, kind: 'Pod' }] },
};
const POD = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace: 'shop' },
  spec: { containers: [{ name: 'app', stdin: true }] },
  status: { phase: 'Running' },
};
const SUCCESS = JSON.stringify({ status: 'Success' });
const [STDIN, STDOUT, STATUS, CLOSE] = [0, 1, 3, 255];
const [SYN_STREAM, SYN_REPLY, FIN] = [0x80030001, 0x80030002, 1];

const word = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
const frame = (first, flags, bytes) => Buffer.concat([word(first), word((flags << 24) + bytes.length), bytes]);

/**
 * Just enough of SPDY/3.1. It reads no headers, since kubectl opens its streams in a fixed order: errors, then a port's
 * data or else input and output. What arrives on the second goes back on `outputId`.
 */
function echoBySpdy(stream, outputId) {
  const opened = [];
  let unread = Buffer.alloc(0);
  const take = (first, flags, bytes) => {
    if (first === SYN_STREAM) {
      // The replies' headers are one zlib stream, here of stored blocks that each say "no headers".
      const headers = Buffer.from(`${opened.length === 0 ? '7801' : ''}000400fbff00000000000000ffff`, 'hex');
      opened.push(bytes.readUInt32BE());
      stream.write(frame(SYN_REPLY, 0, Buffer.concat([bytes.subarray(0, 4), headers])));
    } else if (first === 3) {
      if (bytes.length > 0) stream.write(frame(outputId, 0, bytes));
      if (flags & FIN) for (const id of opened) stream.write(frame(id, FIN, Buffer.alloc(0)));
    }
  };
  stream.on('error', () => {});
  stream.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 8 && unread.length >= 8 + unread.readUIntBE(5, 3)) {
      const end = 8 + unread.readUIntBE(5, 3);
      take(unread.readUInt32BE(), unread[4], unread.subarray(8, end));
      unread = unread.subarray(end);
    }
  });
}

function echoByChannels(peer) {
  const send = (channel, bytes) => peer.send(Buffer.concat([Buffer.from([channel]), Buffer.from(bytes)]));
  peer.on('message', (bytes) => {
    if (bytes[0] === STDIN) send(STDOUT, bytes.subarray(1));
    if (bytes[0] !== CLOSE) return;
    send(STATUS, SUCCESS);
    peer.close(1000);
  });
}

/** `handshakes` lists the method and the protocol of each upgrade that arrived. */
export async function startPodStreams(t) {
  const upstream = answering(await startUpstream(t), ({ url }) => ANSWERS[url.split('?')[0]] ?? POD);
  const webSockets = new WebSocketServer({ noServer: true });
  upstream.handshakes = [];
  upstream.server.on('upgrade', (request, socket, rest) => {
    const { method, url, headers } = request;
    const isPort = url.includes('/portforward');
    upstream.handshakes.push(`${method} ${headers.upgrade}`);
    if (headers.upgrade === 'websocket') {
      if (isPort) {
        // `ws` rejects the name of this subprotocol, which has a slash.
        const subprotocol = headers['sec-websocket-protocol'];
        delete headers['sec-websocket-protocol'];
        webSockets.once('headers', (lines) => lines.push(`Sec-WebSocket-Protocol: ${subprotocol}`));
      }
      const serve = (peer) => (isPort ? echoBySpdy(createWebSocketStream(peer), 3) : echoByChannels(peer));
      return webSockets.handleUpgrade(request, socket, rest, serve);
    }
    const version = `X-Stream-Protocol-Version: ${isPort ? 'portforward.k8s.io' : 'v4.channel.k8s.io'}`;
    socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n${version}\r\n\r\n`);
    echoBySpdy(socket, isPort ? 3 : 5);
  });
  return upstream;
}
