import t from 'tap';
import { planFor } from '#src/config/learning/plan.js';
import { parseSkill } from '#src/config/skills/skill.js';
import { gatesOf } from '#src/engine/gate.js';
import { FORM_TYPE, HOST, JSON_TYPE, reach, write } from '../../support/learning.js';
import { FORM_DATA, formData } from '../../support/multipart.js';
import { readerOfGate } from '../../support/reading.js';
import { CHARGE, skillFiles } from '../../support/skills.js';
import { parse } from 'yaml';

const NOTHING = { agent: { hosts: [], skills: [] }, skills: [], workspaceSkills: [], folders: [] };
const CHAT = { model: 'm', messages: [{ role: 'user', content: 'Hi' }] };
const plan = (answers, existing, given) => planFor(answers, { ...NOTHING, ...existing }, given);
const skillOf = ({ drafts: [{ id, files, ready }] }) => parseSkill(id, { ...ready, ...files });

/** The one gate that these requests lead to, and the fields that it leaves undeclared in them. */
function drafted(requests, given) {
  const { files } = plan([reach(), ...requests.map((each) => write(...each))], {}, given).drafts[0];
  const [[, page], other] = Object.entries(files).filter(([path]) => path !== 'SKILL.md');
  if (other) throw new Error(`a second gate: ${other[1]}`);
  const gate = parse(page.split('---')[1]).approval;
  const reader = readerOfGate(gate);
  const undeclared = requests.flatMap(([line, body, headers = JSON_TYPE]) =>
    Object.keys(reader.undeclared(line, body, headers)),
  );
  return { gate, page, undeclared, reader };
}

await t.test('a JSON charge gets its fields, its amount, and its remarks free', async (t) => {
  const body = { customer: 'cus_42', amount_pence: 4200, description: 'Tea', metadata: { order: 'A1' } };
  const { gate, undeclared } = drafted([['POST /v1/charges', body]]);
  t.strictSame(gate, {
    requires: 'charge',
    matches: 'POST /v1/charges',
    risk: 'high',
    binds: ['customer', 'amount_pence'],
    free: ['description', 'metadata'],
    numbers: ['amount_pence'],
    amount: { field: 'amount_pence', currency: 'GBP', minor_units: 2 },
    bands: { low: 5000, medium: 20_000 },
  });
  t.strictSame(undeclared, []);
});

await t.test('a form gets its keys, and an id in the path becomes a parameter', async (t) => {
  const form = 'amount=500&currency=eur&items[0][price]=p&tag=a&tag=b&metadata[order_123456]=x&charge_id=other';
  const requests = ['ch_3Nq8x2Lk', 'ch_9Zz1y7Pp'].map((id) => [
    `POST /charges/${id}/refunds?notify=1`,
    form,
    FORM_TYPE,
  ]);
  const { gate, undeclared } = drafted(requests);
  t.hasStrict(gate, { requires: 'refund', matches: 'POST /charges/{charge_id2}/refunds', body: ['form'] });
  t.strictSame(gate.free, ['metadata']);
  t.strictSame(undeclared, []);
});

await t.test('an amount is read in the units and the currency that the requests show', async (t) => {
  const amountOf = (body, headers = JSON_TYPE, given) => {
    const { gate, page, reader } = drafted([['POST /payments', body, headers]], given);
    const minor = reader.call('POST /payments', body, headers).amount;
    return [minor, gate.amount?.currency, /a guess/.test(page), gate.bands !== undefined];
  };
  t.strictSame(amountOf('{"amount":12.50,"currency":"EUR"}'), [1250n, 'EUR', false, true]);
  t.strictSame(amountOf({ amount: { value: '12.50', currency_code: 'USD' } }), [1250n, 'USD', false, true]);
  t.strictSame(amountOf({ amount: 900, currency: 'JPY' }), [900n, 'JPY', false, true]);
  t.strictSame(amountOf('amount=500&currency=gbp', FORM_TYPE), [500n, 'GBP', true, false], 'a guess has no bands');
  t.strictSame(amountOf({ amount_cents: 500 }), [500n, 'USD', true, false]);
  t.strictSame(amountOf({ amount: 5 }), [undefined, undefined, false, false]);
  t.strictSame(amountOf({ amount: 5 }, JSON_TYPE, { currency: 'GBP', units: 'whole' }), [500n, 'GBP', false, true]);
});

