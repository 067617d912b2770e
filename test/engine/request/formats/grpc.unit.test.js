import { deflateSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { unpackMessages } from '#src/engine/request/formats/grpc-frames.js';
import { bankFiles, encodePayment, frame, GRPC, PAY, payment } from '../../../support/grpc-skill.js';
import { plain, readerOf } from '../../../support/reading.js';

const LINE = 'POST /bank.v1.Bank/Pay';
const readerWith = (gate, skill) => readerOf({ files: bankFiles({ gates: { pay: { ...PAY, ...gate } }, ...skill }) });
const r = readerWith({});
const frames = (...messages) => messages.map((message) => frame(message));

await t.test('a message is read into bound, free and undeclared fields, and sent unchanged', async (t) => {
  const body = payment({ payee: 'Ann', pence: 1200, note: 'hi', speed: 'URGENT', lines: [{ sku: 'a', count: -2 }] });
  const { calls, body: rewritten } = r.read(LINE, body, GRPC);
  t.strictSame(plain(calls[0].bound), { payee: 'Ann', pence: 1200 });
  t.strictSame(plain(calls[0].undeclared), { speed: 'URGENT', lines: [{ sku: 'a', count: -2 }] });
  t.equal(calls[0].risk, 'low');
  t.equal(rewritten, undefined);
});

await t.test('a 64-bit number is exact', async (t) => {
  for (const pence of ['9007199254740993', '9223372036854775807', '-9223372036854775808']) {
    t.equal(r.call(LINE, payment({ pence }), GRPC).bound.get('pence'), pence);
  }
});

await t.test('a field, a oneof or a key that is given twice is rejected', async (t) => {
  const twice = frames(
    '1001 1002',
    '1001 1001',
    '1000 1001',
    '5a02 1001 5a02 2001',
    '4201 61 4a01 62',
    '5a04 1001 1002',
  );
  r.each(t, 'duplicate_key', LINE, [...twice, ...frames('3a03 0a0161 3a03 0a0161', '3a00 3a02 0a00')], GRPC);
});

await t.test('a value that decoders would cut, repair or set aside is rejected', async (t) => {
  const messages = {
    'the wrong wire type': ['1201 01', '0801', '15 01000000', '3801', '3001', '65 01000000'],
    'a padded number, tag or length': ['10 8100', '9000 01', '0a 8100 61'],
    'more than 64 bits': ['10 ffffffffffffffffff02', '10 ffffffffffffffffff8101'],
    'out of range': ['2002', '50 8080808008', '50 ffffffff0f', '28 8180808010', '60 8080808010'],
    'not UTF-8, or a byte order mark': ['0a01 ff', '0a02 c080', '0a03 eda080', '0a04 efbbbf61', '3a03 0a01ff'],
    'cut short': ['10', '1080', '0a05 61', '6201 80', 'f905 00'],
    'no such field number or wire type': ['0001', '9080808010 01', 'fe05', 'fb05 fc05'],
    'more in a map entry': ['3a06 0a0161 0a0162', '3a02 1801'],
  };
  for (const each of Object.values(messages)) r.each(t, 'malformed_body', LINE, frames(...each), GRPC);
});

await t.test('the body must be exactly one message', async (t) => {
  const one = payment({ pence: 1 });
  const more = [one, Buffer.from([0])].map((rest) => Buffer.concat([one, rest]));
  r.each(t, 'malformed_body', LINE, [...more, one.subarray(0, -1), '', frame('1001', 1), frame('1001', 128)], GRPC);
  t.equal(r.outcome(LINE, frame(''), GRPC), 'charge', 'which may be empty');
});

await t.test('no other protocol on the same path gets round the gate', async (t) => {
  const types = ['grpc+json', 'grpc-web', 'grpc-web-text', 'proto', 'json', 'connect+proto', 'grpc;x=json'];
  for (const headers of [...types.map((type) => ({ 'content-type': `application/${type}` })), {}]) {
    r.each(t, 'malformed_body', LINE, [payment({ pence: 1 }), '{"pence":1}', ''], headers);
  }
  t.equal(r.outcome(LINE, payment({}), { 'content-type': 'application/grpc+proto' }), 'charge');
  t.equal(r.outcome('GET /bank.v1.Bank/Pay?encoding=json&message={}'), 'method_override');
  t.equal(r.outcome('GET /bank.v1.Bank/Look', payment({}), GRPC), 'method_override');
  t.equal(r.outcome('POST /bank.v1.Bank/pay', payment({}), GRPC), 'path_form');
});

await t.test('an unknown field is undeclared wherever it is, and is part of the call', async (t) => {
  const whole = readerWith({ binds: ['pence', 'lines[]'], free: ['parent'] });
  t.strictSame(whole.undeclared(LINE, frame('a006 07 3204 aa060178 5a03 a00601 2809'), GRPC), {
    '#100': 7,
    'lines[0].#101': 'x',
    'parent.#100': 1,
    speed: 9,
    'speed.#enum': 9,
  });
  const unlike = frames('', 'a006 07', 'a006 08', 'a806 07', 'a506 07000000', 'a206 01 07', 'a006 07 a006 07');
  t.equal(new Set(unlike.map((body) => r.key(LINE, body, GRPC))).size, unlike.length);
});

await t.test('the ways in which clients write one message are one call', async (t) => {
  for (const same of [
    ['0a0161 1005', '1005 0a0161', '1005 2000 2800 6200 0a0161'],
    ['6202 0102', '6001 6002'],
    ['3a03 0a0161 3a03 0a0162', '3a03 0a0162 3a05 1200 0a0161'],
  ]) {
    t.equal(new Set(frames(...same).map((body) => r.key(LINE, body, GRPC))).size, 1);
  }
  t.not(r.key(LINE, frame('5000'), GRPC), r.key(LINE, frame(''), GRPC), 'but a zero that the server can see counts');
});

await t.test("a retry's own headers do not make another call, and real metadata does", async (t) => {
  const retry = {
    'grpc-timeout': '9S',
    'grpc-accept-encoding': 'gzip',
    'grpc-previous-rpc-attempts': '1',
    'grpc-trace-bin': 'AA',
    te: 'trailers',
  };
  t.equal(r.key(LINE, frame(''), { ...GRPC, ...retry }), r.key(LINE, frame(''), GRPC));
  t.strictSame(r.undeclared(LINE, frame(''), { ...GRPC, ...retry, 'x-tenant': 'b' }), { 'header:x-tenant': 'b' });
});

await t.test('a bound field that is left out has the value that the server reads', async (t) => {
  const binds = ['payee', 'pence', 'dry_run', 'speed', 'lines[].count', 'retries', 'card', 'parent.payee', 'labels.a'];
  const all = readerWith({ binds });
  t.strictSame(all.bound(LINE, frame('3200 3202 1003'), GRPC), {
    payee: '',
    dry_run: false,
    speed: 'NORMAL',
    'lines[].count': [0, 3],
  });
  t.match(all.bound(LINE, frame('5a00'), GRPC), { 'parent.payee': /^$/ });
  t.match(all.call(LINE, frame('1000'), GRPC), { amount: undefined, risk: 'high' }, 'but a zero amount is no amount');
});

await t.test('leaving a field out does not avoid a gate whose when names its default', async (t) => {
  for (const when of [{ dry_run: false }, { speed: 'NORMAL' }, { retries: 0 }, { 'parent.dry_run': false }]) {
    const chosen = readerWith({ when });
    t.equal(chosen.outcome(LINE, frame(''), GRPC), 'charge');
    t.equal(chosen.outcome(LINE, frame('2001 2801 5001 5a02 2001'), GRPC), 'ungated');
    t.equal(chosen.outcome(LINE, '', { 'content-type': 'application/proto' }), 'malformed_body');
  }
});

await t.test('a message past a limit is refused', async (t) => {
  const nested = (depth) => (depth === 1 ? {} : { parent: nested(depth - 1) });
  t.equal(r.outcome(LINE, payment(nested(32)), GRPC), 'charge');
  const many = (count, item) => Array.from({ length: count }, item);
  const bodies = [
    payment(nested(33)),
    payment({ codes: many(50_001, () => 1) }),
    payment({ labels: { ['k'.repeat(1001)]: '' } }),
    frame('6200'.repeat(50_001)),
    frame('3203a00601'.repeat(1001)),
  ];
  t.strictSame(new Set(bodies.map((body) => r.outcome(LINE, body, GRPC))), new Set(['body_too_large']));
});

await t.test('compressed messages are unpacked within one limit', async (t) => {
  const message = encodePayment({ note: 'x'.repeat(600) });
  const [packed, plain] = [frame(gzipSync(message), 1), frame(message)];
  t.strictSame(unpackMessages(packed, 'gzip', 1000), plain);
  t.strictSame(unpackMessages(frame(deflateSync(message), 1), 'deflate', 1000), plain);
  t.strictSame(unpackMessages(plain, 'snappy', 1000), plain);
  t.throws(() => unpackMessages(packed, 'gzip', 500), { code: 'body_too_large' });
  t.throws(() => unpackMessages(Buffer.concat([packed, packed]), 'gzip', 1000), { code: 'body_too_large' });
  t.throws(() => unpackMessages(packed, 'snappy', 1000), /grpc-encoding "snappy"/);
  const twoMembers = frame(Buffer.concat([gzipSync(message), gzipSync(message)]), 1);
  t.throws(() => unpackMessages(twoMembers, 'gzip', 5000), { code: 'request_ambiguous' });
});

await t.test('a closed skill shows the values of an unlisted call, and lets reflection and health pass', async (t) => {
  const closed = readerWith({}, { unlisted: 'ask' });
  t.match(closed.undeclared('POST /bank.v1.Bank/Look', payment({ payee: 'Al', pence: 7 }), GRPC), {
    'body:protobuf': 'Al | #2=7',
  });
  for (const path of ['/grpc.health.v1.Health/Check', '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo']) {
    const outcome = (reader, headers = GRPC) => reader.outcome(`POST ${path}`, frame(''), headers);
    t.equal(outcome(closed), 'ungated');
    t.equal(outcome(closed, { 'content-type': 'application/json' }), 'unlisted');
    t.equal(outcome(readerWith({}, { unlisted: 'ask', safe_methods: [] })), 'unlisted');
    t.equal(outcome(readerOf({ unlisted: 'ask' })), 'unlisted', 'but not at an API that has no gRPC gate');
  }
});
