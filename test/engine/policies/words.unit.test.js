import t from 'tap';
import { actInWords, conditionInWords, countInWords, sumInWords } from '#src/engine/policies/words.js';
import { bandedGate } from '../../support/policies.js';
import { CHARGE } from '../../support/skills.js';

await t.test('an act is made plural only if it is a noun', async (t) => {
  t.strictSame(
    ['refund', 'push', 'send-email', null].map((act) => actInWords(act, ' by support')),
    ['refunds by support', 'pushes by support', 'requests by support to send email', 'requests by support'],
  );
  t.strictSame(
    [countInWords(1, 'refund'), countInWords(1000n, 'refund'), countInWords(2, 'send-email')],
    ['1 refund', '1,000 refunds', '2 requests'],
  );
});

await t.test('money drops its pence only if it has none', async (t) => {
  t.strictSame(
    [sumInWords(2000, 'GBP'), sumInWords(1250, 'GBP'), sumInWords(1000, 'JPY')],
    ['£20', '£12.50', '¥1,000'],
  );
});

await t.test('a figure is money only where it is the amount, in the currency of the gate', async (t) => {
  const amount = { ...CHARGE.amount, currency_field: 'currency' };
  const { gate } = bandedGate({
    ...CHARGE,
    binds: ['pence', 'seats', 'currency'],
    numbers: ['pence', 'seats'],
    amount,
  });
  const under = (field) => ({ field, op: '<', value: 4100 });
  const inEuros = { field: 'currency', op: '=', value: 'EUR' };
  t.equal(conditionInWords([gate], [], under('pence')), 'Amount is under £41');
  t.equal(conditionInWords([gate], [], under('seats')), 'Seats is under 4,100');
  t.equal(conditionInWords([gate], [inEuros], under('pence')), 'Amount is under 4,100');
  t.equal(conditionInWords([gate], [{ ...inEuros, if_present: true }], under('pence')), 'Amount is under £41');
});
