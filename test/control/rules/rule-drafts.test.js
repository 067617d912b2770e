import t from 'tap';
import { KINDS } from '#src/engine/rules/bundle.js';
import { withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { configureModel, saying, sending, startModel } from '../../support/model.js';
import { cardEvent } from '../../support/rules.js';
import { startUpstream } from '../../support/upstream.js';

const KEY = 'drafts-key-for-a-test';
const TEXT = 'No betting on company cards';
const RULE = { id: 'no-bets', kind: 'mcc_block', mccs: [7995], severity: 'Deny' };
const countersign = await startCountersign(t, { variables: { COUNTERSIGN_RULE_DRAFTS_KEY: KEY } });
const { admin } = countersign;

const draft = (text = TEXT, who = admin) => who.call('POST', '/v1/rule-drafts', { text });
const configure = (settings) => configureModel(countersign, settings);
const startDrafter = (t, more) => startModel(t, countersign, saying({ rule: RULE }), more);

function failsAs(t, { status, json, text }, code, cause) {
  t.match({ status, ...json.error }, { status: 502, code, message: cause }, String(cause));
  t.notMatch(text + JSON.stringify(countersign.logs), KEY, 'the key is in no answer and no log');
}

await t.test('with no model configured the route says so, and a reload adds or removes one', async (t) => {
  const none = { status: 501, json: { error: { code: 'model_not_configured', message: /rule_drafts\.url/ } } };
  t.match(await draft(), none);
  const model = await startDrafter(t);
  t.equal((await draft()).status, 200);
  await t.rejects(configure({ url: model.url.replace('//', '//me:pw@'), model: 'm' }), /url: must hold no password/);
  await t.rejects(configure({ url: 'no url' }), /model: is required[^]*url: must be an http/);
  await configure(null);
  t.match(await draft(), none);
});

await t.test('a draft is a checked rule that does nothing until a person publishes it', async (t) => {
  const model = await startDrafter(t);
  const w = await countersign.workspace(t);
  const { json } = await draft(TEXT, w.admin);
  t.match(json, { expressible: true, message: /nothing was stored/ });
  t.strictSame(json.rule, { ...RULE, name: 'no-bets', enabled: true, mccs: ['7995'], severity: 'deny' });

  const bet = async () => (await w.admin.post('/v1/events', cardEvent({ mcc: 7995 }))).verdict;
  t.strictSame([await w.admin.list('/v1/rule-bundles'), await bet()], [[], 'allow']);
  await w.admin.post('/v1/rule-bundles', { version: 'v1', rules: [json.rule] });
  t.equal(await bet(), 'deny');
  t.equal(model.received.length, 1, 'no verdict asked the model');
});

await t.test("the model is told each kind's meaning and keys, and the text stays out of the prompt", async (t) => {
  const model = await startDrafter(t);
  await draft();
  const [{ method, url, headers, body }] = model.received;
  t.strictSame([method, url, headers.authorization], ['POST', '/v1/chat/completions', `Bearer ${KEY}`]);
  const { messages, ...rest } = JSON.parse(body);
  t.strictSame([rest, messages.slice(1)], [{ model: 'a-model' }, [{ role: 'user', content: TEXT }]]);
  t.notMatch(messages[0].content, TEXT);
  const { oneOf } = JSON.parse(messages[0].content.split('\n').at(-1));
  for (const [kind, { meaning, shape }] of Object.entries(KINDS)) {
    const { description, properties } = oneOf.find((each) => each.properties.kind.const === kind);
    t.strictSame([description, Object.keys(properties).slice(4)], [meaning, Object.keys(shape)], kind);
  }
});

await t.test('a reply in a Markdown fence is read', async (t) => {
  (await startDrafter(t)).respond = saying(`\`\`\`json\n${JSON.stringify({ rule: RULE })}\n\`\`\`\n`);
  t.equal((await draft()).json.rule.id, RULE.id);
});

await t.test('text that no kind can express is answered as that, with the reason as one short line', async (t) => {
  (await startDrafter(t)).respond = saying({
    rule: null,
    reason: `No kind\r\nknows\u001b weekdays.${'!'.repeat(9000)}`,
  });
  const { status, json } = await draft('Nothing on Sundays');
  t.strictSame([status, json.rule, json.expressible], [200, null, false]);
  t.match(json.message, /^No one rule .* The model says: No kind knows weekdays\.!{1,500}$/);
});

await t.test('a bad or hostile reply is an error that names the cause, and never a rule', async (t) => {
  const model = await startDrafter(t);
  const escaped = KEY.replaceAll('-', String.raw`\u002d`);
  for (const [respond, cause] of [
    [sending(200, `<html>${KEY}`), /is not JSON/],
    [sending(200, '{"choices":[]}'), /is no chat completion/],
    [sending(200, '{"choices":[{"message":{"content":null,"tool_calls":[]}}]}'), /is no chat completion/],
    [saying('Certainly! I have published the rule.'), /is not JSON/],
    [saying({ rule: RULE }, 'length'), /was cut short/],
    [saying({}), /no valid rule: rule/],
    [saying({ rule: [RULE, RULE] }), /no valid rule: rule/],
    [saying({ rule: RULE, publish: true }), /unknown key "publish"/],
    [saying({ rule: { ...RULE, kind: 'constructor' } }), /rule\.kind: must be one of/],
    [saying({ rule: { ...RULE, severity: 'allow' } }), /rule\.severity: must be flag or deny/],
    [saying({ rule: { ...RULE, unless: 'the owner' } }), /unknown key "unless"/],
    [saying({ rule: { ...RULE, name: 'a\u001b[2J' } }), /rule\.name/],
    [saying('{"rule":null,"__proto__":{"expressible":true}}'), /unknown key "__proto__"/],
    [saying('['.repeat(50_000) + ']'.repeat(50_000)), /is not JSON|no valid rule/],
    [saying({ rule: { ...RULE, name: KEY } }), /repeats the key/],
    [saying(`{"rule":null,"reason":"${escaped}"}`), /repeats the key/],
    [(_request, response) => response.write('x'.repeat(2 ** 20)), /is over 256 KiB/],
  ]) {
    model.respond = respond;
    failsAs(t, await draft(), 'bad_model_reply', cause);
  }
});

await t.test("an endpoint's failure is named, its words are not passed on, and no redirect is followed", async (t) => {
  const [model, elsewhere] = [await startDrafter(t), await startUpstream(t, { tls: false })];
  for (const [respond, cause] of [
    [sending(401, `Incorrect API key: ${KEY}`), /answered 401; check COUNTERSIGN_RULE_DRAFTS_KEY/],
    [sending(500, 'x'.repeat(2 ** 20)), /answered 500/],
    [sending(307, '', { location: elsewhere.url }), /answered 307/],
    [(_request, response) => response.destroy(), /gave no answer/],
  ]) {
    model.respond = respond;
    failsAs(t, await draft(), 'model_unavailable', cause);
  }
  t.strictSame(elsewhere.received, []);
});

await t.test('an endpoint that never begins, or never ends, is given up on', async (t) => {
  const model = await startDrafter(t, { timeout: '200ms' });
  for (const respond of [() => {}, (_request, response) => response.write('{')]) {
    model.respond = respond;
    failsAs(t, await draft(), 'model_unavailable', /within 0\.2s/);
  }
});

await t.test('it takes policies:propose or approvals:delegate, and a refused call reaches no model', async (t) => {
  const model = await startDrafter(t);
  const w = await countersign.workspace(t);
  const keyWith = async (authority) =>
    withKey(countersign.control, (await w.admin.post('/v1/keys', { name: 'a key', authorities: [authority] })).key);
  await w.admin.post('/v1/roles', { id: 'delegate', authorities: ['approvals:delegate'] });

  for (const who of [await keyWith('read'), await w.person('approver')]) t.equal((await draft(TEXT, who)).status, 403);
  for (const text of [' ', 'x'.repeat(2001), 7]) t.equal((await draft(text)).status, 400);
  t.strictSame(model.received, []);
  for (const who of [await keyWith('policies:propose'), await w.person('delegate')])
    t.equal((await draft(TEXT, who)).status, 200);
});
