import fc from 'fast-check';
import t from 'tap';
import { readingsOf } from '#src/engine/matching/paths/readings.js';
import { buildRoutes, findRoutes } from '#src/engine/matching/paths/routes.js';
import { matchExactly, parseTemplate } from '#src/engine/matching/paths/template.js';
import { Refusal } from '#src/engine/refusal.js';
import { holdsForAll } from '../../support/seeded.js';

/** Those of `gates` that cover a path, whatever their method. */
function covering(gates, path) {
  const routes = buildRoutes(gates.map((matches) => ({ matches, template: parseTemplate(matches) })));
  return findRoutes(routes, readingsOf(path)).map(({ matches }) => matches);
}
const covers = (gate, path) => covering([`POST ${gate}`], path).length > 0;
const exactly = (gate, path) => matchExactly(parseTemplate(`POST ${gate}`), path);
const byText = (a, b) => a.localeCompare(b);
const words = (text) => text.trim().split(/\s+/);

await t.test('a path that some server would route to a gate is covered, and lacks its exact form', async (t) => {
  for (const [gate, paths] of Object.entries({
    '/v1/charges': String.raw`
      /V1/Charges /v1/%63harges /v1/%2563harges /v1/%u0063harges /v1%2Fcharges /v1/charge%C5%BF /v1/%EF%BD%83harges
      /v1/./charges /v1/x/../charges /v1/x/%2e%2e/charges /v1/x/..;/charges /../v1/charges /v1/x//../charges
      //v1//charges /v1/charges/ /v1/charges/. /v1\charges //host/v1/charges /v1;a=b/charges;c /v1/charges#x
      /v1/charges%3Fx /v1/charges%00x /v1/charges%20 /v1/char%09ges /v1/charges. /v1/charges.json /v1/charges.tar.gz
      /v1/charges.json/ /v1/charges/.json /v1/charges%2Ejson;x`,
    '/Messages.json': '/Messages /messages.xml /Messages.json/',
    '/api/chat.postMessage': '/api/chat.postmessage /api/chat.postMessage.json /api/chat%2EpostMessage',
    '/projects/{id}/merge': '/pr%6Fjects/a%2Fb/merge /projects/a%2fb/m%65rge /projects//merge /projects/a;b/merge',
    '/projects/a%2Fb/merge': '/projects/a%2fb/merge /projects/a/b/merge /projects/%61%2Fb/merge',
    '/charges/{id}': '/charges/ /charges/a/ /charges/%ff',
    '/files/*': '/FILES/a /files/a//b /files/a/../b /files.json /x/../files/a',
  })) {
    for (const path of words(paths)) t.strictSame([covers(gate, path), exactly(gate, path)], [true, undefined], path);
  }
});

await t.test('an innocent neighbour of a gated path is not covered', async (t) => {
  for (const [gate, paths] of Object.entries({
    '/api/chat.postMessage': '/api/chat.delete /api/chat /api/chat.postMessageLater /api/chat.delete.json',
    '/v1/charges': '/ /v1 /v1/charges/ch_1 /v1/charges_search /v1/recharges /v2/charges /x/v1/charges /v1.1/charges',
    '/charges/{id}/refunds': '/charges/ch_1 /charges/refunds /charges/a/refunds/re_1 /charges/a%2Fb/capture',
    '/files/*': '/filesystem/a /file/a /files.d/a',
  })) {
    for (const path of words(paths)) t.notOk(covers(gate, path), `${path} beside ${gate}`);
  }
});

await t.test('a long ordinary path with dots and escapes is neither covered nor rejected', async (t) => {
  for (const path of [
    `/files/${'Quarterly%20report%2C%20v1.2.3%20'.repeat(120)}.tar.gz`,
    `/route/${'13.388860,52.517037;'.repeat(200)}1.json`,
    `/points/${'1.5%2C2.5%3B'.repeat(300)}`,
    `/classes/${'com.example.'.repeat(300)}caf%C3%A9/`,
    `/fetch/${encodeURIComponent(`https://a.example/b.c/d%20e.html?f=${'1.2,'.repeat(200)}#g`)}`,
  ]) {
    t.notOk(covers('/charges', path), path.slice(0, 40));
  }
});

await t.test('a path with too many readings to follow is rejected', async (t) => {
  const path = `/%${'25'.repeat(2000)}63harges`;
  t.throws(() => readingsOf(path), { code: 'request_ambiguous', message: /too many ways/ });
});

await t.test('every gate on a path is found, once', async (t) => {
  const gates = ['ANY /*', 'POST /charges/*', 'POST /charges/{id}', 'DELETE /charges/{id}', 'POST /charges/all'];
  t.strictSame(covering([...gates, 'POST /charges'], '/charges/%61ll').toSorted(byText), gates.toSorted(byText));
});

await t.test(
  "a collection's trailing slash is not taken for its item, where the collection has its own gate",
  async (t) => {
    const gates = ['POST /charges/', 'POST /charges/{id}/', 'DELETE /charges/{id}/'];
    t.strictSame(covering(gates, '/charges/').toSorted(byText), ['DELETE /charges/{id}/', 'POST /charges/']);
  },
);

