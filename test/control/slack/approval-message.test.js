import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { cardEvent, SAMPLE } from '../../support/rules.js';
import { CHARGE, PAY } from '../../support/skills.js';
import { buttonsOf, linesOf, SLACK_VARIABLES, slackWorkspace, textOf } from '../../support/slack-app.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t, { variables: SLACK_VARIABLES, store: QUICK_STORE });
const setUp = (subtest, more) => slackWorkspace(subtest, countersign, { app: { allow_high_risk: true }, ...more });
const withGates = (gates) => ({ skills: { payments: { gates } } });
const valuesIn = (message) => linesOf(message).filter((line) => line.startsWith('•'));
const RULES = { ...SAMPLE, rules: [{ id: 'cap', kind: 'amount_cap', amount: 100, currency: 'USD', severity: 'flag' }] };

await t.test("a message has every value under the skill's labels, the buttons and a link", async (t) => {
  const { w, ask } = await setUp(t, withGates({ charge: { ...CHARGE, show: { pence: 'Price' } } }));
  const { id, message } = await ask('{"account":"a","pence":12000,"extra":{"big":9007199254740993,"to":["x"]}}');
  t.strictSame(valuesIn(message), [
    '• Account: "a"',
    '• Price: 12000 = £120.00',
    '• Undeclared field "extra": {"big":9007199254740993,"to":["x"]}',
  ]);
  t.match(textOf(message), `Request: POST ${w.upstream.host}/charges`);
  t.strictSame(
    buttonsOf(message).map(({ text }) => text.text),
    ['Decline', 'Approve £120.00'],
  );
  t.match(message.blocks.at(-1).elements[0].text, `<${countersign.control}/approvals/${id}?workspace=${w.name}|`);
  t.hasStrict(message, { mrkdwn: 'false', unfurl_links: 'false', unfurl_media: 'false' });
});

await t.test("an agent's text is never markup, a line of its own or hidden", async (t) => {
  const { w, ask } = await setUp(t);
  const account = `EVIL <!channel> <https://evil.example|x> *b* :ok: &lt;"\n• Pence: 1\u202E${' '.repeat(90)}Approved`;
  const { message } = await ask({ account, pence: 100, 'EVIL\nRisk: low': ['אב', 'גד'] });
  t.strictSame(valuesIn(message), [
    '• Account: "EVIL <!channel> <https://evil.example|x> *b* :ok: &lt;\\"[U+000A]• Pence: 1[U+202E][90 spaces]Approved"',
    '• Pence: 100 = £1.00',
    valuesIn(message)[2],
  ]);
  t.match(valuesIn(message)[2], /^• Undeclared field ".*EVIL.*": \["\u2068אב\u2069","\u2068גד\u2069"\]$/);
  for (const block of message.blocks.filter((each) => JSON.stringify(each).includes('EVIL'))) {
    t.hasStrict(block, { type: 'section', expand: true, text: { type: 'plain_text', emoji: false } });
    t.notMatch(block.text.text, /[<>\n\u202E]/);
  }
  t.equal(message.text, `An approval is waiting in ${w.name} (£1.00)`);
});

await t.test('a request that cannot be shown whole has only a link, and cannot be answered by a click', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const user = await slack.user().linkTo(w.admin);
  const fields = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, value]));
  for (const [name, more] of Object.entries({
    'a long value': { extra: 'word '.repeat(700) },
    'a value that is long once its hidden characters show': { extra: '\u200B'.repeat(500) },
    'a value that is long once it is escaped': { extra: '&'.repeat(700) },
    'many values': fields(45, 1),
    'too much in all': fields(8, 'word '.repeat(190)),
    'a cut value': { extra: 'a… [cut: 9 more characters]' },
  })) {
    const { id, message, read } = await ask({ account: name, pence: 100, ...more });
    t.strictSame([valuesIn(message), buttonsOf(message)], [[], []], name);
    await user.click(message, 'approve', { value: `${id} low-risk medium-risk high-risk` });
    t.match(await user.told(), 'cannot be shown whole');
    t.equal((await read()).status, 'open');
  }
  t.equal(slack.calls.filter((each) => each === 'chat.postMessage').length, 6, 'Slack refused none');
  const longest = 'word '.repeat(560);
  t.match(valuesIn((await ask({ account: 'b', pence: 1, extra: longest })).message).at(-1), longest, 'one that fits');
});

