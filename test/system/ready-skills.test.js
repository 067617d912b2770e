import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { parseSkill } from '#src/config/skills/skill.js';
import { decisionsIn, printedBy } from '../support/clients.js';
import { startCountersign } from '../support/countersign.js';
import { folderWith } from '../support/folders.js';
import { GIT_AUTHOR, startGitServer } from '../support/git.js';
import { startMcp } from '../support/mcp.js';
import { shippedFiles } from '../support/ready-skills.js';
import { behindRun } from '../support/run.js';
import { startSlack } from '../support/slack.js';
import { startStripe } from '../support/stripe.js';
import { startUpstream } from '../support/upstream.js';
import { MAIL, ORDINARY_CALLS, rest } from './clients/ordinary-calls.js';

const AGENT = fileURLToPath(new URL('clients/sdk-calls.js', import.meta.url));
const countersign = await startCountersign(t);

const approvalIdIn = (outcome) => /apr_\w+/.exec(outcome)?.[0];
const where = (field, op, value) => ({ conditions: [{ field, op, value }] });

/** A workspace whose agent has one ready skill, pointed at a stand-in. */
async function workspaceWith(t, skill, upstream) {
  const files = shippedFiles(skill, upstream.host);
  countersign.files.skills[skill] = { files };
  const w = await countersign.workspace(t, { upstream, skills: {}, agent: { skills: [skill] } });

  /** Makes the calls with the SDK, behind `run`. Gives `sent`, an error, or the approval that the SDK's error named. */
  async function sdk(...calls) {
    const command = [process.execPath, AGENT, skill, upstream.url, JSON.stringify(calls)];
    const outcomes = await printedBy(t, countersign, w, command);
    const approvals = await w.admin.list('/v1/approvals');
    return outcomes.map((outcome) => approvals.find(({ id }) => id === approvalIdIn(outcome)) ?? outcome);
  }

  return Object.assign(w, {
    sdk,
    yes: ({ id }) => w.approve({ approvalIds: [id] }),
    recorded: async () => (await w.records()).toReversed(),

    /** As `sdk`, after an ordinary call to every gate, which must wait there with nothing undeclared. */
    async sdkAfterEveryGate(...calls) {
      const ordinary = ORDINARY_CALLS[skill];
      const outcomes = await sdk(...Object.values(ordinary), ...calls);
      const gates = parseSkill(skill, files).operations.filter(({ file }) => file !== 'git-push.md');
      const fileOf = (key) => gates.find(({ gate }) => gate.key === key)?.file;
      const met = outcomes.splice(0, Object.keys(ordinary).length);
      t.strictSame(
        Object.fromEntries(met.map((each) => [fileOf(each.gate_key) ?? JSON.stringify(each), each.undeclared])),
        Object.fromEntries(gates.map(({ file }) => [file, {}])),
      );
      return outcomes;
    },
  });
}

/** What each call came to: `sent`, or the act that waits and why. */
const inBrief = (outcomes) => outcomes.map((each) => (each.id ? `${each.requires}: ${each.reason}` : each));

const refund = (amount, options = {}) => ['refunds.create', { payment_intent: 'pi_1', amount }, options];
const UNDER_20_POUNDS = { requires: 'refund', max_risk: 'low', daily_totals: { GBP: 20_000 } };

await t.test('Stripe: refunds under £20 go up to £200 a day; a larger one, or on another account, waits', async (t) => {
  const w = await workspaceWith(t, 'stripe', await startStripe(t));
  const [large, read] = await w.sdkAfterEveryGate(refund(4200), ['balance.retrieve']);
  t.match([large, read], [{ money: { display: '£42.00' } }, 'sent']);
  await w.yes(large);
  await w.policy(UNDER_20_POUNDS);

  const outcomes = await w.sdk(
    refund(4200),
    refund(2000),
    refund(100, { stripeAccount: 'acct_other' }),
    refund(100, { stripeContext: 'acct_other' }),
    refund(undefined),
    ['rawRequest', 'POST', '/v1/charges/ch_1/refunds', { amount: 100 }],
    ...Array(11).fill(refund(1999)),
    refund(10),
  );
  t.strictSame(inBrief(outcomes), [
    'sent',
    'refund: over_max_risk',
    ...Array(3).fill('refund: conditions_not_met'),
    'unlisted: never_automatic',
    ...Array(10).fill('sent'),
    'refund: over_daily_total',
    'sent',
  ]);
  t.equal(outcomes[2].why, 'it has a value for Stripe account, which its policy does not check');
  const amounts = [4200, ...Array(10).fill(1999), 10];
  t.strictSame(w.sent(), ['', ...amounts.map((amount) => `payment_intent=pi_1&amount=${amount}`)]);
  t.strictSame(
    (await w.recorded()).map(({ via }) => via),
    ['person', ...Array(11).fill('policy')],
  );
});

