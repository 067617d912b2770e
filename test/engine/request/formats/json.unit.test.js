import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { gather } from '#src/engine/request/fields.js';
import { readJson } from '#src/engine/request/formats/json.js';
import { holdsForAll } from '../../../support/seeded.js';

const GATE = { binds: ['pence'], free: ['note'] };
const read = (body) => readJson(Buffer.from(body));
function fieldsOf(body) {
  const parsed = read(body);
  return Object.fromEntries(gather((parsed.whole ?? parsed.operations()[0]).valuesFor(GATE)));
}

/** The refusal's reason or code, or undefined if the body is read. */
function refusalOf(body) {
  try {
    fieldsOf(body);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.details.reason ?? error.code;
  }
}
const refusedAs = (t, reason, bodies) => {
  t.strictSame(
    bodies.filter((body) => refusalOf(body) !== reason),
    [],
    `each is ${reason ?? 'read'}`,
  );
};

await t.test(
  'a field keeps a number as written and a string in one spelling, and a free one is left out',
  async (t) => {
    const body = String.raw`{ "p\u0065nce": 5e2, "a": 500.0, "b": "\u0035\/", "c": [ 1, {"d": -0} ], "note": "x" }`;
    t.strictSame(fieldsOf(body), { pence: '5e2', a: '500.0', b: '"5/"', c: '[1,{"d":-0}]' });
  },
);

await t.test('a key of the body cannot stand in for a header or a nested field', async (t) => {
  t.strictSame(Object.keys(fieldsOf('{"header:x":1,"a.b":2,"to[]":3}')), ['"header:x"', '"a.b"', '"to[]"']);
});

await t.test('anything but one JSON object in UTF-8 is malformed', async (t) => {
  const values = ['01', '+1', '1.', '.5', '-', '1e', '0x1', 'NaN', 'tru', "'a'", '"\t"', '"\\x41"', '"\\u12"', '[1,]'];
  const halves = ['"\\ud800"', '{"a\\udc00":1}'];
  refusedAs(t, 'malformed_body', [
    ...[...values, ...halves].map((value) => `{"a":${value}}`),
    ...' |[]|null|{|{}{}|{} x|{}\0|{a:1}|{"a":1,}|{,}|{/**/}|{}//|\uFEFF{}|{\u00a0}|{\v}|{\u2028}'.split('|'),
    Buffer.from('{"a":"é"}', 'latin1'),
    Buffer.from('{}', 'utf16le'),
  ]);
});

await t.test('a key that is there twice is rejected, at any depth and however it is escaped', async (t) => {
  refusedAs(t, 'duplicate_key', ['{"a":1,"a":1}', '{"a":1,"\\u0061":2}', '{"note":[{"b":1,"b":2}]}']);
  refusedAs(t, undefined, ['{"a":{"a":1},"b":[{"a":1},{"a":2}]}']);
});

await t.test('a key that differs only by case is rejected, except among siblings inside a free value', async (t) => {
  const siblings = ['{"a":1,"A":2}', '{"s":1,"ſ":2}', '{"k":1,"\u212a":2}', '{"x":[{"a":1,"A":2}]}'];
  refusedAs(t, 'case_duplicate_key', [...siblings, '{"Pence":1}', '{"NOTE":1}']);
  refusedAs(t, undefined, ['{"note":{"a":1,"A":2}}']);
});

await t.test('32 levels pass and 33 are refused', async (t) => {
  const nested = (depth) => [
    `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`,
    `{"note":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`,
  ];
  refusedAs(t, undefined, nested(32));
  refusedAs(t, 'body_too_large', [...nested(33), ...nested(100_000)]);
});

await t.test('50,000 values pass and one more is refused, whatever their kind and also in a free field', async (t) => {
  const bodiesOf = (values) => [
    ...['0', '""', 'null', '[]', '{}'].map((item) => `{"note":[${Array.from({ length: values - 2 }, () => item)}]}`),
    `{${Array.from({ length: values - 1 }, (_, index) => `"k${index}":0`)}}`,
  ];
  t.strictSame(new Set(bodiesOf(50_000).map(refusalOf)), new Set([undefined]));
  t.strictSame(new Set(bodiesOf(50_001).map(refusalOf)), new Set(['body_too_large']));
  t.equal(refusalOf(`{"a":[${'0,'.repeat(50_000)}!`), 'body_too_large', 'what follows the limit is never read');
});

await t.test('a body of very many values is serialised whole', async (t) => {
  const body = JSON.stringify({ a: Array.from({ length: 10_000 }, (_, index) => index), b: 1 });
  t.equal(read(body).serialise().toString(), body);
});

/** JSON as `loose`, with blanks and needless escapes, and as `tight`, which is what must be sent. */
const blank = fc.constantFrom('', '', ' ', '\r\n\t');
const escaped = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const string = (text, escape) => ({
  tight: JSON.stringify(text),
  loose: escape ? `"${escaped(text)}"` : JSON.stringify(text),
});
const joined = (open, items, close, gap) => ({
  tight: open + items.map(({ tight }) => tight).join(',') + close,
  loose: open + gap + items.map(({ loose }) => loose).join(`${gap},${gap}`) + close + gap,
});
const literal = fc
  .oneof(
    fc.stringMatching(/^-?(0|[1-9]\d{0,25})(\.\d{1,4})?([eE][+-]?\d{1,3})?$/),
    fc.constantFrom('true', 'false', 'null'),
  )
  .map((text) => ({ tight: text, loose: text }));
const key = fc.constantFrom('b', 'a', '10', '2', '', '__proto__', 'é', '"\\', '😀');
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    literal,
    fc.tuple(fc.string({ unit: 'binary' }), fc.boolean()).map(([text, escape]) => string(text, escape)),
    fc.tuple(fc.array(tie('value'), { maxLength: 4 }), blank).map(([items, gap]) => joined('[', items, ']', gap)),
    tie('object'),
  ),
  object: fc
    .tuple(fc.uniqueArray(fc.tuple(key, fc.boolean(), tie('value')), { selector: ([k]) => k, maxLength: 4 }), blank)
    .map(([entries, gap]) => {
      const members = entries.map(([name, escape, value]) => {
        const { tight, loose } = string(name, escape);
        return { tight: `${tight}:${value.tight}`, loose: `${loose}${gap}:${gap}${value.loose}` };
      });
      return joined('{', members, '}', gap);
    }),
}));

await t.test('what is sent has the same values, key order and number literals as what came', async (t) => {
  const property = fc.property(object, ({ loose, tight }) => {
    const sent = read(loose).serialise().toString();
    assert.equal(sent, tight);
    assert.deepEqual(JSON.parse(sent), JSON.parse(loose));
  });
  await holdsForAll(t, property, 1000);
});

await t.test('the reader never accepts what JSON.parse rejects, or reads it otherwise', async (t) => {
  const piece = fc.constantFrom('', '//', '/**/', ...'{}[],:"\\\'-+.0eEux \n\0\v\f\u00a0\u2028\uFEFF'.split(''));
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), piece), { minLength: 1, maxLength: 2 });
  const property = fc.property(object, edits, ({ loose }, changes) => {
    const characters = Array.from(loose);
    for (const [at, removed, added] of changes) characters.splice(at % (characters.length + 1), removed, added);
    const text = characters.join('');
    if (refusalOf(text) === undefined)
      assert.deepEqual(JSON.parse(read(text).serialise().toString()), JSON.parse(text));
  });
  await holdsForAll(t, property, 5000);
});
