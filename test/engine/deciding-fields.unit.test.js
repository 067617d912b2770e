import t from 'tap';
import { decidingFieldsOf, payeeFieldsOf } from '#src/engine/deciding-fields.js';
import { labelOf } from '#src/engine/labels.js';

const amount = { field: 'cents', currency: 'EUR', minor_units: 2, currency_field: 'currency' };
const gate = (binds, rest) => ({ matches: 'POST /wallets/{wallet}/payouts', binds, ...rest });
const declared = (fields) => fields.filter((field) => !field.startsWith('batch:'));

await t.test('a field with no label is named in words', async (t) => {
  for (const [field, label] of Object.entries({
    '[].to[]': 'To',
    'transfer_data[destination]': 'Transfer data destination',
    'input.pullRequestId': 'Pull request id',
    'header:Stripe-Account': 'Stripe account',
    'batch:size': 'Items in the batch',
    '[]': '[]',
  })) {
    t.equal(labelOf({}, field), label);
  }
  t.equal(labelOf({ show: [{ field: 'ref', label: 'Supplier' }] }, 'ref'), 'Supplier');
});

await t.test('the payee is what the skill says, or else the fields that are named like one', async (t) => {
  t.strictSame(payeeFieldsOf(gate(['customer', 'ref'], { payee: ['ref'] })), ['ref']);
  t.strictSame(payeeFieldsOf(gate(['customer'], { payee: [] })), []);
  t.strictSame(payeeFieldsOf(gate(['from', 'to[]', 'bcc[]', 'total'])), ['to[]', 'bcc[]']);
  t.strictSame(payeeFieldsOf(gate(['shop', 'account'], { facts: { vendor: 'shop' }, amount })), ['shop']);
  t.strictSame(payeeFieldsOf(gate(['account', 'cents'], { amount })), ['account']);
  t.strictSame(payeeFieldsOf(gate(['account'], { amount, matches: 'POST /{account}/payouts' })), []);
});

await t.test('a row has every field but the money, and a show list cannot hide a recipient', async (t) => {
  const binds = ['wallet', 'cents', 'currency', 'invoice', 'iban', 'fee'];
  t.strictSame(declared(decidingFieldsOf(gate(binds, { amount }))), ['iban', 'wallet', 'invoice', 'fee']);
  const show = [{ field: 'invoice', label: 'Invoice' }];
  t.strictSame(declared(decidingFieldsOf(gate(binds, { show, must_test: ['fee'] }))), ['invoice', 'iban', 'fee']);
});
