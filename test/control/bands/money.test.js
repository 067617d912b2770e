import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { charges, outcomes, penceSent } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const BANDS = '/v1/approval-bands';
const [OVER_RISK, OVER_TOTAL] = ['over_max_risk', 'over_daily_total'];

/** A charge at POST /NAME, with no bands or floor of its own. Its amount is still called `pence`. */
const chargeAt = (name, currency, minor_units) => ({
  ...CHARGE,
  matches: `POST /${name}`,
  amount: { field: 'pence', currency, minor_units },
  bands: undefined,
  floor: undefined,
});
const NAMING_ITS_CURRENCY = {
  ...CHARGE,
  binds: [...CHARGE.binds, 'currency'],
  amount: { ...CHARGE.amount, currency_field: 'currency' },
};
const withGates = (t, gates) => countersign.workspace(t, { skills: { payments: { gates } } });
const chargesOf = (w) => ({ skill_id: w.skillIds.payments, requires: 'charge', matches: 'POST /charges' });
const inForce = async (w, matches = 'POST /charges') =>
  (await w.admin.get(BANDS)).operations.find((each) => each.matches === matches);

/** The approval that each body raises. */
async function asked(w, bodies, path = '/charges') {
  const agent = await w.withKey();
  const approvals = [];
  for (const body of bodies) approvals.push(await w.approvalOf(await agent.post(path, body)));
  return approvals;
}
const risksOf = async (...args) => (await asked(...args)).map(({ risk }) => risk);

await t.test('a request takes the lowest band that its amount is below, and above them the base risk', async (t) => {
  const w = await countersign.workspace(t);
  const amounts = charges(0, 4999, 5000, 19_999, 20_000);
  t.strictSame(await risksOf(w, amounts), ['low', 'low', 'medium', 'medium', 'high']);
  await w.policy({ selector: 'risk', max_risk: 'medium' });
  await outcomes(await w.withKey(), amounts);
  t.strictSame(penceSent(w), [0, 4999, 5000, 19_999]);
});

await t.test('an amount that cannot be trusted takes the base risk, and is not shown as money', async (t) => {
  const w = await countersign.workspace(t);
  const written = ['"1"', '1.0', '1e0', 'null', '9223372036854775808'].map((pence) => `{"pence":${pence}}`);
  for (const approval of await asked(w, [...written, { account: 'a' }]))
    t.hasStrict(approval, { risk: 'high', money: null });

  await w.policy({ max_risk: 'medium', conditions: [{ field: 'pence', op: '>', value: -100 }] });
  t.strictSame(await outcomes(await w.withKey(), charges(-1)), [OVER_RISK], 'nor is a negative amount low');
  t.strictSame(w.sent(), []);
});

await t.test('with currency_field, only exactly the declared currency is banded or totalled', async (t) => {
  const w = await withGates(t, { charge: NAMING_ITS_CURRENCY });
  const others = ['USD', 'gbp', 'GBP ', ['GBP'], null, undefined].map((currency) => ({ pence: 1, currency }));
  const policy = await w.policy({ max_risk: 'medium' });
  const agent = await w.withKey();
  t.strictSame(new Set(await outcomes(agent, others)), new Set([OVER_RISK]));
  await w.edit(policy, { max_risk: null, daily_totals: { GBP: 1000, USD: 1000 } });
  t.strictSame(new Set(await outcomes(agent, others)), new Set(['conditions_not_met']));
  await agent.post('/charges', { pence: 1, currency: 'GBP' });
  t.strictSame(w.sent(), ['{"pence":1,"currency":"GBP"}']);
});

await t.test('a floor raises a request above its base risk, from the floor itself', async (t) => {
  const w = await withGates(t, {
    charge: { ...CHARGE, risk: 'low', bands: undefined, floor: { medium: 100, high: 900 } },
  });
  t.strictSame(await risksOf(w, charges(99, 100, 899, 900)), ['low', 'medium', 'medium', 'high']);
  await w.policy({ max_risk: 'low' });
  await outcomes(await w.withKey(), charges(99, 100, 900));
  t.strictSame(penceSent(w), [99]);
});

