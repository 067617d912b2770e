import t from 'tap';
import { stringify } from 'yaml';
import { startCountersign } from '../../support/countersign.js';
import { writeFiles } from '../../support/folders.js';
import { cardEvent, firedIn, SAMPLE } from '../../support/rules.js';
import { PAY } from '../../support/skills.js';

const countersign = await startCountersign(t);

const CAP = { id: 'cap', kind: 'amount_cap', amount: 5000, currency: 'USD', severity: 'flag' };
const bundleOf = (version, ...rules) => ({ version, rules });
const versionsIn = async ({ admin }) =>
  (await admin.list('/v1/rule-bundles')).map(({ version, active }) => (active ? `${version} (active)` : version));
const judge = ({ admin }, more) => admin.post('/v1/events', cardEvent(more));

await t.test('the newest bundle is the active one, and a published one never changes', async (t) => {
  const w = await countersign.workspace(t);
  const first = await w.admin.post('/v1/rule-bundles', bundleOf('b', CAP));
  await w.admin.post('/v1/rule-bundles', bundleOf('a', { ...CAP, enabled: false }));
  t.has(await judge(w, { amount: 5001 }), { verdict: 'allow', rules_version: 'a' });

  t.match(await w.admin.call('POST', '/v1/rule-bundles', bundleOf('b')), { status: 409, text: /Give a new version/ });
  t.strictSame(await w.admin.get('/v1/rule-bundles/b'), { ...first, active: false });
  t.strictSame(await versionsIn(w), ['a (active)', 'b']);
  t.equal((await w.admin.list('/v1/audit-log?action=rules.published')).length, 2);
  await t.rejects(countersign.sql.query(`update rule_bundles set content = '{}'`));
});

await t.test('only someone who may delegate publishes a bundle', async (t) => {
  const w = await countersign.workspace(t);
  const person = await w.person('approver', 'operator');
  t.equal((await person.call('POST', '/v1/rule-bundles', SAMPLE)).status, 403);
  t.strictSame(await versionsIn(w), []);
});

await t.test('codes are taken as people type them, and kept in one form', async (t) => {
  const w = await countersign.workspace(t);
  const bundle = await w.admin.post('/v1/rule-bundles', {
    version: 7,
    usd_per_unit: { gbp: 1.27 },
    rules: [
      { ...CAP, currency: 'gbp', mccs: [4511, '742', '3000 - 3299'], severity: 'Flag' },
      { id: 'geo', kind: 'GEO_BLOCK', countries: ['ir', 'PRK'], severity: 'deny' },
    ],
  });
  t.has(bundle, {
    version: '7',
    usd_per_unit: { GBP: '1.27' },
    rules: [{ currency: 'GBP', mccs: ['4511', '0742', '3000-3299'], severity: 'flag' }, { countries: ['IR', 'KP'] }],
  });
  t.strictSame(firedIn(await judge(w, { amount: 6351, mcc: 742, country: 'kp' })), ['cap', 'geo']);
});

await t.test('a bad rule refuses the whole bundle, naming the rule and the field', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/rule-bundles', bundleOf('good', CAP));
  const late = { kind: 'after_hours', from: '07:00', to: '22:00', severity: 'flag' };
  for (const [rule, field] of [
    [{ ...CAP, amount: 50.5 }, 'amount'],
    [{ ...CAP, currency: 'EUR' }, 'currency'],
    [{ ...CAP, severity: undefined }, 'severity'],
    [{ ...CAP, mccs: [] }, 'mccs'],
    [{ ...CAP, mcc: [4511] }, 'mcc'],
    [{ ...CAP, kind: 'vendor_block' }, 'kind'],
    [{ kind: 'geo_block', countries: ['UK'], severity: 'deny' }, 'countries'],
    [{ ...late, timezone: '+08:00' }, 'timezone'],
    [{ ...late, to: '7:00' }, 'to'],
  ]) {
    const { status, json } = await w.admin.call('POST', '/v1/rule-bundles', bundleOf('bad', CAP, { ...rule, id: 'x' }));
    t.match({ status, ...json }, { status: 400, message: new RegExp(`rules\\[1\\].*${field}.*in the rule "x"`) });
  }
  await t.rejects(w.admin.post('/v1/rule-bundles', bundleOf('bad', CAP, CAP)), /400.*the same id/);
  await t.rejects(w.admin.post('/v1/rule-bundles', bundleOf('bad', ...Array(501).fill(CAP))), /400.*at most 500/);
  t.strictSame(await versionsIn(w), ['good (active)']);
});

