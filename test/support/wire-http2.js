/** Lets a test that writes and reads HTTP/1.1 text drive an HTTP/2 peer, so that one test serves both versions. */
import http2 from 'node:http2';
import { Duplex } from 'node:stream';

/** HTTP/2 cannot send these. */
const HTTP1_ONLY = /^(connection|host|keep-alive|proxy-connection|transfer-encoding|upgrade)$/;

export function blockOf(pairs) {
  const block = Object.create(null);
  for (const [given, value] of pairs) {
    const name = given.toLowerCase();
    if (!HTTP1_ONLY.test(name)) block[name] = name in block ? [block[name], value].flat() : value;
  }
  return block;
}

const pairsOf = (lines) => lines.map((line) => /^([^:]*): ?(.*)$/s.exec(line).slice(1));
const linesOf = (raw) =>
  raw.flatMap((name, index) => (index % 2 === 0 && name[0] !== ':' ? `${name}: ${raw[index + 1]}\r\n` : [])).join('');

/**
 * A socket of HTTP/1.1 text. `onHead(firstLine, pairs, hasBody)` is called for each head that is written to it, and
 * returns the stream that the body goes to. `show` makes a stream's message readable from it.
 */
function textSocket(onHead) {
  let [pending, target, left, reading] = ['', undefined, 0, undefined];
  const take = (length) => [pending.slice(0, length), (pending = pending.slice(length))][0];
  const finish = (trailers = []) => {
    target.once('wantTrailers', target.sendTrailers.bind(target, blockOf(trailers))).end();
    target = undefined;
  };
  const step = () => {
    if (!target) {
      if (!pending.includes('\r\n\r\n')) return false;
      const [first, ...lines] = take(pending.indexOf('\r\n\r\n') + 4)
        .slice(0, -4)
        .split('\r\n');
      const pairs = pairsOf(lines);
      const { 'content-length': length } = blockOf(pairs);
      const isChunked = lines.some((line) => /^transfer-encoding/i.test(line));
      left = isChunked ? 'chunks' : Number(length ?? (first.startsWith('HTTP/') ? Infinity : 0));
      target = onHead(first, pairs, left !== 0);
    } else if (left !== 'chunks') {
      const piece = take(Math.min(left, pending.length));
      target.write(piece, 'latin1');
      if ((left -= piece.length) === 0) finish();
    } else {
      const [whole, trailers] = /^0\r\n((?:.+\r\n)*)\r\n/.exec(pending) ?? [];
      const [line, size] = /^([1-9a-f]\w*).*\r\n/.exec(pending) ?? [];
      if (whole) finish(take(whole.length) && pairsOf(trailers.split('\r\n').slice(0, -1)));
      else if (line) target.write(take(line.length + parseInt(size, 16) + 2).slice(line.length, -2), 'latin1');
      else return false;
    }
    return true;
  };
  const socket = new Duplex({
    allowHalfOpen: false,
    read: () => reading?.resume(),
    write(bytes, _encoding, done) {
      pending += bytes.toString('latin1');
      while (pending !== '' && step());
      if (target?.writableNeedDrain) target.once('drain', done);
      else done();
    },
    final(done) {
      if (target && left === Infinity) finish();
      done();
    },
  });
  socket.showHead = (first, raw, last = '') => socket.push(`${first}\r\n${linesOf(raw)}${last}\r\n`, 'latin1');
  socket.show = (stream, first, raw, hasBody) => {
    const isChunked = hasBody && !raw.includes('content-length');
    let trailers = [];
    socket.showHead(first, raw, isChunked ? 'transfer-encoding: chunked\r\n' : '');
    reading = stream.on('trailers', (_named, _flags, received) => (trailers = received));
    stream.on('data', (bytes) => {
      const framed = isChunked ? `${bytes.length.toString(16)}\r\n${bytes.toString('latin1')}\r\n` : bytes;
      if (!socket.push(framed, 'latin1')) stream.pause();
    });
    stream.on('end', () => isChunked && !stream.rstCode && socket.showHead('0', trailers));
  };
  return socket;
}

const hasBodyAfter = (flags) => (flags & http2.constants.NGHTTP2_FLAG_END_STREAM) === 0;

/** Each request that is written becomes a stream. `Connection: close` ends the connection after the response. */
export function clientOver(connection, url) {
  const session = http2.connect(url, { createConnection: () => connection, maxHeaderListPairs: 1000 });
  const socket = textSocket((first, pairs, hasBody) => {
    const [method, path] = first.split(' ');
    const authority = pairs.find(([name]) => name === 'Host')[1];
    const stream = session.request(
      { ...blockOf(pairs), ':method': method, ':path': path, ':authority': authority },
      { endStream: !hasBody, waitForTrailers: hasBody },
    );
    const statusLine = (named) => `HTTP/1.1 ${named[':status']} `;
    stream.on('headers', (named, _flags, raw) => socket.showHead(statusLine(named), raw));
    stream.on('response', (named, flags, raw) => socket.show(stream, statusLine(named), raw, hasBodyAfter(flags)));
    const isLast = pairs.some((pair) => pair.join(': ') === 'Connection: close');
    stream.on('error', () => {}).on('close', () => (isLast || stream.rstCode) && socket.push(null));
    return hasBody ? stream : undefined;
  });
  session.on('error', () => {});
  return socket.on('close', () => session.destroy());
}

/** One stream at a server, as a connection that carries one request. */
export function serverOver(stream, named, flags, raw) {
  const socket = textSocket((first, pairs, hasBody) => {
    const status = Number(first.split(' ')[1]);
    const block = Object.assign(blockOf(pairs), { ':status': status });
    if (status < 200) return void stream.additionalHeaders(block);
    const endStream = !hasBody || named[':method'] === 'HEAD' || [204, 304].includes(status);
    stream.respond(block, { endStream, waitForTrailers: !endStream, sendDate: false });
    return endStream ? undefined : stream;
  });
  const first = `${named[':method']} ${named[':path']} HTTP/1.1`;
  socket.show(stream, first, ['host', named[':authority'], ...raw], hasBodyAfter(flags));
  stream.on('error', () => {}).on('close', () => socket.push(null));
  return socket;
}