await t.test('an amount that cannot be trusted never slips under a floor above the base risk', async (t) => {
  const w = await withGates(t, { charge: { ...NAMING_ITS_CURRENCY, risk: 'medium', bands: { low: 5000 } } });
  const conditions = [
    { field: 'pence', op: '>', value: -1e9 },
    { field: 'currency', op: 'in', value: ['GBP', 'gbp'] },
  ];
  const policy = await w.policy({ max_risk: 'medium', conditions });
  const agent = await w.withKey();
  const past = [
    { pence: 900_000, currency: 'GBP' },
    { pence: 900_000, currency: 'gbp' },
    { pence: -900_000, currency: 'GBP' },
  ];
  t.strictSame(
    await outcomes(agent, past),
    past.map(() => OVER_RISK),
  );
  t.strictSame(w.sent(), []);
  await w.edit(policy, { max_risk: 'high' });
  t.strictSame(
    await outcomes(agent, past),
    past.map(() => 'sent'),
  );
});

await t.test("an operation's bands win over its currency's, and those over the skill's, each whole", async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ max_risk: 'medium' });
  const agent = await w.withKey();
  const isBoundedAt = async (pence, source) => {
    t.strictSame(await outcomes(agent, charges(pence - 1, pence)), ['sent', OVER_RISK], source);
    t.equal((await inForce(w)).source, source);
  };
  const own = await w.admin.put(BANDS, { ...chargesOf(w), bands: { low: 100 } });
  t.has(own, { reached: true, bands_money: { low: { display: '£1.00' } } });
  const currency = await w.admin.put(BANDS, { currency: 'GBP', bands: { low: 1, medium: 2 } });
  t.has(await w.admin.put(BANDS, { currency: 'GBP', bands: { medium: 50_000 } }), { id: currency.id });
  await isBoundedAt(100, 'operation');
  await w.admin.delete(`${BANDS}/${own.id}`);
  await isBoundedAt(50_000, 'currency');
  await w.admin.delete(`${BANDS}/${currency.id}`);
  await isBoundedAt(20_000, 'skill');
  t.strictSame(penceSent(w), [99, 49_999, 19_999]);
});

await t.test('a band says nothing of another currency, another workspace, or a gate with no amount', async (t) => {
  const plain = { requires: 'charge', matches: 'POST /plain', binds: ['account', 'pence'], numbers: ['pence'] };
  const w = await withGates(t, { charge: CHARGE, dollars: chargeAt('dollars', 'USD', 2), plain });
  const other = await countersign.workspace(t);
  const { id } = await w.admin.put(BANDS, { currency: 'GBP', bands: { low: 90_000 } });
  t.strictSame(await risksOf(w, charges(80_000)), ['low']);
  t.strictSame(await risksOf(w, charges(1), '/dollars'), ['high']);
  t.strictSame(await risksOf(w, charges(1), '/plain'), ['high']);
  t.strictSame(await risksOf(other, charges(80_000)), ['high']);
  t.equal((await other.admin.call('DELETE', `${BANDS}/${id}`)).status, 404);
});

await t.test('bands that cannot stand are refused, naming the field, and nothing is written', async (t) => {
  const medium = { ...chargeAt('medium', 'EUR', 0), risk: 'medium', floor: { high: 100 } };
  const w = await withGates(t, { ...GATES, medium });
  for (const [body, message] of [
    [{ ...chargesOf(w), bands: { low: 500_001 } }, /bands\.low: can be at most £5,000, because a fixed rule/],
    [{ currency: 'GBP', bands: { medium: 500_001 } }, /bands\.medium: can be at most £5,000, .* counts charges/],
    [{ currency: 'EUR', bands: { low: 10_100 } }, /bands\.low: can be at most €100,/],
    [{ currency: 'GBP', bands: { low: 5, medium: 5 } }, /bands\.medium: must be above the low band/],
    [{ currency: 'GBP', bands: { low: 0 } }, /bands\.low: must be above zero/],
    [{ currency: 'GBP', bands: { low: 49.99 } }, /bands\.low/],
    [{ currency: 'GBP', bands: { high: 5 } }, /unknown key "high"/],
    [{ currency: 'GPB', bands: { low: 5 } }, /currency: GPB is not a known currency/],
    [{ ...chargesOf(w), matches: 'POST /medium', bands: { medium: 5 } }, /bands\.medium: .* below the risk/],
    [{ ...chargesOf(w), requires: 'archive', matches: GATES.archive.matches, bands: { low: 5 } }, /has an amount/],
    [{ ...chargesOf(w), currency: 'GBP', bands: { low: 5 } }, /give either/],
  ]) {
    t.match(await w.admin.call('PUT', BANDS, body), { status: 400, json: { message } }, JSON.stringify(body));
  }
  const atTheFloor = { currency: 'GBP', bands: { low: 500_000 } };
  t.equal((await (await w.person('approver')).call('PUT', BANDS, atTheFloor)).status, 403);
  t.strictSame((await w.admin.get(BANDS)).items, []);
  t.equal((await w.admin.call('PUT', BANDS, atTheFloor)).status, 200);
});