await t.test('Stripe: an SDK that times out and retries needs one yes, and is counted once', async (t) => {
  const stripe = await startStripe(t);
  const w = await workspaceWith(t, 'stripe', stripe);
  const { respond } = stripe;
  const triesOf = ({ headers }) =>
    stripe.received.filter((each) => each.headers['idempotency-key'] === headers['idempotency-key']).length;
  stripe.respond = (request, response) => triesOf(request) > 1 && respond(request, response);

  const policy = await w.policy({ ...UNDER_20_POUNDS, ...where('header:Stripe-Account', '=', 'acct_ours') });
  const ours = { stripeAccount: 'acct_ours' };
  const [large, other] = await w.sdk(refund(4200, ours), refund(1500, { stripeAccount: 'acct_other' }));
  t.equal(other.reason, 'conditions_not_met', 'a policy for one connected account covers no other');
  await w.yes(large);

  const impatient = { ...ours, timeout: 1500, maxNetworkRetries: 3 };
  t.strictSame(await w.sdk(refund(4200, impatient), refund(1500, impatient)), ['sent', 'sent']);
  t.ok(
    stripe.received.every((request) => triesOf(request) > 1),
    'upstream had each more than once',
  );
  const firsts = (await w.recorded()).filter(({ retry_of, outcome }) => !retry_of && outcome !== 'not_sent');
  t.strictSame(
    firsts.map(({ via, bound }) => [via, bound.amount]),
    [
      ['person', 4200],
      ['policy', 1500],
    ],
  );
  t.equal((await w.admin.list('/v1/approvals')).length, 2, 'nobody was asked again');
  const { usage } = await w.admin.get(`/v1/approval-policies/${policy.id}`);
  t.strictSame(
    usage.map(({ used }) => used).toSorted((a, b) => a - b),
    [1, 1500],
  );
});

await t.test('GitHub: a yes is for one head, and GraphQL is no way round the gate on a merge', async (t) => {
  const w = await workspaceWith(t, 'github', await startUpstream(t));
  const merge = (sha) => rest('pulls.merge', { pull_number: 8, sha });
  const [waiting] = await w.sdkAfterEveryGate(merge('reviewed'));
  await w.yes(waiting);
  await w.policy({ requires: 'comment', ...where('repo', '=', 'shop') });

  const outcomes = await w.sdk(
    merge('swapped'),
    merge('reviewed'),
    rest('issues.createComment', { issue_number: 8, body: 'Merged' }),
    ['graphql', '{ viewer { login } }'],
    [
      'graphql',
      'mutation { ...F } fragment F on Mutation { addStar: mergePullRequest(input: { pullRequestId: "PR_8" }) { __typename } }',
    ],
    ['graphql', 'mutation { archiveRepository(input: { repositoryId: "R_1" }) { __typename } }'],
    rest('request', { method: 'POST', url: '/repos/{owner}/{repo}/git/refs/heads/main', sha: 'abc' }),
  );
  t.strictSame(inBrief(outcomes), [
    'merge: no_policy',
    ...Array(3).fill('sent'),
    'merge: no_policy',
    ...Array(2).fill('unlisted: never_automatic'),
  ]);
  t.strictSame(w.sent(), ['{"sha":"reviewed"}', '{"body":"Merged"}', '{"query":"{ viewer { login } }"}']);
  t.match(await w.recorded(), [{ via: 'person' }, { via: 'policy' }]);
});

await t.test('GitHub: git clones freely and pushes agent/ branches by policy, while main takes a person', async (t) => {
  const server = await startGitServer(t);
  const w = await workspaceWith(t, 'github', server);
  await w.policy({ requires: 'push', ...where('ref', 'starts_with', 'refs/heads/agent/') });
  const options = { cwd: folderWith(), env: GIT_AUTHOR };
  const shell = (script) => behindRun(t, countersign, w, ['sh', '-ec', script], options);
  const subjects = () => server.git('for-each-ref', '--format=%(refname:short) %(subject)').split('\n');

  const { stderr } = await shell(`git clone ${server.repository} .; git commit --allow-empty -m Second
    git push origin HEAD:agent/fix; git push origin HEAD:agent/cover HEAD:main`);
  t.strictSame(subjects(), ['agent/fix Second', 'main First']);
  await w.yes({ id: approvalIdIn(stderr) });
  t.equal((await shell('git push origin HEAD:main')).code, 0);
  t.strictSame(subjects(), ['agent/fix Second', 'main Second']);
  t.match(await w.recorded(), [{ via: 'policy', bound: { repo: 'shop.git' } }, { via: 'person' }]);
});

