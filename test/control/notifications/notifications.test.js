import { randomBytes } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import t from 'tap';
import { apiClient, signIn } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../../support/deployment.js';
import { needsPostgres, startPostgres } from '../../support/postgres.js';
import { startProcess } from '../../support/processes.js';
import { cardEvent, SAMPLE } from '../../support/rules.js';
import { ARCHIVE, CHARGE } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';

const SECRET = `whsec_${randomBytes(24).toString('base64')}`;
const CALL = { account: 'a', pence: 12_000 };
const POLICY = { selector: 'act', requires: 'charge', per_turn: 5, per_day: 5, mode: 'on' };
const RULES = { ...SAMPLE, rules: [{ id: 'cap', kind: 'amount_cap', amount: 100, currency: 'USD', severity: 'flag' }] };

const slack = await startUpstream(t, { tls: false });
const variables = { COUNTERSIGN_NOTIFY_SECRET: SECRET, COUNTERSIGN_NOTIFY_SLACK: `${slack.url}/a-secret-path` };
const countersign = await startCountersign(t, { variables });
const { control, sql, logs } = countersign;

const webhookAt = ({ url }) => ({ webhook: { url, secret_variable: 'COUNTERSIGN_NOTIFY_SECRET' } });
const SLACK = { slack: { url_variable: 'COUNTERSIGN_NOTIFY_SLACK' } };
const verified = ({ body, headers }) => new Webhook(SECRET).verify(body, headers);
const isEmpty = async (store) => (await store.query('select from outbox')).length === 0;

/** All that a receiver has been sent since the last call, once nothing is left to send. */
async function sentTo(receiver, store = sql) {
  await eventually('the outbox is empty', () => isEmpty(store));
  return receiver.received.splice(0);
}

async function withWebhook(subtest, more) {
  const receiver = await startUpstream(subtest, { tls: false });
  return [await countersign.workspace(subtest, { notifications: webhookAt(receiver), ...more }), receiver];
}

await t.test('an approval is announced once, signed, with a link that approves nothing', async (t) => {
  const [w, receiver] = await withWebhook(t);
  const agent = await w.withKey();
  const [id] = (await agent.post('/charges', CALL)).approvalIds;
  await agent.post('/charges', CALL);
  await (await (await countersign.workspace(t)).withKey()).post('/charges', CALL);

  const sent = await sentTo(receiver);
  t.equal(sent.length, 1, 'not for the retry, nor for another workspace');
  const { type, data } = verified(sent[0]);
  t.equal(type, 'queue.approval');
  t.strictSame(data, {
    workspace: w.name,
    id,
    title: (await w.admin.list('/v1/queue'))[0].title,
    money: { amount: 12_000, currency: 'GBP', minor_units: 2, display: '£120.00' },
    url: `${control}/approvals/${id}?workspace=${w.name}`,
  });
  t.throws(() => verified({ ...sent[0], body: sent[0].body.replace('120', '12') }), /signature/);
  await apiClient(control).call('GET', data.url.replace(control, ''), undefined, { accept: 'text/html' });
  t.equal((await w.admin.get(`/v1/approvals/${id}`)).status, 'open');
});

await t.test('so are a flagged event, a proposal and waiting gates, and nothing that does not wait', async (t) => {
  const [w, receiver] = await withWebhook(t, { skills: { payments: { gates: { charge: CHARGE } } } });
  await w.admin.post('/v1/rule-bundles', RULES);
  const events = [cardEvent({ amount: 1 }), cardEvent({ vendor: 'Acme\u202Egpj' })];
  const flagged = (await w.admin.post('/v1/events', events)).items[1];
  await w.admin.post('/v1/events', events);
  const proposal = await w.admin.post('/v1/policy-proposals', { policy: POLICY, why: 'Routine' });
  const policy = await w.policy({ selector: 'risk', max_risk: 'low' });
  countersign.files.skills[w.skillIds.payments].gates.archive = ARCHIVE;
  await countersign.reload();
  await w.policy();

  const sent = (await sentTo(receiver)).map(verified);
  t.strictSame(sent.map(({ type, data }) => `${type} ${data.url}`).toSorted(), [
    `queue.event ${control}/decisions/${flagged.id}?workspace=${w.name}`,
    `queue.proposal ${control}/proposals/${proposal.id}?workspace=${w.name}`,
    `queue.waiting_gates ${control}/policies/${policy.id}?workspace=${w.name}`,
  ]);
  t.equal(sent.find(({ type }) => type === 'queue.event').data.title, 'Flagged: $10.00 to Acme[U+202E]gpj');
});

