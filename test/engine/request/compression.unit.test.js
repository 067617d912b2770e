import { execFileSync } from 'node:child_process';
import { brotliCompressSync, crc32, deflateRawSync, deflateSync, gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { unpack } from '#src/engine/request/compression.js';
import { PYTHON } from '../../support/clients.js';
import { fuzz, unless } from '../../support/fuzz.js';

const TEXT = Buffer.from('amount=100&payee=ann');
const PACK = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
const unpacked = (bytes, coding = 'gzip') => unless(Refusal, () => unpack(bytes, coding, 1000));

/** A gzip member with any of the optional fields in its header. */
function member({ content, level, extra, name, comment, hasCrc }) {
  const flags = (hasCrc ? 2 : 0) | (extra ? 4 : 0) | (name ? 8 : 0) | (comment ? 16 : 0);
  const plain = gzipSync(content, { level });
  const header = Buffer.concat([
    Buffer.from([0x1f, 0x8b, 8, flags, 1, 2, 3, 4, 0, 3]),
    ...(extra ? [Buffer.from([extra.length, 0]), extra] : []),
    ...[name, comment].filter(Boolean).map((text) => Buffer.from(`${text}\0`)),
  ]);
  const sum = crc32(header);
  return Buffer.concat([header, Buffer.from(hasCrc ? [sum & 0xff, (sum >> 8) & 0xff] : []), plain.subarray(10)]);
}

await t.test('each coding unpacks up to the limit, and not a byte more', async (t) => {
  for (const [coding, pack] of Object.entries(PACK)) {
    t.strictSame(unpack(pack(TEXT), coding, TEXT.length), TEXT, coding);
    t.throws(() => unpack(pack(TEXT), coding, TEXT.length - 1), { code: 'body_too_large' });
  }
});

await t.test('anything but exactly one stream is rejected', async (t) => {
  for (const [coding, pack] of Object.entries(PACK)) {
    const one = pack(TEXT);
    const bad = [[one, one], [pack(''), one], [one, Buffer.alloc(1)], [one, TEXT], [one.subarray(0, -1)], [TEXT], []];
    for (const pieces of bad) t.equal(unpacked(Buffer.concat(pieces), coding), undefined, coding);
  }
  t.throws(() => unpack(deflateRawSync(TEXT), 'deflate', 1000), /not valid deflate with a zlib header/);
  t.equal(unpacked(deflateSync(TEXT), 'gzip'), undefined);
  t.equal(unpacked(gzipSync(TEXT), 'deflate'), undefined);
});

await t.test("what Python's gzip packs is unpacked", async (t) => {
  const script =
    "import gzip,sys\nwith gzip.GzipFile('a.txt','wb',1,sys.stdout.buffer) as f: f.write(sys.stdin.buffer.read())";
  t.strictSame(unpacked(execFileSync(PYTHON, ['-c', script], { input: TEXT })), TEXT);
});

await t.test("a gzip member, whole or damaged, is unpacked as zlib's own reader does it, or is rejected", async (t) => {
  const text = fc.option(fc.stringMatching(/^[ -~]{1,20}$/));
  const members = fc.record({
    content: fc.uint8Array({ maxLength: 200 }),
    level: fc.integer({ min: 0, max: 9 }),
    extra: fc.option(fc.uint8Array({ maxLength: 20 })),
    name: text,
    comment: text,
    hasCrc: fc.boolean(),
  });
  const damage = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { maxLength: 2 });
  await fuzz(t, fc.tuple(members, damage), 2000, ([fields, edits]) => {
    const bytes = member(fields);
    for (const [place, byte] of edits) bytes[place % bytes.length] = byte;
    const [ours, theirs] = [unpacked(bytes), unless(Error, () => gunzipSync(bytes))];
    if (ours ? !theirs?.equals(ours) : edits.length === 0) throw new Error(`they differ on ${bytes.toString('hex')}`);
    return ours !== undefined;
  });
});