await t.test('GitHub: a forced move of a ref asks, unless the policy tests force', async (t) => {
  const w = await workspaceWith(t, 'github', await startUpstream(t));
  const policy = await w.policy({ requires: 'push', ...where('repo', '=', 'shop') });
  const move = (force) => rest('git.updateRef', { ref: 'heads/agent/a', sha: 'abc', force });

  const outcomes = await w.sdk(...[undefined, false, true, 'false', 1, null].map(move));
  t.strictSame(inBrief(outcomes), ['sent', 'sent', ...Array(4).fill('push: conditions_not_met')]);
  t.equal(outcomes[2].why, 'it has a value for Forced, which its policy does not check');
  t.equal(w.sent().length, 2);
  await w.edit(policy, where('force', 'in', [true, false]));
  t.strictSame(await w.sdk(move(true)), ['sent']);
});

await t.test('Stripe: a flag that moves more money asks, unless the policy tests it', async (t) => {
  const w = await workspaceWith(t, 'stripe', await startUpstream(t));
  const policy = await w.policy({ requires: 'refund' });
  for (const requires of ['reverse-transfer', 'cancel-subscription']) await w.policy({ requires });
  const calls = (on) => [
    ['refunds.create', { charge: 'ch_1', amount: 100, reverse_transfer: on }],
    ['refunds.create', { charge: 'ch_1', amount: 100, refund_application_fee: on }],
    ['transfers.createReversal', 'tr_1', { amount: 100, refund_application_fee: on }],
    ['subscriptions.cancel', 'sub_1', { invoice_now: on }],
    ['subscriptions.cancel', 'sub_1', { prorate: on }],
  ];

  const outcomes = await w.sdk(...calls(true), ...calls(false));
  t.strictSame(
    outcomes.map((each) => each.reason ?? each),
    [...Array(5).fill('conditions_not_met'), ...Array(5).fill('sent')],
  );
  t.equal(w.sent().length, 5);
  await w.edit(policy, where('reverse_transfer', '=', 'true'));
  t.strictSame(await w.sdk(calls(true)[0]), ['sent']);
});

await t.test('Slack: reads pass though they are POSTs, and writes are stopped though they are GETs', async (t) => {
  const w = await workspaceWith(t, 'slack', await startSlack(t));
  const post = (channel, more) => ['chat.postMessage', { channel, text: 'Hello', ...more }];
  const [waiting] = await w.sdkAfterEveryGate(post('C_ALL'));
  await w.yes(waiting);
  await w.policy({ requires: 'post-message', ...where('channel', '=', 'C_BOTS') });

  const outcomes = await w.sdk(['auth.test'], post('C_ALL'), post('C_BOTS'), post('C_BOTS', { username: 'The boss' }));
  t.strictSame(inBrief(outcomes), ['sent', 'sent', 'sent', 'post-message: conditions_not_met']);

  const agent = await w.withKey();
  const json = { headers: { 'Content-Type': 'application/json;charset=utf-8' } };
  const replies = [
    await agent.get('/api/auth.test'),
    await agent.post('/api/chat.postMessage', { channel: 'C_BOTS', text: 'As JSON', token: 'xoxb-secret' }, json),
    await agent.get('/api/chat.postMessage?channel=C_ALL&text=Hello'),
    await agent.get('/api/conversations.rename?channel=C_ALL&name=mine&token=xoxb-secret'),
  ];
  t.strictSame(
    replies.map(({ status, json }) => [status, json.ok || json.countersign.code]),
    [true, true, 'request_ambiguous', 'approval_required'].map((each) => [200, each]),
  );
  t.strictSame(
    w.upstream.received.map(({ url }) => url.slice('/api/'.length)),
    ['auth.test', 'chat.postMessage', 'chat.postMessage', 'auth.test', 'chat.postMessage'],
  );
  const records = await w.recorded();
  t.match(records, [{ via: 'person' }, { via: 'policy' }, { via: 'policy' }]);
  t.notMatch(JSON.stringify([records, await w.admin.list('/v1/approvals')]), /xoxb/);
});

