import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { outcomeOf, outcomes } from '../../support/outcomes.js';

const countersign = await startCountersign(t);
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };
const is = (field, op, value) => ({ field, op, value });

async function workspaceWith(t, skill) {
  const w = await countersign.workspace(t, { skills: { api: skill } });
  w.agent = await w.withKey();
  return w;
}

const refundTool = {
  free: ['id', 'jsonrpc'],
  gates: {
    refund: {
      requires: 'refund',
      matches: 'POST /mcp',
      when: { method: 'tools/call', 'params.name': 'refund' },
      binds: ['params.arguments.value', 'params.arguments.payee'],
      numbers: ['params.arguments.value'],
      amount: { field: 'params.arguments.value', currency: 'GBP', minor_units: 2, decimal: true },
      facts: { vendor: 'params.arguments.payee' },
    },
  },
};
let id = 0;
const tool = (value, name = 'refund') => ({
  id: ++id,
  method: 'tools/call',
  params: { name, arguments: { value, payee: 'p' } },
});

await t.test('a form goes out on a policy or on a yes, and its secrets are kept nowhere', async (t) => {
  const refund = {
    requires: 'refund',
    matches: 'POST /refunds',
    body: ['json', 'form'],
    binds: ['amount', 'currency', 'query:notify'],
    numbers: ['amount'],
    free: ['metadata[*]', 'query:session'],
    amount: { field: 'amount', currency: 'GBP', minor_units: 2, currency_field: 'currency', currency_case: 'lower' },
  };
  const w = await workspaceWith(t, { free: ['token'], unlisted: 'ask', gates: { refund } });
  await w.policy({ requires: 'refund', conditions: [is('amount', '<', 2000)], daily_totals: { GBP: 20_000 } });
  const path = '/refunds?notify=true&session=S3CRET';
  const post = (body, target = path) => w.agent.post(target, `token=S3CRET&${body}`, { headers: FORM });

  t.equal(outcomeOf(await post('amount=1999&currency=gbp&metadata[a]=b;c')), 'sent');
  t.has(w.upstream.received[0], {
    url: path,
    body: 'token=S3CRET&amount=1999&currency=gbp&metadata[a]=b%3Bc',
    headers: { 'content-type': FORM['Content-Type'] },
  });
  t.equal(outcomeOf(await post('currency=gbp')), 'conditions_not_met', 'a refund of everything takes a person');

  const large = await post('amount=2000&currency=gbp&api_key=S3CRET');
  t.has(await w.approvalOf(large), {
    bound: { amount: 2000, 'query:notify': 'true' },
    undeclared: { api_key: '[hidden]' },
    money: { display: '£20.00' },
  });
  await w.approve(large);
  t.equal(
    outcomeOf(await post('amount=2000&currency=gbp&api_key=S3CRET', '/refunds')),
    'undeclared_field',
    'the query is part of the yes',
  );
  t.equal(outcomeOf(await post('amount=2000&currency=gbp&api_key=S3CRET')), 'sent');

  const unlisted = await post('name=x', '/other?key=S3CRET');
  t.has(await w.approvalOf(unlisted), {
    requires: 'unlisted',
    reason: 'never_automatic',
    undeclared: { token: '[hidden]', name: 'x', 'query:key': '[hidden]' },
  });
  await w.approve(unlisted);
  const tries = [];
  for (const body of ['name=y', 'name=x', 'name=x']) tries.push(outcomeOf(await post(body, '/other?key=S3CRET')));
  t.strictSame(
    tries,
    ['never_automatic', 'sent', 'never_automatic'],
    'a yes to an unlisted write lets out those bytes, once',
  );
  t.equal(w.sent().at(-1), 'token=S3CRET&name=x');

  t.notMatch(JSON.stringify([await w.records(), await w.admin.list('/v1/approvals'), countersign.logs]), 'S3CRET');
});

await t.test("mail to one's own domain goes while a hidden copy waits, and a batch counts for each mail", async (t) => {
  const send = { requires: 'send', matches: 'POST /emails', binds: ['[].to[]'], free: ['[].subject'] };
  const w = await workspaceWith(t, { gates: { send } });
  const policy = await w.policy({
    requires: 'send',
    per_day: 4,
    conditions: [is('[].to[]', 'email_domain_in', ['Example.com'])],
  });
  t.match(policy.summary, 'every To in a batch is an address at example.com');

  const own = { to: 'a@example.com', subject: 'Hello' };
  const bodies = [
    { ...own, bcc: 'b@evil.test' },
    [own, { to: ['a@example.com', 'b@evil.test'] }],
    [own, {}],
    [own, own, own],
    [own, own],
    own,
  ];
  t.strictSame(await outcomes(w.agent, bodies, '/emails'), [
    'undeclared_field',
    'conditions_not_met',
    'conditions_not_met',
    'sent',
    'over_per_day',
    'sent',
  ]);

  const { replay } = await w.admin.get(`/v1/approval-policies/${policy.id}/evidence`);
  t.strictSame(
    replay.items.map(({ reason }) => reason),
    [null, 'conditions_not_met', 'conditions_not_met', 'undeclared_field'],
  );
});