await t.test('a draft run shows what a bundle would change, and stores nothing', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/rule-bundles', SAMPLE);
  const [big, betting, receipted, small] = [{ amount: 6000 }, { mcc: 7995 }, { amount: 20_000 }, {}].map(cardEvent);
  const receipt = { id: 'r', kind: 'receipt', event_id: receipted.id, ocr_confidence: 1, at: receipted.at };
  await w.admin.post('/v1/events', [big, betting, receipted, small, receipt]);
  const stored = await w.admin.list('/v1/decisions');

  const draft = bundleOf('draft', CAP, { id: 'proof', kind: 'receipt_required', amount: 6000, currency: 'USD' });
  t.has(await w.admin.post('/v1/rule-bundles/preview', draft), {
    events: 4,
    changed: 3,
    verdicts: { allow: { before: 3, after: 2 }, flag: { before: 0, after: 2 }, deny: { before: 1, after: 0 } },
    items: [
      { event_id: receipted.id, added: ['cap'] },
      { event_id: betting.id, cleared: ['block-gambling'] },
      { event_id: big.id, added: ['cap', 'proof'] },
      { event_id: small.id, changed: false },
    ],
  });
  t.has(await w.admin.post('/v1/rule-bundles/preview', SAMPLE), { events: 4, changed: 0 });
  t.has(await w.admin.post('/v1/rule-bundles/preview?limit=1', draft), { events: 1, changed: 0 });
  await t.rejects(w.admin.post('/v1/rule-bundles/preview', bundleOf('bad', { ...CAP, amount: -1 })), /400.*amount/);
  t.strictSame([await w.admin.list('/v1/decisions'), await versionsIn(w)], [stored, ['2026.05 (active)']]);
});

await t.test('a bundle from a file', async (t) => {
  const save = (text) => writeFiles(countersign.files.folder, { 'rules.yaml': text });
  const reload = (bundle) => (save(stringify(bundle)), countersign.reload());
  save(stringify(bundleOf('one', CAP)));
  const w = await countersign.workspace(t, { rule_bundle: 'rules.yaml' });

  await t.test('is the active one, and the API publishes none', async (t) => {
    t.has(await judge(w, { amount: 5001 }), { verdict: 'flag', rules_version: 'one' });
    t.match(await w.admin.call('POST', '/v1/rule-bundles', SAMPLE), { status: 409, text: /rule_bundle file/ });
    t.strictSame(await w.admin.get('/v1/rule-settings'), { active_version: 'one', from_file: true, drafts: false });
  });

  await t.test('is the same bundle when it is only written another way', async (t) => {
    const rule = '{ severity: flag, currency: usd, amount: 5000, kind: amount_cap, id: cap }';
    save(`\ufeff# Ours.\r\nrules:\r\n  - ${rule}\r\n\r\nversion: one\r\n`);
    await countersign.reload();
    t.equal((await w.admin.list('/v1/audit-log?action=rules.published')).length, 1);
  });

  await t.test('that is faulty, or changed under its version, leaves the old configuration whole', async (t) => {
    w.settings.agents.newcomer = {};
    await t.rejects(reload(bundleOf('one')), /rules\.yaml: version "one" is already published.*new version/);
    await t.rejects(reload(bundleOf('two', { ...CAP, amount: 'lots' })), /rules\.yaml:5: .*amount.*rule "cap"/);
    await t.rejects(reload(bundleOf(2027.1, CAP)), /rules\.yaml:1: .*in quotes/);
    save('');
    await t.rejects(countersign.reload(), /rules\.yaml/);
    t.has(await judge(w, { amount: 5001 }), { verdict: 'flag', rules_version: 'one' });
    t.equal((await w.admin.call('GET', '/v1/agents/newcomer')).status, 404);
  });

  await t.test('can move to a new version, and back to an old one', async (t) => {
    await reload(bundleOf('two'));
    t.strictSame(await versionsIn(w), ['two (active)', 'one']);
    await reload(bundleOf('one', CAP));
    t.strictSame(await versionsIn(w), ['two', 'one (active)']);
  });

  await t.test('stays in force when the file is no longer named, until the API publishes another', async (t) => {
    delete w.settings.rule_bundle;
    await countersign.reload();
    t.has(await judge(w, { amount: 5001 }), { verdict: 'flag', rules_version: 'one' });
    t.has(await w.admin.post('/v1/rule-bundles', SAMPLE), { active: true });
  });
});

await t.test('facts that no rule could read are a fault in their skill', async (t) => {
  const w = await countersign.workspace(t, { skills: { payments: { gates: { pay: PAY } } } });
  const { gates } = countersign.files.skills[w.skillIds.payments];
  for (const [facts, fault] of [
    [{ vendor: 'supplier' }, /pay\.md:\d+: .*"supplier" must be in binds/],
    [{ contry: 'country' }, /pay\.md:\d+: .*contry/],
    [{ country: null }, /pay\.md:\d+: .*country/],
    [['payee'], /pay\.md:\d+: .*facts/],
    [null, /pay\.md:\d+: .*facts/],
    [{}, /pay\.md:\d+: .*facts/],
  ]) {
    gates.pay = { ...PAY, facts };
    await t.rejects(countersign.reload(), fault, JSON.stringify(facts));
  }
});

await t.test('a fact can be a path parameter or a header', async (t) => {
  const facts = { mcc: 'category', country: 'header:X-Country' };
  const order = {
    requires: 'order',
    matches: 'POST /orders/{category}',
    binds: ['category', 'header:X-Country'],
    facts,
  };
  const w = await countersign.workspace(t, { skills: { shop: { gates: { order } } } });
  await w.admin.post('/v1/rule-bundles', SAMPLE);
  const explain = (path, country) =>
    w.admin.post('/v1/explain', {
      agent_id: 'billing',
      method: 'POST',
      url: w.upstream.url + path,
      headers: { 'x-country': country },
    });
  t.strictSame(firedIn((await explain('/orders/7995', 'ir')).gates[0]), ['block-gambling', 'geo-sanctions']);
  t.has(await explain('/orders/5734', 'gb'), { reason: 'no_policy' });
});