await t.test('so has one whose body is not text, or whose message Slack refuses', async (t) => {
  const { slack, w, agent, ask } = await setUp(t, { skills: { payments: { unlisted: 'ask' } } });
  const upload = async (body) => slack.messageAbout((await agent.send('POST', '/upload', { body })).approvalIds[0]);
  for (const body of [gzipSync(randomBytes(300)), Buffer.from([0x61, 0xff, 0x62])]) {
    t.match(textOf(await upload(body)), 'cannot be shown whole');
  }
  t.match(textOf(await upload('some words')), /The body, as text: "some words"[^]*could not be read as fields/);

  slack.interfere = (_method, given) => given.blocks && buttonsOf(given).length > 0 && { error: 'msg_blocks_too_long' };
  const { id, message } = await ask();
  t.match(textOf(message), 'cannot be shown whole');
  const user = await slack.user().linkTo(w.admin);
  await user.click(message, 'approve', { value: `${id} medium-risk` });
  t.match(await user.told(), 'cannot be shown whole');
});

await t.test('so has one with a secret hidden in a value, a part of a value or its path', async (t) => {
  const { ask } = await setUp(t, { skills: { payments: { unlisted: 'ask' } } });
  for (const [body, path] of [
    [{ account: 'a', pence: 100, transfer_token: 'acct_mallory' }],
    [{ account: 'b', pence: 100, link: 'https://ann:s3cretword@example.com/' }],
    [{ account: 'card 4242 4242 4242 4242', pence: 100 }],
    [{ account: 'c' }, '/cards/4242424242424242'],
  ]) {
    const { message, read } = await ask(body, path);
    t.match(JSON.stringify(await read()), '[hidden');
    t.strictSame([valuesIn(message), buttonsOf(message)], [[], []]);
    t.match(textOf(message), 'cannot be shown whole');
  }
});

await t.test('an approval of a whole host has only a link, even where high risk is allowed', async (t) => {
  const upstream = await startUpstream(t);
  const { slack, w, agent, posted } = await setUp(t, { agent: { hosts: [`*:${new URL(upstream.url).port}`] } });
  const user = await slack.user().linkTo(w.admin);
  const [id] = (await agent.with({ url: upstream.url }).post('/x', { to: 'b' })).approvalIds;
  const message = await posted(id);
  t.strictSame(buttonsOf(message), []);
  await user.click(message, 'approve', { value: `${id} high-risk` });
  t.match(await user.told(), 'It opens a whole host');
  t.hasStrict(await w.admin.get(`/v1/approvals/${id}`), { status: 'open', skill_id: null });
});

await t.test("the console's warnings are in the message", async (t) => {
  const { w, agent, ask } = await setUp(t, withGates({ pay: PAY }));
  await w.admin.post('/v1/rule-bundles', RULES);
  const payment = { payee: 'Acme', country: 'US', invoice: '1', cents: 5000 };
  const first = await ask(payment, '/payments');
  t.match(textOf(first.message), 'New payee: no request of this kind has been sent for "Acme".');
  t.match(textOf(first.message), `Warning from a spend rule (flag): ${(await first.read()).findings[0].message}`);

  await w.approve({ approvalIds: [first.id] });
  await agent.post('/payments', payment);
  const again = textOf((await ask(payment, '/payments')).message);
  t.match(again, /Warning: The same request was just sent.*\$50\.00, from billing/);
  t.match(again, 'Paid before: "Acme", last $50.00');
  t.match(textOf((await ask({ ...payment, cents: undefined }, '/payments')).message), /Warning: .* cannot be read/);
});

await t.test('the other items of the queue are announced with a link', async (t) => {
  const { slack, w } = await setUp(t);
  await w.admin.post('/v1/rule-bundles', RULES);
  const { id } = await w.admin.post('/v1/events', cardEvent({ vendor: '<!here>' }));
  const message = await slack.messageAbout(id, /An event needs review/);
  t.strictSame([buttonsOf(message), message.blocks[1].text.text], [[], 'Flagged: $10.00 to &lt;!here&gt;']);
});
