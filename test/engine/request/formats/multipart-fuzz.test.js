import { execFileSync } from 'node:child_process';
import Busboy from '@fastify/busboy';
import fc from 'fast-check';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { readMultipart, readOutline } from '#src/engine/request/formats/multipart/form-data.js';
import { Outliner } from '#src/engine/request/formats/multipart/outline.js';
import { partsOf } from '#src/engine/request/formats/multipart/splitter.js';
import { needsPython, PYTHON } from '../../../support/clients.js';
import { fuzz, mutated, survivesSwelling, unless } from '../../../support/fuzz.js';
import { FORM_DATA, formData } from '../../../support/multipart.js';

const TYPE = FORM_DATA['Content-Type'];
const samples = [
  [
    ['to', 'ann@example.com'],
    ['scan', 'one\r\ntwo\n--edg', 'a \\"b\\".pdf'],
    ['text', 'é\r\n\r\n-- \r\nAnn'],
  ],
  [
    'Content-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=a\r\nContent-Transfer-Encoding: 8bit\r\n\r\n',
  ],
  [
    ['scan', 'one', 'docs/Invoice; March.pdf'],
    "Content-Disposition: form-data; name=a; filename=a+b.txt; filename*=utf-8''a+b.txt\r\n\r\n",
    `Content-Disposition: form-data; name=b; filename="=?utf-8?B?w6kudHh0?="; filename*=utf-8''%C3%A9.txt\r\n\r\n`,
  ],
].map((parts) => formData(parts).toString());
// prettier-ignore
const pieces = [
  '\r\n', '\r\n\r\n', '--', '--edge', '\r\n--edge\r\n', '"', "'", '\\', '\\"', ';', ',', '=', '*', '%22', '/', '(', '; filename="f"', '; name="cc"',
  'Content-Type: text/plain\r\n', 'Content-Disposition: form-data; name="cc"\r\n', '; charset=latin1', '=?utf-8?q?a?=', 'é',
];
const word = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 6 });
const content = fc
  .array(fc.oneof(word, fc.constantFrom('\r', '\n', '\r\n', '--', '\r\n--edg', '\0')))
  .map((all) => all.join(''));
const generated = fc.array(fc.oneof(fc.tuple(word, content), fc.tuple(word, content, word)), {
  minLength: 1,
  maxLength: 4,
});
const bodies = fc.oneof(
  mutated(samples, pieces).map((text) => Buffer.from(text)),
  generated.map((parts) => formData(parts)),
);

const fieldsOf = (body) => body.operations()[0].valuesFor({ binds: [], free: [], numbers: [] });
const ours = (bytes) =>
  unless(Refusal, () => readMultipart(bytes, TYPE)) &&
  partsOf(bytes, 'edge').map(({ name, filename = null, content }) => [name, filename, content.toString('hex')]);

function byBusboy(bytes) {
  const parts = [];
  const busboy = new Busboy({ headers: { 'content-type': TYPE }, preservePath: true });
  busboy.on('field', (name, text) => parts.push([name, null, Buffer.from(text).toString('hex')]));
  busboy.on('file', (name, stream, filename) => {
    const part = [name, filename, ''];
    parts.push(part);
    stream.on('data', (chunk) => (part[2] += chunk.toString('hex')));
  });
  return new Promise((resolve, reject) =>
    busboy
      .on('finish', () => resolve(parts))
      .on('error', reject)
      .end(bytes),
  );
}

const BY_PYTHON = `
import email, email.policy, json, sys
def text(value): return value and value.encode('utf-8', 'surrogateescape').decode()
def parts(body):
    form = email.message_from_bytes(b'Content-Type: ${TYPE}\\r\\n\\r\\n' + bytes.fromhex(body), policy=email.policy.HTTP)
    return [[text(part.get_param('name', header='content-disposition')), text(part.get_filename()), part.get_payload(decode=True).hex()]
            for part in form.get_payload()]
json.dump([parts(body) for body in json.load(sys.stdin)], sys.stdout)`;

await t.test(
  "whatever is accepted has the same parts for busboy and for Python's parser",
  needsPython('email'),
  async (t) => {
    const accepted = [];
    await fuzz(t, bodies, 2000, (bytes) => ours(bytes) && accepted.push(bytes));
    const input = JSON.stringify(accepted.map((bytes) => bytes.toString('hex')));
    const theirs = {
      busboy: await Promise.all(accepted.map(byBusboy)),
      python: JSON.parse(execFileSync(PYTHON, ['-c', BY_PYTHON], { input, maxBuffer: Infinity })),
    };
    for (const [parser, all] of Object.entries(theirs)) {
      const differing = accepted.flatMap((bytes, index) =>
        JSON.stringify(all[index]) === JSON.stringify(ours(bytes))
          ? []
          : [{ body: bytes.toString(), parts: all[index] }],
      );
      t.strictSame(differing.slice(0, 3), [], parser);
    }
  },
);

await t.test('the outline of a body, in chunks of any size, reads exactly as the body does', async (t) => {
  await fuzz(t, fc.tuple(bodies, fc.integer({ min: 1, max: 40 })), 2000, ([bytes, size]) => {
    const whole = unless(Refusal, () => fieldsOf(readMultipart(bytes, TYPE)));
    const outlined = unless(Refusal, () => {
      const outliner = new Outliner(TYPE, 2 ** 20, () => undefined);
      for (let at = 0; at < bytes.length; at += size) outliner.write(bytes.subarray(at, at + size));
      return fieldsOf(readOutline(outliner.end(), TYPE));
    });
    if (JSON.stringify(whole) !== JSON.stringify(outlined))
      throw new Error(`they differ: ${JSON.stringify([whole, outlined])}`);
    return whole !== undefined;
  });
});

await t.test('reading ends on a swollen body', async (t) => {
  await survivesSwelling(t, { samples, pieces, size: 2 ** 20, count: 40 }, (text) =>
    unless(Refusal, () => readMultipart(Buffer.from(text), TYPE)),
  );
});