for (const source of ['currency', 'operation']) {
  await t.test(`bands for one ${source} are held at a floor that moved after they were written`, async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.put(BANDS, {
      ...(source === 'currency' ? { currency: 'GBP' } : chargesOf(w)),
      bands: { low: 400_000 },
    });
    t.has(await inForce(w), { source, held_at_floor: false });
    countersign.files.skills[w.skillIds.payments].gates = { charge: { ...CHARGE, floor: { high: 30_000 } } };
    await countersign.reload();
    t.has(await inForce(w), { source, held_at_floor: true, effective: { low: { display: '£300.00' } } });
    await w.policy({ max_risk: 'medium' });
    t.strictSame(await outcomes(await w.withKey(), charges(29_999, 30_000)), ['sent', OVER_RISK]);
    t.strictSame(penceSent(w), [29_999]);
  });
}

await t.test("an operation's bands keep their worth when its units change, and end with its currency", async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.put(BANDS, { ...chargesOf(w), bands: { low: 5050 } });
  const countIn = (currency, units) => {
    countersign.files.skills[w.skillIds.payments].gates = { charge: chargeAt('charges', currency, units) };
    return countersign.reload();
  };
  await countIn('GBP', 0);
  t.strictSame(await risksOf(w, charges(49, 50, 5000)), ['low', 'high', 'high']);
  await countIn('KWD', 2);
  t.strictSame(await risksOf(w, charges(1)), ['high']);
  t.has(await w.admin.list(BANDS), [{ reached: false, bands_money: { low: { display: '£50.50' } } }]);
  await w.admin.put(BANDS, { ...chargesOf(w), bands: { low: 10 } });
  t.strictSame(await risksOf(w, charges(9)), ['low']);
});

await t.test('a daily total spans every operation in its currency, and each currency has its own', async (t) => {
  const gates = { ...GATES, more: chargeAt('more', 'GBP', 2), yen: chargeAt('yen', 'JPY', 0) };
  const w = await withGates(t, gates);
  const policy = await w.policy({ selector: 'risk', max_risk: 'high', daily_totals: { GBP: 1000, JPY: 500 } });
  const agent = await w.withKey();
  t.strictSame(await outcomes(agent, charges(600, 401)), ['sent', OVER_TOTAL]);
  t.strictSame(await outcomes(agent, charges(402, 400, 1), '/more'), [OVER_TOTAL, 'sent', OVER_TOTAL]);
  t.strictSame(await outcomes(agent, charges(501, 500), '/yen'), [OVER_TOTAL, 'sent']);
  t.equal(
    (await agent.post('/wallets/w/payouts', { invoice: 'i', cents: 1 })).reason,
    'no_policy',
    'no total in euros',
  );
  t.strictSame(penceSent(w), [600, 400, 500]);
  t.equal((await agent.send('DELETE', '/messages/1')).status, 200, 'what moves no money is covered as before');

  const { usage } = await w.admin.get(`/v1/approval-policies/${policy.id}`);
  t.strictSame(usage.flatMap(({ used_money }) => used_money?.display ?? []).toSorted(), ['£10.00', '¥500']);
  await countersign.shiftClock(t, '24 hours');
  t.strictSame(await outcomes(agent, charges(1000, 2)), ['sent', OVER_TOTAL]);
});

