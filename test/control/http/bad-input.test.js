import { randomBytes } from 'node:crypto';
import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { cardEvent, SAMPLE } from '../../support/rules.js';
import { skillFiles } from '../../support/skills.js';

const TEXTS = [
  'a\0b',
  '\ud800',
  randomBytes(3000).toString('hex'),
  '0000-01-01T00:00:00Z',
  '9999-12-31T23:59:59-23:59',
  '__proto__',
];
const NUMBERS = [2 ** 31, 2 ** 53 - 1, -1, 1e308];
const IN_ADDRESS = [
  '%00',
  'a%00b',
  '%ff',
  '%ED%A0%80',
  '9'.repeat(18),
  '9'.repeat(30),
  '-1',
  '0000-00-00',
  '1000-01-01',
  '__proto__',
];

/** Copies of a value, each with one string, number or key spoilt. */
function* spoilt(value) {
  if (typeof value === 'string') yield* TEXTS;
  else if (typeof value === 'number') yield* NUMBERS;
  else if (Array.isArray(value)) for (const each of spoilt(value[0])) yield value.with(0, each);
  else if (value && typeof value === 'object') {
    for (const [key, member] of Object.entries(value))
      for (const each of spoilt(member)) yield { ...value, [key]: each };
    for (const text of TEXTS.slice(0, 2)) yield { ...value, [text]: Object.values(value)[0] };
  }
}

await onEachStore(t, async (t, countersign) => {
  const w = await countersign.workspace(t);
  const { key } = await w.admin.post('/v1/keys', { name: 'Reader', authorities: ['read'] });

  await t.test('a bad value in any path or query gets a 4xx, and a zero byte a 400', async (t) => {
    const { paths } = await w.admin.get('/v1/openapi.json');
    const wrong = [];
    let tried = 0;
    for (const [path, operations] of Object.entries(paths)) {
      for (const [method, { parameters = [] }] of Object.entries(operations)) {
        for (const { name, in: place } of parameters.filter((each) => each.in !== 'header')) {
          for (const value of IN_ADDRESS) {
            const query = {
              ...(path.endsWith('/export') && { format: 'csv' }),
              ...(place === 'query' && { [name]: value }),
            };
            const address = `${path.replace(`{${name}}`, value).replace(/\{\w+\}/g, 'x')}?${Object.entries(query)
              .map((pair) => pair.join('='))
              .join('&')}`;
            const { status } = await w.admin.call(method.toUpperCase(), address);
            if (value.includes('%00') ? status !== 400 : status >= 500) wrong.push(`${status} ${method} ${address}`);
            tried++;
          }
        }
      }
    }
    t.strictSame(wrong, []);
    t.ok(tried > 1000, `${tried} requests`);
  });

  await t.test('an export for a workspace that cannot be named in a header gets a 4xx', async (t) => {
    for (const name of ['%00', '%0d%0a', '%E2%82%AC']) {
      const reply = await fetch(`${countersign.control}/v1/records/export?format=csv&workspace=${name}`, {
        headers: { authorization: `Bearer ${key}` },
      });
      t.match(String(reply.status), /^4/, await reply.text());
    }
  });

  await t.test('a bad value anywhere in a body never fails the server', async (t) => {
    const agent = await w.withKey();
    const ask = async (pence) => (await agent.post('/charges', { account: 'a', pence })).approvalIds[0];
    const terms = {
      selector: 'act',
      requires: 'charge',
      agent_id: 'billing',
      per_turn: 1,
      per_day: 2,
      daily_totals: { GBP: 5 },
      sum_per_day: { field: 'pence', max: 5 },
      conditions: [{ field: 'account', op: 'in', value: ['a'] }],
      expires_at: new Date(Date.now() + 86_400_000).toISOString(),
    };
    let count = 0;
    const wrong = [];
    for (const [method, path, bodyFor] of [
      ['POST', '/v1/turns', () => ({ agent_id: 'billing', session_id: 's', ttl_seconds: 5 })],
      ['POST', '/v1/keys', () => ({ name: 'n', authorities: ['read'] })],
      ['POST', '/v1/roles', (id) => ({ id, authorities: ['read'] })],
      ['POST', '/v1/people', (id) => ({ email: `${id}@example.com`, name: 'n', role_ids: ['approver'] })],
      ['POST', '/v1/skills', (id) => ({ files: skillFiles({ name: id, hosts: ['own.example'] }) })],
      ['POST', '/v1/agents', (id) => ({ id, skills: [w.skillIds.payments], hosts: ['own.example'] })],
      ['PUT', '/v1/approval-bands', () => ({ currency: 'GBP', bands: { low: 7000 } })],
      ['PUT', '/v1/approval-routes/low', () => ({ role_ids: ['admin'] })],
      ['POST', '/v1/policy-proposals', () => ({ policy: terms, why: 'w' })],
      ['POST', '/v1/approval-policies', () => terms],
      ['POST', '/v1/rule-bundles', (id) => ({ ...SAMPLE, version: id })],
      ['POST', '/v1/events', () => cardEvent({ vendor: 'v', amount: 5 })],
      [
        'POST',
        '/v1/explain',
        () => ({
          agent_id: 'billing',
          method: 'POST',
          url: `https://${w.upstream.host}/charges`,
          headers: { 'content-type': 'application/json' },
          body: '{}',
        }),
      ],
      ['POST', `/v1/approvals/${await ask(1)}/answer`, () => ({ note: 'n', decision: 'decline' })],
    ]) {
      const variants = [...spoilt(bodyFor('a'))].length;
      for (let index = 0; index <= variants; index++) {
        const good = bodyFor(`n${++count}`);
        const body = [...spoilt(good), good][index];
        const { status, text } = await w.admin.call(method, path, body);
        if (status >= 500 || (body === good && status === 400))
          wrong.push(
            `${status} ${path} ${JSON.stringify(body)
              .replace(/\w{99,}/, 'LONG')
              .slice(0, 300)} ${text.slice(0, 200)}`,
          );
      }
    }
    t.strictSame(wrong, []);
    for (const path of [
      'queue',
      'audit-log',
      'approval-policies',
      'policy-proposals',
      'decisions',
      'people',
      'agents',
      'turns',
    ])
      t.equal((await w.admin.call('GET', `/v1/${path}`)).status, 200, `what was accepted can be read in ${path}`);
  });
});