await t.test('the exact form gives each parameter decoded once', async (t) => {
  const { parameters, segments } = exactly('/repos/{repo}/{file}/*', '/repos/a%2Fb/caf%C3%A9%2541/x%20y/');
  t.strictSame(Object.fromEntries(parameters), { repo: 'a/b', file: 'café%41' });
  t.strictSame(segments, ['repos', 'a/b', 'café%41', 'x y', '']);
});

await t.test('a parameter is one plain segment, with no dot segment, semicolon or control character', async (t) => {
  const refused = String.raw`. .. %2e%2E %252e%252e a%2F..%2Fb ..%5Cb a;b a%3Bb a%00 a%0A a%250a a\b a#b % %C0%AE é a/b`;
  for (const value of words(refused)) t.notOk(exactly('/charges/{id}', `/charges/${value}`), value);
  for (const value of words('ch_1 a.b ... a..b ada@example.com 100%25')) {
    t.ok(exactly('/charges/{id}', `/charges/${value}`), value);
  }
});

const LITERALS = ['v1', 'Charges', 'chat.postMessage', 'Messages.json', '.json', 'a%2Fb', 'a%20b', 'run:now'];
const VALUES = ['ch_1', 'a.b', 'group%2Fproject', 'caf%C3%A9'];

/** A gate's path, and a request's segments that have its exact form. */
const gatedPath = fc
  .tuple(
    fc.array(fc.constantFrom(...LITERALS, ...VALUES), { minLength: 1, maxLength: 3 }),
    fc.constantFrom('', '/', '/*'),
  )
  .map(([segments, end]) => ({
    gate: `/${segments.map((each, index) => (VALUES.includes(each) ? `{p${index}}` : each)).join('/')}${end}`,
    segments,
    end: end.replace('*', 'more'),
  }));

await t.test('a path in the exact form of a gate is always covered by it', async (t) => {
  const property = fc.property(gatedPath, ({ gate, segments, end }) => {
    const path = `/${segments.join('/')}${end}`;
    return exactly(gate, path) !== undefined && covers(gate, path);
  });
  await holdsForAll(t, property, 2000);
});

await t.test('no spelling of a gated path goes uncovered', async (t) => {
  const escapeFirst = (text) => text.replace(/^\w/, (letter) => `%${letter.charCodeAt(0).toString(16)}`);
  const spelling = fc.record({
    before: fc.constantFrom('/', '/', '//', '/./', '/x/../', '/x/%2e%2e/', '/x/..;/', '\\'),
    letters: fc.constantFrom(String, (text) => text.toUpperCase(), escapeFirst),
    after: fc.constantFrom('', '', ';v=1', '%20'),
  });
  const spellings = fc.array(spelling, { minLength: 3, maxLength: 3 });
  const ending = fc.constantFrom('', '/', '//', '/.', '.xml', '.en.xml', '#x', '%00');
  let rejected = 0;
  const property = fc.property(gatedPath, spellings, ending, ({ gate, segments, end }, ways, last) => {
    const spelt = segments.map((each, index) => ways[index].before + ways[index].letters(each) + ways[index].after);
    try {
      return covers(gate, `/${spelt.join('').slice(1)}${end}${last}`);
    } catch (error) {
      rejected++;
      return error instanceof Refusal;
    }
  });
  await holdsForAll(t, property, 2000);
  t.ok(rejected < 400, 'most spellings were followed to the gate, and not merely rejected');
});

await t.test('{name*} is the rest of the path, as one value however its slashes are spelt', async (t) => {
  const gate = '/repos/{repo}/refs/{ref*}';
  for (const rest of ['heads/agent/fix', 'heads%2Fagent%2Ffix', 'heads/%61gent%2ffix']) {
    t.ok(covers(gate, `/repos/a/refs/${rest}`));
    t.strictSame(exactly(gate, `/repos/a/refs/${rest}`), {
      parameters: new Map(Object.entries({ repo: 'a', ref: 'heads/agent/fix' })),
      segments: ['repos', 'a', 'refs', 'heads/agent/fix'],
    });
  }
  t.equal(exactly(gate, '/repos/a/refs/main').parameters.get('ref'), 'main');
  for (const rest of [
    '',
    'heads/main/',
    'heads//main',
    'heads%2F/main',
    'heads/agent/../main',
    'a/%2e%2e/b',
    'a;b/c',
  ]) {
    const path = `/repos/a/refs/${rest}`;
    t.strictSame([covers(gate, path), exactly(gate, path)], [true, undefined], path);
  }
  t.notOk(covers(gate, '/repos/a/refs'));
  t.throws(() => parseTemplate('POST /refs/{ref*}/lock'), /a star may only be a trailing/);
  t.throws(() => parseTemplate('POST /{ref}/{Ref*}'), /same name/);
});
