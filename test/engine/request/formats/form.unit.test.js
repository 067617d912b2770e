import assert from 'node:assert/strict';
import fc from 'fast-check';
import qs from 'qs';
import t from 'tap';
import { plain, readerOfGate } from '../../../support/reading.js';
import { holdsForAll } from '../../../support/seeded.js';

const X = 'POST /x';
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded; charset=UTF-8' };
const r = readerOfGate({
  body: 'form',
  binds: ['amount', 'transfer_data[destination]', 'metadata[order]', 'To[]', 'items[].price'],
  numbers: ['amount', 'items[].price'],
  free: ['metadata[*]', 'expand', 'items[].note'],
});

await t.test('a field is its literal key, and a number only when it is plain digits', async (t) => {
  const body =
    'amount=500&transfer_data%5Bdestination%5D=acct+1&metadata[a]=1&metadata[A]=2&expand[]=x&expand[]=y&b[c]=';
  t.strictSame(r.bound(X, body), { amount: 500, 'transfer_data[destination]': 'acct 1' });
  t.strictSame(r.undeclared(X, body), { 'b[c]': '' });
  const texts = ['0500', '-5', '5.0', '5e2', '+5', ''];
  t.strictSame(
    texts.map((text) => r.bound(X, `amount=${encodeURIComponent(text)}`).amount),
    texts,
  );
  t.strictSame(Object.keys(r.undeclared(X, 'header:x=1')), ['"header:x"']);
});

await t.test('a list is a repeated key, or one with brackets', async (t) => {
  for (const body of ['To=a&To=b', 'To[]=a&To[]=b', 'To[0]=a&To[1]=b'])
    t.strictSame(r.bound(X, body), { 'To[]': ['a', 'b'] });
  t.strictSame(r.bound(X, 'items[0][price]=5&items[1][note]=x'), { 'items[].price': [5, null] });
});

await t.test('two keys that some server reads as one are rejected', async (t) => {
  // prettier-ignore
  r.each(t, 'duplicate_key', X, [
    'amount=1&amount=1', 'amount=1&%61mount=9', 'amount=1&amount[]=9', 'amount[0]=9', 'amount=1&amount[a]=9', 'x=1&x=2',
    'transfer_data.destination=a', 'transfer.data[destination]=a', 'transfer_data[destination]=a&transfer_data=b',
    'To=a&To[]=b', 'To=a&To[0]=b', 'To[0]=a&To[0]=b', 'To[0]=a&To[00]=b', 'items[0][price]=1&items[0][price]=2',
    'metadata[order][]=1', 'metadata[order]=1&metadata[order][a]=2', 'metadata[a]=1&metadata[a]=2', 'a[b]=1&a.b=2',
  ]);
  r.each(t, 'case_duplicate_key', X, [
    'Amount=1',
    'amount=1&AMOUNT=9',
    'metadata[Order]=1',
    'x=1&X=2',
    'a[b]=1&A[c]=2',
    'Expand=1',
  ]);
  r.each(t, 'method_override', X, ['_method=DELETE', '.method=DELETE', '_METHOD[]=PUT']);
});

await t.test('what is not plainly a form is malformed', async (t) => {
  // prettier-ignore
  r.each(t, 'malformed_body', X, [
    '{"amount":1}', 'a=%', 'a=%zz', 'a=%FF', 'a=%ED%A0%80', 'a=%u0041', '=1', '+amount=1', 'amount%00=1', 'amount[=1',
    '[amount]=1', 'a[b]c=1', 'items[][price]=1', '\uFEFFamount=1', Buffer.from('a=é', 'latin1'),
  ]);
});

await t.test('what goes upstream has no character that a server could split on', async (t) => {
  const { body } = r.read(X, 'expand=a;amount=9&&To=%2b1+2&flag');
  t.equal(body.serialised.toString(), 'expand=a%3Bamount%3D9&To=%2b1+2&flag=');
  t.equal(body.contentType, 'application/x-www-form-urlencoded');
});

await t.test('the label chooses only within a list of formats, and the same values are one request', async (t) => {
  const both = readerOfGate({ body: ['json', 'form'], binds: ['channel'], free: ['token'] });
  t.equal(both.key(X, 'channel=c&token=a', FORM), both.key(X, { channel: 'c' }, { 'Content-Type': 'text/plain' }));
  both.each(t, 'malformed_body', X, [{ channel: 'c' }], FORM);
  t.strictSame(r.bound(X, 'amount=1', { 'Content-Type': 'application/json' }), { amount: 1 });
});

await t.test('a form of very many keys is refused', async (t) => {
  r.each(t, 'body_too_large', X, ['To=a&'.repeat(50_001)]);
});

await t.test('two other parsers find in what is sent the values that were tested', async (t) => {
  // prettier-ignore
  const key = fc.constantFrom(
    'amount', 'amount', '%61mount', 'amount[]', 'transfer_data[destination]', 'transfer_data%5Bdestination%5D', 'To', 'To',
    'transfer_data.destination', '[amount]', 'To[]', 'To[1]', 'metadata[a]', 'metadata[order]', 'expand[]', 'x', 'x[y]',
  );
  const piece = fc.constantFrom('7', '0', 'a', '+', '%2B', '%26', ';', '=', ']=', '[', 'é', '%C3%A9', ',', '\n', '😀');
  const value = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(''));
  let read = 0;
  const property = fc.property(fc.array(fc.tuple(key, value), { minLength: 1, maxLength: 4 }), (pairs) => {
    const text = pairs.map((pair) => pair.join('=')).join('&');
    if (r.outcome(X, text) !== 'act') return;
    read++;
    const { calls, body } = r.read(X, text);
    const [sent, bound] = [body.serialised.toString(), plain(calls[0].bound)];
    assert.deepEqual([...new URLSearchParams(sent)], [...new URLSearchParams(text)]);
    const nested = qs.parse(sent, { allowDots: true, delimiter: /[&;]/ });
    assert.equal(nested.amount, bound.amount?.toString());
    assert.equal(nested.transfer_data?.destination, bound['transfer_data[destination]']);
    assert.equal(nested.metadata?.order, bound['metadata[order]']);
    assert.deepEqual([nested.To ?? []].flat(), bound['To[]'] ?? []);
  });
  await holdsForAll(t, property, 1500);
  t.ok(read > 500, 'and many were read, not rejected');
});
