import t from 'tap';
import { ResponseParser } from '#src/proxy/upstream/llhttp.js';

const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n';
const bytesOf = (text) => Buffer.from(text, 'latin1');

function newParser(t) {
  const parser = new ResponseParser();
  t.teardown(() => parser.free());
  return parser;
}

await t.test('a body and its trailers are read alike wherever they are cut, beside another connection', async (t) => {
  const body = bytesOf('2\r\na\xff\r\n1\r\nb\r\n0\r\nX-Empty:\r\nX-Sum: caf\xe9\r\n\r\n');
  const [parser, other] = [newParser(t), newParser(t)];
  other.parseHead(CHUNKED, false);
  for (let cut = 0; cut <= body.length; cut++) {
    const message = parser.parseHead(CHUNKED, false);
    parser.parseBody(body.subarray(0, cut));
    other.parseBody(bytesOf('1\r\nz\r\n'));
    parser.parseBody(body.subarray(cut));
    t.strictSame(
      [Buffer.concat(message.chunks).toString('latin1'), message.trailers.flat(), message.isComplete],
      ['a\xffb', ['X-Empty', '', 'X-Sum', 'caf\xe9'], true],
    );
  }
});

await t.test('a long head and a long body arrive whole, also after the memory has grown', async (t) => {
  const long = '0123456789'.repeat(15_000);
  const parser = newParser(t);
  const others = Array.from({ length: 20_000 }, () => new ResponseParser());
  const message = parser.parseHead(`HTTP/1.1 200 OK\r\nX-A: ${long}\r\nContent-Length: ${long.length}\r\n\r\n`, false);
  parser.parseBody(bytesOf(long));
  for (const other of others) other.free();
  t.ok(message.headers[0][1] === long && Buffer.concat(message.chunks).toString() === long && message.isComplete);
});

await t.test('trailers that never end are refused', async (t) => {
  const parser = newParser(t);
  parser.parseHead(CHUNKED, false);
  t.throws(() => parser.parseBody(bytesOf(`0\r\nX-A: ${'a'.repeat(300_000)}`)), { code: 'BAD_RESPONSE' });
});
