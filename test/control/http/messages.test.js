/** The console shows the API's messages as they are, so these go through every route. */
import t from 'tap';
import { AUTHORITIES } from '#src/control/auth/authorities.js';
import { ROUTES } from '#src/control/routes.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const routes = ROUTES.filter(({ needs }) => needs).map(({ at }) => at.split(' '));

const ZOD = /Invalid |Too (big|small)|Unrecognized|expected|undefined|NaN|\[object/;
const WRONG = [null, '', 'x'.repeat(70_000), '?', -1, 0.5, 1e300, true, [], [null], ['?'], [{}], {}, { '?': -1 }];

await t.test("no route answers a wrong value in the validator's own words", async (t) => {
  const w = await countersign.workspace(t);
  const { paths } = await w.admin.get('/v1/openapi.json');
  const messages = new Set();
  for (const [method, path] of routes) {
    const { requestBody, parameters } = paths[path][method.toLowerCase()];
    const fields = Object.keys(requestBody?.content['application/json'].schema.properties ?? {});
    const queried = parameters.filter((each) => each.in === 'query' && each.name !== 'workspace');
    const calls = [
      ...(requestBody ? WRONG : []).map((value) => [path, Object.fromEntries(fields.map((name) => [name, value]))]),
      ...queried.flatMap(({ name }) => ['', 'x', '-1', '1e99'].map((value) => [`${path}?${name}=${value}`])),
    ];
    for (const call of calls) {
      const { status, json } = await w.admin.call(method, ...call);
      if (status === 400) for (const { message } of json.error.fields ?? [json]) messages.add(message.slice(0, 200));
    }
  }
  t.strictSame(
    [...messages].filter((message) => ZOD.test(message)),
    [],
  );
  t.ok(messages.size > 40, `${messages.size} messages`);
});

await t.test("a mistake in a skill's YAML is put in plain words, under its file", async (t) => {
  const w = await countersign.workspace(t);
  for (const [line, message] of [
    ['description: a: b', /^line 3: .*needs quotes/],
    ['description: "a', /a closing quote/],
    ['hosts:\n\t- a', /indent with spaces/],
    ['description: @a', /^line 3: .*needs quotes/],
  ]) {
    const { json } = await w.admin.call('POST', '/v1/skills', {
      files: { 'SKILL.md': `---\nname: a\n${line}\n---\n` },
    });
    t.match(json.error.fields, [{ field: 'files["SKILL.md"]', message }], line);
  }
});

await t.test('one authority reads only what its pages need, and a 403 names no authority in its message', async (t) => {
  const w = await countersign.workspace(t);
  for (const [authority, readable] of [
    ['people:manage', ['people', 'people/{id}', 'people/{id}/keys', 'keys', 'keys/{id}', 'roles', 'roles/{id}']],
    ['skills:write', ['agents', 'agents/{id}', 'skills', 'skills/{id}']],
  ]) {
    const { id } = await w.admin.post('/v1/roles', { id: authority.replace(':', '-'), authorities: [authority] });
    const person = await w.person(id);
    const [read, unclear] = [[], []];
    for (const [method, path] of routes) {
      const { status, json } = await person.call(method, path, method === 'GET' ? undefined : {});
      if (status !== 403 && method === 'GET') read.push(path.replace('/v1/', ''));
      if (status !== 403) continue;
      const isNamed = json.error.missing_authorities.every((each) => AUTHORITIES.includes(each));
      if (!isNamed || !/^This needs the permissions? “[A-Z][^:]+$/.test(json.message)) unclear.push(json.message);
    }
    // Every page has the banner that shows suspensions, and everyone has an account page.
    t.strictSame(new Set(read), new Set([readable, 'suspensions', 'slack-link'].flat()), authority);
    t.strictSame(unclear, []);
  }
});