await t.test('a field that only some requests have, and that redirects one, must be tested', async (t) => {
  const mail = { to: ['a@example.com'], subject: 'Hi' };
  const { gate, undeclared } = drafted([
    ['POST /emails', mail],
    ['POST /emails', { ...mail, to: 'b@example.com', bcc: ['c@example.com'] }],
  ]);
  t.strictSame([gate.binds.toSorted(), gate.must_test], [['bcc[]', 'subject', 'to[]'], ['bcc[]']]);
  t.strictSame(undeclared, []);
});

await t.test('other shapes of request leave nothing undeclared', async (t) => {
  for (const request of [
    ['DELETE /users/42'],
    ['POST /batch', [{ to: 'a', lines: [{ sku: 'x', tags: [] }] }, { to: 'b' }]],
    ['PUT /users/42', { id: 7, user_id: 8, settings: {}, a: { b: { c: { d: { e: 1 } } } }, gone: null, max_tokens: 5 }],
    ['PATCH /limits', { by_user: { 'ann@example.com': 1 } }, { ...JSON_TYPE, 'x-tenant': 't', 'x-timestamp': '1' }],
    ['POST /notes', { url: 'https://a.example/?a=1&hunter=2' }, FORM_TYPE],
  ]) {
    const { undeclared, page } = drafted([request]);
    t.strictSame(undeclared, [], request[0]);
    t.notMatch(page, /ann@|hunter/);
  }
});

await t.test('no secret is free, and no value or hostile key reaches a file', async (t) => {
  const hostile = [
    'a\n---\nunlisted: allow',
    '../../x',
    '\u001b[2J',
    'x\u202e',
    'header:host',
    '*',
    'cus_9s6XKzkNRiz8i3',
  ];
  const body = { user: 'VALUE', password: 'VALUE', ...Object.fromEntries(hostile.map((key) => [key, 'VALUE'])) };
  const headers = { ...JSON_TYPE, 'x-acme-key': 'VALUE' };
  const { gate, page } = drafted([['POST /a%22---/sk_live_abcdefgh12345678/go?api_key=VALUE', body, headers]]);
  t.equal(gate.free, undefined);
  t.strictSame(gate.binds, ['id', 'id2', 'user', 'query:api_key', 'password']);
  t.notMatch(page, /VALUE|sk_live|cus_|unlisted|\.\.\/|[^\n -~]/);
  t.match(page, 'Some of its keys are left out');
});

await t.test('a body that is not JSON or a form is opaque, and its text names no field', async (t) => {
  for (const headers of [FORM_TYPE, { 'content-type': 'text/csv' }]) {
    const { gate, page } = drafted([['POST /upload', 'my private words', headers]]);
    t.hasStrict(gate, { body: ['opaque'], binds: [] });
    t.notMatch(page, 'private');
  }
});

await t.test('what was declined is not drafted, and a host that was only read stays closed to writes', async (t) => {
  const refused = { ...write('POST /v1/chat/completions', CHAT), isApproved: false };
  const elsewhere = { ...write('POST /charges', { a: 1 }), host: 'no.example' };
  const made = plan([reach(), refused, reach('no.example', false), elsewhere]);
  t.strictSame([made.skills, made.hosts, made.drafts.length], [['api-example-com'], [], 1]);
  const { hosts, unlisted, allow, operations } = skillOf(made);
  t.strictSame([hosts, unlisted, allow, operations], [[HOST], 'ask', [], []]);
  t.match(made.notes, [/no\.example/, /chat\/completions at api\.example\.com was declined/]);
});

