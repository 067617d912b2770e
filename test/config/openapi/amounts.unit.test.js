import t from 'tap';
import { documentWith, imported, INTEGER, object, suggested, taking, TEXT } from '../../support/openapi.js';

const CENTS = { type: 'integer', description: 'In the smallest currency unit.' };
const MONEY = object({ amount: CENTS, currency: TEXT });
const USD = { currency: 'USD' };
const gateOf = (at, properties, required, options = USD) =>
  suggested(at, taking(object(properties, required)), options);

await t.test('a figure that may not be what is paid gives no amount and no bands', async (t) => {
  for (const [at, properties, required] of [
    ['POST /intents/{id}/capture', { amount_to_capture: CENTS, application_fee_amount: CENTS }],
    ['POST /intents/{id}/capture', { application_fee_amount: CENTS }],
    ['POST /payments', { fee_amount: CENTS }, ['fee_amount']],
    ['POST /accounts/{id}', { email: TEXT, profile: object({ monthly_estimated_revenue: MONEY }) }],
    ['POST /messages', { To: TEXT, MaxPrice: { type: 'number' } }],
    ['POST /payments', { max_amount: CENTS }, ['max_amount']],
    ['POST /charges/{id}', { amount: CENTS, customer: TEXT }],
    ['PATCH /orders/{id}', { total: CENTS, address: TEXT }],
    ['POST /payments', { amount: CENTS, total: CENTS }],
    ['POST /payments', { amount: CENTS, tax: CENTS }, ['amount', 'tax']],
    ['POST /payments', { amount: CENTS, quantity: INTEGER }, ['amount', 'quantity']],
    ['POST /payments', { amount: CENTS, source_currency: TEXT, target_currency: TEXT }],
  ]) {
    const { amount, bands, risk, notes } = await gateOf(at, properties, required);
    t.strictSame([amount, bands, risk], [undefined, undefined, 'high'], `${at} ${Object.keys(properties).join()}`);
    t.match(notes, /No amount is declared/);
  }
  const parameters = [{ name: 'tip', in: 'query', schema: INTEGER }];
  t.equal(
    (await suggested('POST /payments', taking(object({ amount: CENTS }), { parameters }), USD)).amount,
    undefined,
  );
});

await t.test('an amount that may not be the whole payment has no bands', async (t) => {
  for (const [properties, required] of [
    [{ amount_to_capture: CENTS }],
    [{ price: CENTS }, ['price']],
    [{ amount: CENTS, interval: TEXT }, ['amount']],
  ]) {
    const { amount, bands } = await gateOf('POST /payments', properties, required);
    t.strictSame([amount.field, bands], [Object.keys(properties)[0], undefined]);
  }
  t.ok((await gateOf('POST /refunds', { refund_amount: CENTS }, ['refund_amount'])).bands);
});

await t.test('every other figure beside an amount is undeclared, so that it takes a person', async (t) => {
  const rivals = { tip_money: MONEY, gratuity: TEXT, shipping_cost: TEXT, quantity: INTEGER, extra: INTEGER };
  const gate = await gateOf('POST /payments', { ...rivals, amount_money: MONEY, customer_id: INTEGER }, [
    'amount_money',
  ]);
  t.hasStrict(gate, {
    amount: { field: 'amount_money.amount', currency_field: 'amount_money.currency' },
    bands: { low: 5000 },
  });
  t.strictSame(gate.binds, ['customer_id', 'tip_money.currency', 'amount_money.amount', 'amount_money.currency']);
});

await t.test('an integer has the units that the document or the person states, or none', async (t) => {
  const unitsOf = async (schema, options) => {
    const { amount } = await gateOf('POST /charges', { amount: schema }, [], { ...USD, ...options });
    return amount && (amount.decimal ? 'whole' : 'minor');
  };
  const saying = (description, type = 'integer') => ({ type, description });
  for (const [schema, options, expected] of [
    [INTEGER, {}, undefined],
    [{ type: 'string', format: 'int64' }, {}, undefined],
    [saying('In cents, not in dollars.'), {}, undefined],
    [saying('In micros.'), { units: 'minor' }, undefined],
    [INTEGER, { units: 'minor' }, 'minor'],
    [INTEGER, { units: 'whole' }, 'whole'],
    [INTEGER, { currency: 'JPY' }, 'whole'],
    [saying('In cents.', 'number'), {}, 'minor'],
    [saying('In whole dollars.'), { units: 'minor' }, 'whole'],
    [{ type: 'number' }, { units: 'minor' }, 'whole'],
  ]) {
    t.equal(await unitsOf(schema, options), expected, JSON.stringify([schema, options]));
  }

  const document = documentWith({ '/charges': { post: taking(object({ amount: INTEGER })) } });
  const told = await imported(document, { earlier: await imported(document, USD), units: 'minor' });
  const again = await imported(document, { earlier: told });
  t.strictSame(again.gate('POST /charges').amount, { field: 'amount', currency: 'USD', minor_units: 2 });
});
