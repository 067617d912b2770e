/** Broken and swollen bodies. The well-formed ones that each reader must accept are generated in test/engine. */
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { getOperationAST, parse } from 'graphql';
import t from 'tap';
import { Refusal } from '#src/engine/refusal.js';
import { bytesBeforePack } from '#src/engine/request/formats/git-push.js';
import { fuzz, mutated, survivesSwelling, unless } from '../../support/fuzz.js';
import { plain, readerOfGate } from '../../support/reading.js';

const ID = (digit) => digit.repeat(40);
const packet = (line) => (Buffer.byteLength(line) + 4).toString(16).padStart(4, '0') + line;
/** In a sample, a bar stands between packets, and an empty one is a flush. */
const framed = (text) =>
  text
    .split('|')
    .map((line, place, all) => (place === all.length - 1 ? line : line ? packet(line) : '0000'))
    .join('');

/** The commands of a push as gitprotocol-pack(5) describes them, with no checks. */
function commandsIn(bytes) {
  const length = parseInt(bytes.toString('latin1', 0, 4), 16);
  if (length === 0) return [];
  const [old, now, ref] = bytes.toString('utf8', 4, length).split(/[ \0\n]/);
  return [...(old === 'shallow' ? [] : [{ ref, old, new: now }]), ...commandsIn(bytes.subarray(length))];
}

const FORMATS = {
  json: {
    gate: { binds: ['to.id', 'cents', 'tags[]'], numbers: ['cents'], free: ['note'] },
    samples: [
      '{"to":{"id":"a\\u0062c"},"cents":1250,"tags":["x",true],"note":{"a":[null,-1.5e3]}}',
      '{ "cents": 7, "other": { "token": "b" }, "to": { "id": 3 } }',
    ],
    // prettier-ignore
    pieces: [
      ...'{}[],:"\\-.0e'.split(''), '\\u0000', '\\ud800', '\\"', '{"a":', '"cents":1,', '"CENTS":1,', '"to.id":1,',
      '"k№":0,', 'token":"', '"__proto__":{},',
    ],
    compare: (bytes, { calls: [call], body }) => {
      const theirs = JSON.parse(bytes);
      assert.deepEqual(JSON.parse(body.serialised), theirs);
      const bound = plain(call.bound);
      assert.deepEqual(
        [bound['to.id'], bound.cents, bound['tags[]'] ?? []],
        [theirs.to?.id, theirs.cents, theirs.tags === undefined ? [] : [theirs.tags].flat()],
      );
    },
  },

  form: {
    gate: { binds: ['to[id]', 'cents', 'items[].price'], free: ['note[*]'] },
    samples: ['to[id]=a%62c&cents=1250&note[a]=x+y&items[0][price]=1', 'cents=7&to%5Bid%5D=%C3%A9&other=1'],
    // prettier-ignore
    pieces: [
      ...'&=[]%+;.'.split(''), '[]', '[0]', '%5B', '%26', '%3D', '%00', '%ff', '&cents=2', '&Cents=2', '&k№=1',
      '&items[№][x]=1', '&a[№][b][c]=1',
    ],
    compare: (bytes, { calls: [call], body }) => {
      // A leading & keeps the parser from taking a first ? for the start of a query.
      const [theirs, sent] = [bytes, body.serialised].map((text) => new URLSearchParams(`&${text}`));
      assert.deepEqual([...sent], [...theirs]);
      for (const key of ['to[id]', 'cents'])
        assert.deepEqual([plain(call.bound)[key] ?? []].flat(), theirs.getAll(key));
    },
  },

  graphql: {
    gate: { when: { mutation: 'pay' }, binds: ['cents'] },
    skill: { unlisted: 'ask' },
    encode: (query) => JSON.stringify({ query, variables: { n: 5 }, operationName: 'A' }),
    samples: [
      'mutation A($n: Int = 1) { a: pay(cents: $n, to: { id: "x" }) { id } ...F } fragment F on M { wipe }',
      'query A { me # mutation A { pay }\n { name(as: """x""") } } mutation B { pay(cents: 2) }',
    ],
    // prettier-ignore
    pieces: [
      ...'{}()[]:$@#",!'.split(''), '"""', '\\', '...', ' ...F ', '... {', ' mutation ', ' query ', ' pay ',
      ' a№:pay ', ' @d№ ', ' k№:$n ', ' fragment G№ on M{...F}', ' query Q№{a}',
    ],
    compare: (bytes, { calls, body }) => {
      if (calls.length > 0) return;
      const { definitions } = parse(JSON.parse(body?.serialised ?? bytes).query);
      assert.notEqual(getOperationAST(parse(JSON.parse(bytes).query), 'A').operation, 'mutation');
      assert.ok(definitions.every(({ operation }) => operation !== 'mutation'));
    },
  },

  'git-push': {
    gate: { binds: ['ref', 'change', 'old', 'new', 'options[]'] },
    encode: framed,
    samples: [
      `${ID('0')} ${ID('a')} refs/heads/main\0 report-status|${ID('b')} ${ID('0')} refs/tags/v1\n||PACK…`,
      `shallow ${ID('c')}|${ID('a')} ${ID('b')} refs/heads/a/b\0 push-options||ci.skip||PACK`,
    ],
    // prettier-ignore
    pieces: [
      '|', '||', '0000', '0004', 'ffff', 'PACK', '/', '..', '.lock', 'A', '0',
      `|${ID('1')} ${ID('2')} refs/heads/b№|`,
    ],
    compare: (bytes, { calls }, read) => {
      const refsOf = (all) =>
        all.map(({ bound }) => plain(bound)).map(({ ref, old, new: now }) => ({ ref, old, new: now }));
      assert.deepEqual(refsOf(calls), commandsIn(bytes));
      // The proxy holds only as much as it is asked for, and must read the same from that.
      let held = 0;
      while (held < Math.min(bytesBeforePack(bytes.subarray(0, held)), bytes.length)) held++;
      assert.deepEqual(refsOf(read(bytes.subarray(0, held)).calls), refsOf(calls));
    },
  },

  opaque: {
    gate: {},
    samples: ['--b\r\nContent-Disposition: form-data; name="token"\r\n\r\nabc\r\n--b--', '{"secret":"a"}&key=b'],
    pieces: ['token', 'token=', 'token":"', '\r\n', '\\', '"', '&', '+', ';', 'name=', '_method', '%5f'],
    compare: (bytes, { calls: [call] }) => assert.equal(plain(call.undeclared)['body:bytes'], bytes.length),
  },
};