await t.test('a call to a model on an unknown host passes once it is drafted', async (t) => {
  const made = plan([
    reach(),
    write('POST /v1/chat/completions', CHAT),
    write('POST /a.git/git-upload-pack', '0000', {}),
  ]);
  t.strictSame(skillOf(made).allow, ['POST /v1/chat/completions', 'POST /a.git/git-upload-pack']);
  t.equal(made.drafts[0].files['SKILL.md'].match(/^# Check: POST/gm).length, 2);
});

await t.test('model APIs and registries are plain hosts, but publishing asks', async (t) => {
  const hosts = ['api.anthropic.com', 'mine.openai.azure.com', 'pypi.org', 'registry.npmjs.org'];
  const made = plan(hosts.map((host) => reach(host)));
  t.strictSame([made.hosts, made.skills], [hosts, ['registry-npmjs-org']]);
  t.hasStrict(skillOf(made), { unlisted: 'ask', allow: ['POST /-/npm/v1/security/advisories/bulk'] });
  t.strictSame(plan([reach('api.openai.com.evil.example'), reach('api.openai.com:8443')]).hosts, []);
});

await t.test("a ready skill's host gets that skill, with a gate for a write that it lacks", async (t) => {
  const at = (answer) => ({ ...answer, host: 'api.stripe.com' });
  const form = (path) => at(write(`POST ${path}`, 'name=a&metadata[a]=b', FORM_TYPE));
  const made = plan([at(reach()), form('/v1/products'), form('/v1/refunds')]);
  t.strictSame([made.skills, Object.keys(made.drafts[0].files)], [['stripe'], ['create-product.md']]);
  t.ok(gatesOf(skillOf(made)).some(({ requires }) => requires === 'payout'));

  const partly = plan([at(reach()), reach('files.stripe.com', false)]);
  t.strictSame([partly.skills, partly.hosts], [[], ['api.stripe.com']], 'a declined host of it is not given');
  t.equal(skillOf(partly).id, 'stripe');
});

await t.test("the operator's own skill is used, and no name or file of theirs is taken", async (t) => {
  const skill = parseSkill('pay', skillFiles({ name: 'pay', hosts: [HOST], gates: { charge: CHARGE } }));
  const made = plan([reach(), write('POST /v2/charges', { amount_pence: 1 })], { skills: [skill] });
  t.strictSame([made.skills, Object.keys(made.drafts[0].files)], [['pay'], ['charge-2.md']]);
  t.strictSame(plan([reach()], { folders: ['API-example-com'] }).skills, ['api-example-com-2']);
});

await t.test("an answer at a ready skill's gate drafts that skill, also for a host that the agent has", async (t) => {
  const answers = [{ ...reach('api.stripe.com'), about: 'gated' }];
  t.strictSame(plan(answers, { agent: { hosts: ['api.stripe.com'], skills: [] } }).skills, ['stripe']);
  t.strictSame(plan(answers).skills, [], 'but not for one that it has lost since');
});

const planOf = (requests, existing) => plan([reach(), ...requests.map((each) => write(...each))], existing);

await t.test('a write that only resembles a model call or a git fetch is not allowed', async (t) => {
  for (const request of [
    ['POST /admin/delete-embeddings', { model: 'm', input: 'a' }],
    ['POST /collections/12/embeddings', { model: 'm', input: 'a' }],
    ['POST /v1/embeddings', { ids: [1] }],
    ['POST /purge-chat/completions', CHAT],
    ['POST /reset-git-upload-pack', '0000', {}],
  ]) {
    const skill = skillOf(planOf([request]));
    t.strictSame([skill.allow, gatesOf(skill).length], [[], 1], request[0]);
  }
});

await t.test('a yes is for the value of a possible secret, which is never shown', async (t) => {
  for (const [bodyWith, headers] of [
    [(token) => ({ token })],
    [(password) => ({ password })],
    [(value) => ({ secret: { db: value } })],
    [(token) => ({ metadata: { order: 'a', token } })],
    [(token) => ({ by_user: { 'ann@example.com': { token } } })],
    [(token) => `metadata[order]=a&metadata[token]=${token}`, FORM_TYPE],
  ]) {
    const { reader } = drafted([['POST /swaps', bodyWith('USDC'), headers]]);
    const [call, other] = ['USDC', 'WBTC'].map((each) => reader.call('POST /swaps', bodyWith(each), headers));
    t.not(call.key, other.key, String(bodyWith));
    t.notMatch(JSON.stringify([...call.shownBound, ...call.undeclared]), 'USDC');
  }
  t.match(drafted([['POST /swaps', { token: 'USDC' }]]).page, /undeclared: token\..*binds/);
});

await t.test('a header is free only if its whole name says that it carries no meaning', async (t) => {
  const names = ['x-timestamp', 'x-payout-date', 'x-payment-request-id', 'x-retry-charge'];
  const { gate } = drafted([
    ['POST /pay', {}, { ...JSON_TYPE, ...Object.fromEntries(names.map((name) => [name, 'a'])) }],
  ]);
  t.strictSame(gate.free, ['header:x-timestamp']);
});

await t.test('no approved request is refused by the draft, or meets two gates', async (t) => {
  for (const [kept, ...requests] of [
    [['POST /users/invite'], ['POST /users/12', { a: 1 }], ['POST /users/invite', 'to=a', FORM_TYPE]],
    [['POST /contacts/search'], ['POST /contacts/12', { a: 1 }], ['POST /contacts/search', { q: 'a' }]],
    [[], ['POST /v1/invoices', { a: 1 }], ['POST /v1/invoices/', { a: 1 }]],
    [[], ['POST /search;v=1', { a: 1 }]],
    [[], ['POST /v1/search;v=1', { a: 1 }]],
    [[], ['POST /v1//search', { a: 1 }]],
    [[], ['POST /swaps?token=USDC', { a: 1 }]],
    [[], ['POST /swaps?order_123456=1', { a: 1 }]],
    [[], ['POST /swaps?a=1', { a: 1 }]],
  ]) {
    const made = planOf(requests);
    const gates = gatesOf(skillOf(made));
    t.strictSame(
      gates.map(({ matches }) => matches),
      kept,
      requests[0][0],
    );
    t.match(made.notes, [/gets no gate/]);
  }
  const gates = { invite: { requires: 'invite', matches: 'POST /users/invite', binds: [] } };
  const skills = [parseSkill('crm', skillFiles({ name: 'crm', hosts: [HOST], gates }))];
  t.strictSame(planOf([['POST /users/12', { a: 1 }]], { skills }).drafts, [], 'nor is one at a gate that exists');
});

await t.test('no policy covers a gate that stands for verbs after an id', async (t) => {
  const { gate, page, reader } = drafted(['capture', 'refund'].map((verb) => [`POST /payments/123:${verb}`, {}]));
  t.hasStrict(gate, { matches: 'POST /payments/{payment_id}', auto: 'never' });
  t.match(page, /:capture.*:refund/);
  t.not(reader.key('POST /payments/123:capture', {}), reader.key('POST /payments/123:refund', {}));
});

await t.test('an upload is drafted as multipart, and the draft reads its text and its files', async (t) => {
  const upload = [
    'POST /files',
    formData([
      ['folder', 'a'],
      ['scan', 'x', 'a.pdf'],
      ['scan', 'y', 'b.pdf'],
    ]).toString(),
    FORM_DATA,
  ];
  const { reader, page } = drafted([upload]);
  t.match(page, /body:.*multipart/);
  t.has(reader.bound(...upload), { folder: 'a', 'scan[].name': ['a.pdf', 'b.pdf'], 'scan[].size': [1, 1] });
  t.strictSame(reader.undeclared(...upload), {});
});

await t.test('the draft says what it assumed or left out', async (t) => {
  const pageOf = (...bodies) => drafted(bodies.map((body) => ['POST /payouts', body])).page;
  t.match(pageOf({ amount: 1, currency: 'usd' }, { amount: 1, currency: 'eur' }), /counts USD.*also named EUR/);
  t.match(pageOf({ amount: 900, currency: 'JPY' }), /50 JPY.*200 JPY/);
  t.match(pageOf({ to: 'a' }, { to: { id: 'a' } }), /as a whole: to\./);
  t.match(planOf([['POST /limits', { order_123456: 1 }]]).notes, [/"order_123456"/]);
  t.match(plan([reach('api.openai.com')]).notes, [/Every request to it passes with no approval/]);
  t.match(plan([reach(), { ...write('POST /charges', {}), about: 'gated' }]).notes, [/POST \/charges.*new field/]);
});
