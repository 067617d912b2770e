import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { bodyRedactorFor } from '#src/proxy/credentials/grpc-redactor.js';
import { ResponseRedactor } from '#src/proxy/credentials/response-redactor.js';
import { frame } from '../../support/grpc-skill.js';
import { holdsForAll } from '../../support/seeded.js';

const SECRET = 'the-secret';
const STARS = '*'.repeat(SECRET.length);
const plain = (text) => frame(Buffer.from(text));
const packed = (text) => frame(gzipSync(text), 1);
const redactorFor = (coding = 'gzip') =>
  bodyRedactorFor(new ResponseRedactor([Buffer.from(SECRET)]), [
    ['content-type', 'application/grpc'],
    ['grpc-encoding', coding],
  ]);

await t.test('each message is released masked as soon as it is whole, however it is split', async (t) => {
  const text = fc.array(fc.constantFrom(SECRET, 'the-', 'word', ' ')).map((parts) => parts.join(''));
  const messages = fc.array(fc.tuple(text, fc.boolean()));
  const property = fc.property(messages, fc.integer({ min: 1, max: 30 }), (all, size) => {
    const redactor = redactorFor();
    const isEachReleased = all.every(([each, isPacked]) => {
      const bytes = (isPacked ? packed : plain)(each);
      const out = [];
      for (let at = 0; at < bytes.length; at += size) out.push(redactor.next(bytes.subarray(at, at + size)));
      return Buffer.concat(out).equals(each.includes(SECRET) ? plain(each.replaceAll(SECRET, STARS)) : bytes);
    });
    return isEachReleased && redactor.last().length === 0;
  });
  await holdsForAll(t, property);
});

await t.test('how much of half a message is released does not depend on the secret', async (t) => {
  const released = (text) => redactorFor().next(plain(`a ${text}....`).subarray(0, -4)).length;
  t.equal(released('the-sec'), released('xyz-abc'));
});

await t.test('a compressed message that cannot be searched is never released', async (t) => {
  t.throws(() => redactorFor('snappy').next(packed(SECRET)), /cannot be searched/);
  t.throws(() => redactorFor().next(packed(' '.repeat(5 * 2 ** 20))));
  const cut = redactorFor();
  t.equal(Buffer.concat([cut.next(packed(SECRET).subarray(0, -1)), cut.last()]).length, 5);
});