for (const [format, { gate, skill, samples, pieces, encode = String, compare }] of Object.entries(FORMATS)) {
  const reader = readerOfGate({ body: format, ...gate }, skill);
  const read = (bytes) => unless(Refusal, () => reader.read('POST /x', bytes));
  const bytesOf = (text) => Buffer.from(encode(text));

  await t.test(`${format}: a damaged body is refused, or read as another parser reads it`, (t) => {
    const flip = fc.oneof(fc.constant([]), fc.tuple(fc.noBias(fc.nat()), fc.nat(255)));
    const damaged = fc.tuple(mutated(samples, pieces), flip).map(([text, [place, byte]]) => {
      const bytes = bytesOf(text);
      if (byte !== undefined) bytes[place % bytes.length] = byte;
      return bytes;
    });
    return fuzz(t, damaged, 2000, (bytes) => {
      const reading = bytes.length > 0 && read(bytes);
      if (reading) compare(bytes, reading, read);
      return reading;
    });
  });

  await t.test(`${format}: no swollen body hangs or crashes the reader`, (t) =>
    survivesSwelling(t, { samples, pieces, size: 500_000, count: 25 }, (text) => read(bytesOf(text))),
  );
}

await t.test('no swollen body hangs the search for a method override', (t) => {
  const reader = readerOfGate({ matches: 'DELETE /x' });
  return survivesSwelling(t, { ...FORMATS.opaque, size: 500_000, count: 25 }, (text) =>
    reader.outcome('POST /x', text),
  );
});