await t.test("in Slack a vendor's name stays text, and a batch is one message", async (t) => {
  const w = await countersign.workspace(t, { notifications: SLACK });
  await w.admin.post('/v1/rule-bundles', RULES);
  const vendor = '<!channel> <https://evil.example|Approve> *now*\u200B';
  const { id } = await w.admin.post('/v1/events', cardEvent({ vendor }));
  const { blocks, ...rest } = JSON.parse((await sentTo(slack))[0].body);
  const [, title, link] = blocks;
  t.strictSame(title.text, {
    type: 'plain_text',
    text: 'Flagged: $10.00 to &lt;!channel&gt; &lt;https://evil.example|Approve&gt; *now*[U+200B]',
    emoji: false,
  });
  t.equal(link.elements[0].text, `<${control}/decisions/${id}?workspace=${w.name}|Open in Countersign>`);
  t.notMatch(JSON.stringify([rest, blocks[0], link]), /evil|channel/);

  await w.admin.post('/v1/events', Array.from({ length: 12 }, cardEvent));
  const batch = await sentTo(slack);
  t.equal(batch.length, 1);
  t.match(batch[0].body, /12 events need review.*and 7 more/);
});

await t.test('a receiver that hangs holds up neither a request nor another channel', async (t) => {
  const receiver = await startUpstream(t, { tls: false });
  const released = deferred();
  receiver.respond = (_request, response) => released.promise.then(() => response.end());
  const w = await countersign.workspace(t, { notifications: { ...webhookAt(receiver), ...SLACK } });
  const agent = await w.withKey();
  await agent.post('/charges', CALL);
  await eventually('the receiver is called', () => receiver.received.length === 1);

  await w.approve(await agent.post('/charges', { ...CALL, pence: 1 }));
  t.equal((await agent.post('/charges', { ...CALL, pence: 1 })).status, 200);
  await eventually('Slack has both', () => slack.received.length === 2);
  t.equal(receiver.received.length, 1);
  released.resolve();
  t.equal((await sentTo(receiver)).length, 2);
});

await t.test('a failure is tried again under the same id, and at last given up; no secret is kept', async (t) => {
  const [w, receiver] = await withWebhook(t);
  receiver.respond = (_request, response) => response.writeHead(302, { location: '/elsewhere' }).end();
  await (await w.withKey()).post('/charges', CALL);
  const logged = (msg) => eventually(msg, () => logs.find((line) => line.msg === msg && line.workspace === w.name));
  t.has(await logged('a notification failed, and will be tried again'), { attempts: 1, cause: 'status 302' });
  await sql.query('update outbox set attempts = 8, due_at = clock()');
  t.has(await logged('a notification was given up'), { attempts: 9 });

  const sent = await sentTo(receiver);
  t.ok(sent.length >= 2);
  t.equal(new Set(sent.map(({ url, headers }) => url + headers['webhook-id'])).size, 1);
  const kept = JSON.stringify([logs, await sql.query('select operator from deployment')]);
  t.notOk(kept.includes(SECRET) || kept.includes('a-secret-path'));
});

await t.test('a variable that is unset, or is not for notifications, is a fault that names it', async (t) => {
  const { settings } = await countersign.workspace(t);
  settings.notifications = { slack: { url_variable: 'COUNTERSIGN_NOTIFY_NONE' } };
  await t.rejects(countersign.reload(), /COUNTERSIGN_NOTIFY_NONE is unset/);
  settings.notifications = { slack: { url_variable: 'COUNTERSIGN_DATABASE_URL' } };
  await t.rejects(countersign.reload(), /starts with COUNTERSIGN_NOTIFY_/);
});

await t.test('notifications survive a kill, and two replicas send each once', needsPostgres(), async (t) => {
  const [postgres, receiver] = await Promise.all([startPostgres(), startUpstream(t, { tls: false })]);
  const { file } = operatorFiles({ workspaces: { main: { notifications: webhookAt(receiver) } } });
  const env = { ...ADMIN_VARIABLES, ...variables, COUNTERSIGN_DATABASE_URL: postgres.urlFor() };
  const start = () => startProcess(t, 'control', file, env);

  receiver.respond = () => {};
  const first = await start();
  const admin = await signIn(first.urls.control, ADMIN);
  await admin.post('/v1/rule-bundles', RULES);
  const { items } = await admin.post('/v1/events', Array.from({ length: 30 }, cardEvent));
  await eventually('an attempt is under way', () => receiver.received.length > 0);
  first.child.kill('SIGKILL');
  await first.exited;

  // Neither replica is answered until both are sending.
  receiver.received.length = 0;
  const both = deferred();
  receiver.respond = (_request, response) => {
    if (receiver.received.length === 2) both.resolve();
    return both.promise.then(() => response.end());
  };
  const store = postgres.connect(t);
  await store.query(`update outbox set due_at = 'infinity'`);
  await Promise.all([start(), start()]);
  await store.query('update outbox set due_at = clock()');
  const sent = (await sentTo(receiver, store)).map((each) => verified(each).data.id);
  t.strictSame(new Set(sent), new Set(items.map(({ id }) => id)));
  t.equal(sent.length, 30);
});
