import assert from 'node:assert/strict';
import fc from 'fast-check';
import { buildSchema, graphqlSync } from 'graphql';
import t from 'tap';
import { plain, readerOf } from '../../../support/reading.js';
import { holdsForAll } from '../../../support/seeded.js';

const AT = 'POST /graphql';
const gateOn = (mutation, binds) => ({ requires: mutation, matches: AT, body: 'graphql', when: { mutation }, binds });
const gates = { merge: gateOn('merge', ['input.id', 'input.method', 'input.labels[]']), wipe: gateOn('wipe', ['id']) };
const r = readerOf({ gates });
const queries = (...texts) => texts.map((query) => ({ query }));

await t.test('queries and other mutations pass, and each gated mutation meets its own gate', async (t) => {
  r.each(t, 'ungated', AT, queries('{ merge }', 'query { mutation }', 'mutation { merge: star(id: 1) __typename }'));
  r.each(t, 'merge+wipe', AT, [
    ...queries(
      'mutation { merge(input: {}) wipe }',
      'mutation { star: merge ...F } fragment F on Mutation { ... { wipe @skip(if: true) } }',
    ),
    queries('{ a }', 'mutation { merge }', 'mutation { wipe }'),
  ]);
});

await t.test('arguments are resolved, so that every way of writing one call is the same call', async (t) => {
  const requests = [
    { query: 'mutation { merge(input: { id: "a", method: SQUASH }) { ok } }' },
    { query: 'mutation($i: I!) { m: merge(input: $i) }', variables: { i: { method: 'SQUASH', id: 'a' } } },
    {
      query: 'mutation($d: ID = "a", $m: M = REBASE, $l: L) { merge(input: { id: $d, method: $m, labels: $l }) }',
      variables: { m: 'SQUASH' },
    },
    {
      query: 'mutation { merge(input: { id: """a""", method: SQUASH }) }',
      variables: null,
      extensions: { clientLibrary: {} },
    },
  ];
  t.strictSame(r.bound(AT, requests[0]), { 'input.id': 'a', 'input.method': 'SQUASH' });
  t.equal(new Set(requests.map((request) => r.key(AT, request))).size, 1);
  t.strictSame(r.undeclared(AT, { query: 'mutation @as(user: "root") { wipe(id: 1, all: true) }' }), {
    all: true,
    '@as': { user: 'root' },
  });
});

await t.test('a mutation that operationName does not pick is not sent', async (t) => {
  const query = 'mutation W { wipe ...G } query Q { ...F } fragment F on Query { a } fragment G on Mutation { star }';
  const { calls, body } = r.read(AT, { query, operationName: 'Q' });
  t.strictSame([calls, JSON.parse(body.serialised).query], [[], 'query Q { ...F }\nfragment F on Query { a }']);
  t.equal(r.outcome(AT, { query, operationName: 'W' }), 'wipe');
  r.each(t, 'malformed_body', AT, [{ query }, { query, operationName: 'X' }]);
});

await t.test('what cannot be read takes a person, even where the skill is open or allows the path', async (t) => {
  const persisted = { extensions: { persistedQuery: { version: 1, sha256Hash: 'abc' } } };
  const bodies = [
    persisted,
    { ...persisted, query: '{ a }' },
    { id: '1' },
    { query: '{ a }', documentId: '1' },
    { Query: 'mutation { wipe }' },
  ];
  for (const reader of [r, readerOf({ gates, unlisted: 'ask', allow: [AT] })]) reader.each(t, 'unlisted', AT, bodies);
  readerOf({ gates, unlisted: 'refuse' }).each(t, 'operation_not_allowed', AT, [persisted]);
  const byGet = ['query={a}', 'query=mutation{wipe}', 'id=1', 'query={a}&query=mutation{wipe}', 'query={a}&id=1'];
  t.strictSame(
    byGet.map((query) => r.outcome(`GET /graphql?${query}`)),
    ['ungated', ...Array(4).fill('unlisted')],
  );
  t.equal(r.outcome('POST /graphql?query=mutation{wipe}', { query: '{ a }' }), 'query_string');
});

await t.test('a closed skill asks about other mutations, and still passes queries', async (t) => {
  const closed = readerOf({ gates, unlisted: 'ask', allow: [{ matches: AT, when: { mutation: 'star' } }] });
  closed.each(t, 'ungated', AT, queries('{ a }', 'mutation { star }'));
  t.strictSame(closed.undeclared(AT, { query: 'mutation { star: drop(id: 1) }' }), { mutation: 'drop', id: 1 });
});