await t.test('Twilio: a policy covers one country, and no second number or callback', async (t) => {
  const w = await workspaceWith(t, 'twilio', await startUpstream(t));
  const [home, abroad] = ['+447700900001', '+12025550100'];
  const text = (to, more) => ['messages.create', { to, from: '+447700900000', body: 'Hello', ...more }];
  const [waiting] = await w.sdkAfterEveryGate(text(abroad));
  await w.yes(waiting);
  await w.policy({ requires: 'send-message', ...where('To', 'starts_with', '+447') });

  const outcomes = await w.sdk(
    text(abroad),
    text(abroad),
    text(home),
    text(home, { statusCallback: 'https://example.org/' }),
    text([home, abroad]),
  );
  const waits = 'send-message: conditions_not_met';
  t.match(inBrief(outcomes), ['sent', waits, 'sent', waits, /"To" twice/]);
  t.strictSame(
    w.sent().map((body) => new URLSearchParams(body).get('To')),
    [abroad, home],
  );
  t.match(await w.recorded(), [{ via: 'person' }, { via: 'policy' }]);
});

await t.test("Resend: mail to one's own domain goes, while a hidden bcc waits", async (t) => {
  const w = await workspaceWith(t, 'resend', await startUpstream(t));
  const outsider = 'eve@example.org';
  const send = (more) => ['emails.send', { ...MAIL, ...more }];
  const [waiting] = await w.sdkAfterEveryGate(send({ to: outsider }));
  await w.yes(waiting);
  for (const field of ['to[]', '[].to[]']) {
    await w.policy({ requires: 'send-email', ...where(field, 'email_domain_in', ['example.com']) });
  }

  const outcomes = await w.sdk(
    send({ to: outsider }),
    send({ to: [MAIL.to, 'bob@example.com'] }),
    ['batch.send', [MAIL, MAIL]],
    send({ bcc: outsider }),
    ['batch.send', [MAIL, { ...MAIL, bcc: [outsider] }]],
    send({ to: [MAIL.to, outsider] }),
    send({ to: `"${MAIL.to}" <${outsider}>` }),
    send({ headers: { Bcc: outsider } }),
  );
  t.strictSame(inBrief(outcomes), [
    ...Array(3).fill('sent'),
    ...Array(4).fill('send-email: conditions_not_met'),
    'send-email: undeclared_field',
  ]);
  t.strictSame(outcomes[3].bound['bcc[]'], [outsider], 'the approver sees it');
  const attachments = [{ filename: 'report.pdf', content: 'A'.repeat(4 * 2 ** 20) }];
  t.equal((await (await w.withKey()).post('/emails', { ...MAIL, attachments })).reason, 'undeclared_field');
  t.strictSame(
    w.sent().map((body) => body.includes(outsider)),
    [true, false, false],
  );
  t.match(await w.recorded(), [{ via: 'person' }, { via: 'policy' }, { via: 'policy' }]);
});

await t.test('MCP: one tool is gated while its neighbour is not, and a batch cannot hide it', async (t) => {
  const mcp = await startMcp(t);
  const w = await workspaceWith(t, 'mcp', mcp);
  const tool = (name, args = {}) => ['callTool', { name, arguments: args }];
  const give = (pence) => tool('create_refund', { pence });
  const [waiting, ...others] = await w.sdkAfterEveryGate(give(4200), ['listTools'], ['ping'], tool('get_balance'));
  t.strictSame(others, ['sent', 'sent', 'sent']);
  t.strictSame(decisionsIn(countersign, w), ['approval_required', 'approval_required'], 'nothing else asked');
  await w.yes(waiting);
  await w.policy(UNDER_20_POUNDS);

  const outcomes = await w.sdk(give(4200), give(1500), tool('close_account'));
  t.strictSame(inBrief(outcomes), ['sent', 'sent', 'unlisted: never_automatic']);
  const batch = [tool('get_balance'), give(9900)].map(([, params], id) => ({
    jsonrpc: '2.0',
    id,
    method: 'tools/call',
    params,
  }));
  t.match((await (await w.withKey()).post('/mcp', batch)).text, /this refund of £99.00 needs a person/);
  t.strictSame(mcp.calls, [
    { name: 'get_balance' },
    { name: 'create_refund', pence: 4200 },
    { name: 'create_refund', pence: 1500 },
  ]);
  t.match(await w.recorded(), [{ via: 'person' }, { via: 'policy' }]);
});

await t.test("each policy in the docs covers some gate of its section's skill", async (t) => {
  const page = readFileSync(new URL('../../docs/ready-skills.md', import.meta.url), 'utf8');
  const examples = [...page.matchAll(/^## (\w+)\n[^#]*?```json\n(.*?)```/gms)];
  t.equal(examples.length, 5);
  for (const [, title, json] of examples) {
    const w = await workspaceWith(t, title.toLowerCase(), await startUpstream(t));
    t.ok((await w.admin.post('/v1/approval-policies', JSON.parse(json))).gates.length > 0, title);
  }
});
