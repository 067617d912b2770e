import t from 'tap';
import { holds } from '#src/engine/policies/conditions.js';
import { toJsonObject } from '#src/engine/request/fields.js';
import { plain, readerOf, readerOfGate } from '../support/reading.js';

const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };
const JSON_TYPE = { 'Content-Type': 'application/json' };
const MULTIPART = { 'Content-Type': 'multipart/form-data; boundary=b' };
const CARD = '4242424242424242';
const KEY = `sk_${'live'}_S3CRETS3CRETS3CRET`;

const part = (name, text) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${text}\r\n`;

const charge = { requires: 'charge', matches: 'POST /charges', binds: ['to'], body: ['json', 'form'] };
const r = readerOf({ gates: { charge }, unlisted: 'ask' });
const stored = (reader, ...request) =>
  reader
    .read(...request)
    .calls.map(({ shownBound, undeclared }) => toJsonObject(shownBound) + toJsonObject(undeclared))
    .join();

await t.test(
  'an unlisted write shows every field, whatever stands around it and whatever its label says',
  async (t) => {
    const padding = 'x'.repeat(100_000);
    for (const [body, headers] of [
      ['description=token":"&amount=99999900&x="', FORM],
      ['token=a;amount=99999900', FORM],
      [`pad=${padding}&amount=99999900`, FORM],
      [`pad=${padding}&amount=99999900`, { 'Content-Type': 'text/plain' }],
      [`pad=${padding}&amount=99999900`, JSON_TYPE],
      [`${padding}&amount=99999900`, FORM],
      [`${'a=1&'.repeat(5000)}amount=99999900`, FORM],
      [`{"pad":"${padding}","amount":"99999900"}`, JSON_TYPE],
      [`\uFEFF{"pad":"${padding}","amount":"99999900"}`, FORM],
      [`{${' '.repeat(100_000)}"amount":"99999900"}`, {}],
      ['{"token":"&amount=99999900&"}', FORM],
      [`a b\n${padding}&amount=99999900`, { 'Content-Type': 'application/octet-stream' }],
      [`{"pad":"${padding}","amount":"99999900"}`, MULTIPART],
      [
        `${part('pad', padding)}${part('amount', '99999900')}--b--\r\n`,
        { 'Content-Type': 'multipart/form-data; boundary=b' },
      ],
    ]) {
      t.equal(r.undeclared('POST /a', body, headers).amount, '99999900', body.slice(0, 30));
    }
    t.has(r.undeclared(`POST /a?pad=${'x'.repeat(40_000)}&amount=9`), { 'query:amount': '9' });
    t.has(r.undeclared('POST /a', 'amount=1&amount=9', FORM), { amount: ['1', '9'] });
    t.match(r.undeclared('POST /a', { credentials: { pad: padding, amount: 9 } }), {
      credentials: { pad: /^x+… \[cut: \d+ more characters\]$/, amount: 9 },
    });
    t.has(r.undeclared('POST /a', '{"a":1}\n{"amount":9}\n'), { '[0]': { a: 1 }, '[1]': { amount: 9 } });
  },
);

await t.test('a body that has no sure fields is shown as text, or refused if that would hide some', async (t) => {
  const twice = '{"amount":1,"amount":9}';
  t.has(r.undeclared('POST /a', twice, JSON_TYPE), { 'body:text': twice, 'body:bytes': twice.length });
  t.has(r.undeclared('POST /a', '<a>9</a>'), { 'body:text': '<a>9</a>' });
  const padded = `{"pad":"${'x'.repeat(40_000)}","amount":9,}`;
  r.each(t, 'malformed_body', 'POST /a', [padded, Buffer.from(padded, 'utf16le')], JSON_TYPE);
  r.each(t, 'body_too_large', 'POST /a', ['a=1&'.repeat(10_001), 'a=1&'.repeat(60_000)], FORM);
});

await t.test('what is stored of a request is bounded, and a value that was cut passes no test', async (t) => {
  const mail = readerOfGate({ binds: ['[].to', '[].html'] });
  const batch = Array.from({ length: 100 }, (_, index) => ({ to: `p${index}@example.com`, html: '\0'.repeat(15_000) }));
  const { shownBound, tested } = mail.call('POST /x', batch);
  t.ok(toJsonObject(shownBound).length < 300_000);
  t.strictSame(
    plain(shownBound)['[].to'],
    batch.map(({ to }) => to),
  );
  t.strictSame([tested.get('[].to').at(-1), new Set(tested.get('[].html'))], ['"p99@example.com"', new Set(['null'])]);

  const longNames = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`${index}`.padEnd(900, 'k'), 1]));
  t.equal(r.outcome('POST /charges', longNames), 'body_too_large');
  const long = (end) => ({ to: 'x'.repeat(50_000) + end });
  t.not(r.key('POST /charges', long(1)), r.key('POST /charges', long(2)), 'a yes is for the whole value');
});

await t.test('a secret is hidden by its name or its shape, and nothing beside it is', async (t) => {
  for (const request of [
    ['POST /a?key=S3CRET&to=KEPT'],
    ['POST /a', 'token=S3CRET&to=KEPT'],
    ['POST /a', 'auth%5Bapi_key%5D=S3CRET&to=KEPT'],
    ['POST /a', '{ "client_secret" : "S3CRET", "to": "KEPT" }'],
    ['POST /a', '{"password":"S3CRET","to":"KEPT",}'],
    ['POST /a', '--b\r\nContent-Disposition: form-data; name="token"\r\n\r\nS3CRET\r\n--b\r\nKEPT'],
    ['POST /a', '<a><password>S3CRET</password><to>KEPT</to></a>'],
    ['POST /a', '{"note":"token=","to":"KEPT"}'],
    ['POST /a', `${KEY}&to=KEPT`, FORM],
    ['POST /charges', { token: 'S3CRET', auth: { apiKey: 'S3"CRET', to: 'KEPT' } }, { 'X-Vault-Token': 'S3CRET' }],
    ['POST /charges', `card[number]=${CARD}&card[cvc]=9876&card[name]=KEPT`, FORM],
    ['POST /charges', { card: { number: Number(CARD), cvc: 9876, name: 'KEPT' } }],
    ['POST /charges', { source: { number: '4242 4242 4242 4242', CVV2: '9876' }, to: 'KEPT' }],
    ['POST /charges', { to: { name: 'KEPT', cardNumber: CARD, pin: 9876, passwords: null, secret: ['S3CRET'] } }],
    ['POST /charges', { to: `KEPT ${KEY}`, [KEY]: 1 }],
    ['POST /charges', { to: 'postgres://KEPT:S3CRET@db/x', url: 'https://a.example/?sig=S3CRET' }],
    ['POST /charges', { to: `KEPT csa_${'S3CRET'.repeat(7)}` }, { 'X-Customer-Key': 'S3CRET' }],
    ['POST /charges', { password: { new: 'S3CRET' }, secrets: { DB: 'S3CRET', name: 'KEPT' }, api_keys: ['S3CRET'] }],
    ['POST /charges', { pin_code: 9876, private_key_pem: 'S3CRET', credentials: { key: 'S3CRET', user: 'KEPT' } }],
    ['POST /charges', { a: { Name: 'password', Value: 'S3CRET' }, b: [['Authorization', 'S3CRET']], to: 'KEPT' }],
    ['POST /a', '<a><x:Password Type="text">p@ss$S3CRET</x:Password>Authorization: Token S3CRET KEPT</a>'],
    ['POST /a', new URLSearchParams({ payload: '{"password":"a&b S3CRET","to":"KEPT"}' }).toString(), FORM],
    ['POST /charges', { env: [{ name: 'API_KEY', value: 'S3CRET' }], to: 'KEPT' }],
    ['POST /charges', { to: 'KEPT', note: `eyJ${'S3CRET'.repeat(3)}.eyJ${'S3CRET'.repeat(3)}.${'S3CRET'.repeat(4)}` }],
    [
      'POST /charges',
      { to: `-----BEGIN PRIVATE KEY-----\n${'S3CRET'.repeat(11).slice(2)}\nCRET==\n-----END PRIVATE KEY----- KEPT` },
    ],
  ]) {
    const text = stored(r, ...request);
    t.ok(!/CRET|9876|4242 ?4242/.test(text) && text.includes('KEPT'), text.slice(0, 120));
  }
});

await t.test('what a person has to judge is not hidden', async (t) => {
  const pay = readerOfGate({ binds: ['token', 'to', 'command'] });
  const bound = { token: 'USDC', to: CARD, command: 'secret= rm -rf /' };
  const others = { amount: Number(CARD), price_per_token: 5000, total: { name: 'password', value: '9999.00' } };
  t.equal(stored(pay, 'POST /x', { ...bound, ...others }), JSON.stringify(bound) + JSON.stringify(others));
  t.equal(Object.keys(r.undeclared('POST /charges', { [`${KEY}1`]: 1, [`${KEY}2`]: 2 })).length, 2);
});

await t.test('a request that is not stored whole offers no unit grant', async (t) => {
  const pay = readerOfGate({ binds: ['invoice', 'note'], covers: 'invoice', identified_by: 'invoice' });
  const offers = (note) => pay.call('POST /x', { invoice: 'i', note }).unitKey !== undefined;
  t.strictSame(['short', KEY, 'x'.repeat(40_000)].map(offers), [true, false, false]);
});

await t.test('no mask takes in a host, a command or a field of another name', async (t) => {
  const word = 'a'.repeat(30);
  for (const [text, kept] of [
    [`https://hooks.ours.example.SG.${word}.evil.example/in`, 'evil.example'],
    [`bob@ours.example.sk-${word}.evil.example`, 'evil.example'],
    ['token=aaaaaaaaaaaa1@evil.example', 'evil.example'],
    [`echo '"token":"'; rm -rf /srv/data; echo '"'`, 'rm -rf /srv/data'],
    ['echo PRIVATE KEY-----\n/usr/local/bin/drop_all_databases', 'drop_all_databases'],
  ]) {
    t.equal(stored(r, 'POST /charges', { to: text, other: text }).split(kept).length, 3, text);
  }
  for (const head of [
    'X-Note: name="password"\r\nContent-Disposition: form-data',
    'Content-Disposition: form-data; x-name="pin"',
  ]) {
    const body = (padding) => `${part('pad', padding)}--b\r\n${head}; name="amount"\r\n\r\n99999900\r\n--b--\r\n`;
    t.match(r.undeclared('POST /a', body(''), MULTIPART)['body:text'], 'name="amount"\r\n\r\n99999900');
    t.equal(r.outcome('POST /a', body('x'.repeat(40_000)), MULTIPART), 'malformed_body');
  }
  t.match(stored(r, 'POST /a', `<a><pad>${'x'.repeat(40_000)}</pad><amount>9</amount></a>`), '<amount>9</amount>');
  t.strictSame(Object.keys(r.undeclared('POST /a', 'pin=4821')), ['pin', 'body:bytes'], 'no hash to test a guess on');
});

await t.test('a value that was cut, or that an item lacks, passes no negative test', async (t) => {
  const mail = readerOfGate({ binds: ['[].to'] });
  for (const [op, value] of Object.entries({ '!=': 'eve', not_in: ['eve'] })) {
    const passes = (item) => holds({ op, value }, mail.call('POST /x', [{ to: 'bob' }, item]).tested.get('[].to'));
    t.strictSame([{ to: 'ann' }, { to: 'x'.repeat(40_000) }, {}].map(passes), [true, false, false], op);
  }
});