await t.test('a daily total in a misspelt currency, or given twice, is refused', async (t) => {
  const w = await countersign.workspace(t);
  await t.rejects(w.policy({ daily_totals: { GPB: 5 } }), /400.*daily_totals\.GPB/);
  await t.rejects(w.policy({ daily_totals: { GBP: 0 } }), /400.*daily_totals\.GBP: must be above zero/);
  await t.rejects(w.policy({ daily_totals: { GBP: 5, gbp: 500 } }), /400.*daily_totals.*twice/);
  t.strictSame((await w.policy({ daily_totals: { gbp: 5 } })).daily_totals, { GBP: 5 });
});

// The figure of 1,550 is in the currency's ISO 4217 units. The last two columns are in the operation's.
for (const [currency, units, band, total] of [
  ['GBP', 0, 15, 15],
  ['GBP', 4, 155_000, 155_000],
  ['JPY', 0, 1550, 1550],
  ['JPY', 2, 155_000, 155_000],
  ['KWD', 3, 1550, 1550],
  ['KWD', 1, 15, 15],
]) {
  await t.test(`a band and a total in ${currency} reach an operation with ${units} minor units`, async (t) => {
    const w = await withGates(t, { charge: chargeAt('charges', currency, units) });
    await w.admin.put(BANDS, { currency, bands: { low: 1550 } });
    t.strictSame(await risksOf(w, charges(band - 1, band)), ['low', 'high']);
    await w.policy({ daily_totals: { [currency]: 1550 } });
    t.strictSame(await outcomes(await w.withKey(), charges(total + 1, total, 1)), [OVER_TOTAL, 'sent', OVER_TOTAL]);
    t.strictSame(penceSent(w), [total]);
  });
}

await t.test('a fraction of a penny counts as a penny, and a band under one unit makes nothing low', async (t) => {
  const w = await withGates(t, { charge: chargeAt('charges', 'GBP', 4), pounds: chargeAt('pounds', 'GBP', 0) });
  await w.admin.put(BANDS, { currency: 'GBP', bands: { low: 99 } });
  await w.policy({ max_risk: 'low', daily_totals: { GBP: 3 } });
  const agent = await w.withKey();
  t.strictSame(await outcomes(agent, charges(0), '/pounds'), [OVER_RISK]);
  t.strictSame(await outcomes(agent, charges(1, 101, 2)), ['sent', 'sent', OVER_TOTAL]);
  t.strictSame(penceSent(w), [1, 101]);
});

await t.test('the API writes money as money, exactly', async (t) => {
  const gates = {
    charge: CHARGE,
    yen: chargeAt('yen', 'JPY', 0),
    dinars: chargeAt('dinars', 'KWD', 3),
    coins: chargeAt('coins', 'ZZZ', 4),
  };
  const w = await withGates(t, gates);
  const shown = async (...args) => (await asked(w, ...args)).map(({ money }) => money.display.replace('\u00a0', ' '));
  t.strictSame(await shown([...charges(5, 123_456, -50), '{"pence":9223372036854775807}']), [
    '£0.05',
    '£1,234.56',
    '-£0.50',
    '£92,233,720,368,547,758.07',
  ]);
  t.strictSame(await shown(charges(1500), '/yen'), ['¥1,500']);
  t.strictSame(await shown(charges(1500), '/dinars'), ['KWD 1.500']);
  t.strictSame(await shown(charges(1500), '/coins'), ['ZZZ 0.1500']);
  const units = (await w.admin.get(BANDS)).currencies.map(({ currency, minor_units }) => `${currency} ${minor_units}`);
  t.strictSame(units, ['GBP 2', 'JPY 0', 'KWD 3', 'ZZZ 2']);

  const policy = await w.policy({ daily_totals: { GBP: 50_000 }, sum_per_day: { field: 'pence', max: 700 } });
  t.match(policy.summary, '£7 a day and £500 a day');
  t.strictSame(policy.daily_totals_money, [{ amount: 50_000, currency: 'GBP', minor_units: 2, display: '£500.00' }]);
  await outcomes(await w.withKey(), charges(250));
  t.match(await w.records(), [{ money: { amount: 250, display: '£2.50' } }]);
});