await t.test('each operation of a batch is counted and recorded, or none is', async (t) => {
  const w = await workspaceWith(t, refundTool);
  const conditions = [is('params.arguments.value', '<=', 1250)];
  await w.policy({ requires: 'refund', conditions, daily_totals: { GBP: 3000 } });
  const three = [tool('12.50'), tool('12.50'), tool('12.50')];
  const explained = await w.admin.post('/v1/explain', {
    agent_id: 'billing',
    method: 'POST',
    url: `${w.upstream.url}/mcp`,
    body: three,
  });
  t.strictSame(
    explained.gates.map(({ outcome }) => outcome),
    ['policy', 'policy', 'ask'],
  );
  t.match(await w.approvalOf(await w.agent.post('/mcp', three)), { reason: 'over_daily_total', why: /£37\.50/ });

  const bodies = [
    tool('12.51'),
    tool('1.001'),
    [tool('12.50'), tool('99', 'search'), tool('12.50')],
    tool('99', 'search'),
  ];
  t.strictSame(await outcomes(w.agent, bodies, '/mcp'), ['conditions_not_met', 'conditions_not_met', 'sent', 'sent']);
  t.strictSame(
    (await w.records()).map(({ money }) => money.display),
    ['£12.50', '£12.50'],
  );
});

await t.test('two identical operations in one batch take two yeses', async (t) => {
  const w = await workspaceWith(t, refundTool);
  await w.approve(await w.agent.post('/mcp', tool('5')));
  const twice = await w.agent.post('/mcp', [tool('5'), tool('5')]);
  t.has(await w.approvalOf(twice), { status: 'open', bound: { 'batch:copy': 2 }, when: { 'params.name': 'refund' } });
  t.strictSame(w.sent(), []);
  await w.approve(twice);
  t.strictSame(await outcomes(w.agent, [[tool('5'), tool('5')], tool('5')], '/mcp'), ['sent', 'no_policy']);
});

await t.test('equal payments in one batch are each counted by a structuring rule', async (t) => {
  const w = await workspaceWith(t, refundTool);
  await w.policy({ requires: 'refund' });
  const split = {
    id: 'split',
    kind: 'structuring',
    count: 3,
    amount: 1500,
    currency: 'GBP',
    window_days: 1,
    severity: 'deny',
  };
  await w.admin.post('/v1/rule-bundles', { version: '1', usd_per_unit: { GBP: '1.25' }, rules: [split] });
  t.equal((await w.agent.post('/mcp', [tool('5'), tool('5'), tool('5')])).code, 'rule_denied');
  t.strictSame(w.sent(), []);
});

await t.test('a mutation waits for its yes, however it is then written', async (t) => {
  const merge = {
    requires: 'merge',
    matches: 'POST /graphql',
    body: 'graphql',
    when: { mutation: 'merge' },
    binds: ['id'],
  };
  const w = await workspaceWith(t, { gates: { merge } });
  await w.approve(await w.agent.post('/graphql', { query: 'mutation { merge(id: "a") }' }));
  const query = 'mutation($id: ID) { m: merge(id: $id) }';
  const bodies = [
    { query: '{ a }' },
    { id: 'saved' },
    { query, variables: { id: 'b' } },
    { query, variables: { id: 'a' } },
  ];
  t.strictSame(await outcomes(w.agent, bodies, '/graphql'), ['sent', 'never_automatic', 'no_policy', 'sent']);
  t.strictSame(
    w.sent().map((body) => JSON.parse(body)),
    [bodies[0], bodies[3]],
  );
});

await t.test('a test of text is refused where it could never hold', async (t) => {
  const w = await workspaceWith(t, refundTool);
  const refuses = (condition, message) =>
    t.rejects(w.policy({ requires: 'refund', conditions: [condition] }), { message });
  await refuses(is('params.arguments.value', 'starts_with', '1'), /is a number, and this test is for text/);
  await refuses(is('params.arguments.payee', 'starts_with', ''), /must not be empty/);
  await refuses(is('params.arguments.payee', 'email_domain_in', ['@example.com']), /must be a domain/);
});