await t.test('a document that two servers could run differently is rejected', async (t) => {
  r.each(
    t,
    'duplicate_key',
    AT,
    queries(
      'mutation { wipe(id: 1, id: 2) }',
      'mutation { merge(input: { id: 1, id: 2 }) }',
      'mutation { a: star a: wipe }',
      'mutation($a: ID = 1, $a: ID = 2) { wipe(id: $a) }',
      'mutation { ...F } fragment F on M { star } fragment F on M { wipe }',
      'mutation { ...F } fragment F on M { ...F }',
      'mutation { wipe(mutation: "star") }',
      '{ a } mutation { wipe }',
    ),
  );
  r.each(t, 'case_duplicate_key', AT, [
    { query: '{ a }', Query: 'mutation { wipe }' },
    { query: 'mutation($id: ID = 1) { wipe(id: $id) }', variables: { ID: 2 } },
  ]);
  r.each(t, 'malformed_body', AT, [
    ...queries(
      'mutation { Wipe }',
      'mutation { wipe(id: $x) }',
      'mutation { ...F }',
      'mutation {',
      'type A { a: ID }',
      ['{ a }'],
    ),
    ...queries('mutation { star #\u2028 wipe\n }', 'mutation { star #\r wipe\n }'),
    { query: 'mutation($id: ID = 1) { wipe(id: $id) }', variables: '{"id":2}' },
    'mutation { wipe }',
  ]);
});

await t.test('a document that would take long to read is refused', async (t) => {
  r.each(t, 'body_too_large', AT, [
    ...queries('{a'.repeat(100_000), `{${'a '.repeat(60_000)}}`, '#\n'.repeat(600_000)),
    { query: `mutation($v: V) { wipe(id: [${'$v '.repeat(1000)}]) }`, variables: { v: Array(1000).fill(0) } },
    { query: `mutation($v: V) { wipe(id: [${'$v '.repeat(1000)}]) }`, variables: { v: 'x'.repeat(100_000) } },
  ]);
});

await t.test("a real server's resolvers get the arguments that were tested", async (t) => {
  const schema = buildSchema(`
    enum Method { SQUASH REBASE }
    input Input { id: String, method: Method, labels: [String] }
    type Query { a: Int }
    type Mutation { merge(input: Input): Int, wipe(id: String): Int, star(id: String): Int }`);
  const text = fc.string({ unit: 'grapheme', maxLength: 4 });
  const word = fc.oneof(
    text.map((each) => JSON.stringify(each)),
    fc.constantFrom('$a', '$b', 'null', '"""\n  x\n"""'),
  );
  const input = fc.oneof(
    fc.constant('$input'),
    fc
      .tuple(word, fc.constantFrom('SQUASH', '$method'), word)
      .map(([id, method, label]) => `{ id: ${id}, method: ${method}, labels: [${label}, "x"] }`),
  );
  const field = fc.oneof(
    input.map((each) => `merge(input: ${each})`),
    word.map((id) => `wipe(id: ${id})`),
    word.map((id) => `star(id: ${id})`),
  );
  const variables = fc.record(
    { a: fc.option(text), b: text, method: fc.constant('SQUASH'), input: fc.record({ id: text }) },
    { requiredKeys: [] },
  );

  const property = fc.property(
    fc.array(fc.tuple(field, fc.nat(2)), { minLength: 1, maxLength: 4 }),
    variables,
    (fields, given) => {
      let fragments = '';
      const selections = fields.map(([each, wrap], index) => {
        if (wrap === 2) fragments += ` fragment F${index} on Mutation { f${index}: ${each} }`;
        return [`f${index}: ${each}`, `... on Mutation { f${index}: ${each} }`, `...F${index}`][wrap];
      });
      const used = ['$a: String', '$b: String = "b"', '$method: Method = REBASE', '$input: Input = { id: "d" }'].filter(
        (each) => fields.join().includes(each.split(':')[0]),
      );
      const query = `mutation Other { wipe } mutation M${used.length > 0 ? `(${used.join()})` : ''} { ${selections.join(' ')} }${fragments}`;
      if (r.outcome(AT, { query, variables: given, operationName: 'M' }) === 'malformed_body')
        return assert.match(query, /[\0\x85\u2028\u2029]/);
      const { calls, body } = r.read(AT, { query, variables: given, operationName: 'M' });

      const ran = [];
      const rootValue = {
        merge: ({ input: got }) =>
          ran.push(['merge', { 'input.id': got.id, 'input.method': got.method, 'input.labels[]': got.labels }]),
        wipe: ({ id }) => ran.push(['wipe', { id }]),
      };
      const sent = JSON.parse(body.serialised);
      assert.equal(
        graphqlSync({ schema, rootValue, source: sent.query, variableValues: sent.variables }).errors,
        undefined,
      );
      const tested = calls.map(({ gate, bound }) => [gate.requires, { ...plain(bound), 'batch:copy': undefined }]);
      assert.deepEqual(JSON.parse(JSON.stringify(tested)), JSON.parse(JSON.stringify(ran)));
    },
  );
  await holdsForAll(t, property, 300);
});
