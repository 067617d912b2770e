import t from 'tap';
import { holds } from '#src/engine/policies/conditions.js';
import { toJsonObject } from '#src/engine/request/fields.js';
import { plain, readerOf, readerOfGate } from '../../support/reading.js';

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

await t.test('a body that has no sure fields is shown as text, and one with too many is refused', async (t) => {
  const twice = '{"amount":1,"amount":9}';
  t.has(r.undeclared('POST /a', twice, JSON_TYPE), { 'body:text': twice, 'body:bytes': twice.length });
  t.has(r.undeclared('POST /a', '<a>9</a>'), { 'body:text': '<a>9</a>' });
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
    ...[
      'password:   S3CRET',
      'API_KEY  =  S3CRET',
      'secret:\tS3CRET',
      "'password' => 'S3CRET'",
      'password: |\n  S3CRET',
      '<password>\n  S3CRET\n</password>',
      '<Password><![CDATA[S3CRET]]></Password>',
      'login --password S3CRET',
      'curl -s -u bob:S3CRET',
      'client_secret: päS3CRET',
    ].map((text) => ['POST /a', `${text} KEPT`, { 'Content-Type': 'text/plain' }]),
    ['POST /a', { name: 'WEBHOOK_TOKEN', value: `https://KEPT.example/in/${'S3CRET'.repeat(4)}` }],
    ['POST /a', { secrets: { hook: `https://KEPT.example/in/${'S3CRET'.repeat(100)}` } }],
    ['POST /a', { command: ['login', '--password', 'S3CRET', 'KEPT'] }],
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

await t.test('a percent-encoded secret is hidden at any usual depth, and the rest keeps its spelling', async (t) => {
  const nested = (text, depth) =>
    depth === 0 ? text : nested(`https://a.example/?next=${encodeURIComponent(text)}&to=KEPT`, depth - 1);
  for (const [before, secret, after] of [
    ['https://x/?token=', 'abc', '&amount=99999900'],
    ['https://x/?a=é&sig=', 'a%26b%3D', '&end'],
    ['https://x/?api%5Fkey=', 'abc', ''],
    ['postgres://ann:', 'abc', '@db/x'],
    ['{"password":"', 'abc', '","amount":9}'],
    ['Bearer sk_live_', 'S3CRETS3CRET', ' amount=9'],
  ]) {
    for (const depth of [0, 1, 2, 3]) {
      const written = nested(before + secret + after, depth);
      const expected = nested(`${before}MASK${after}`, depth).replace('MASK', '[hidden]');
      const found = [
        r.undeclared('POST /charges', { redirect: written }).redirect,
        r.undeclared('POST /a', `redirect=${encodeURIComponent(written)}`, FORM).redirect,
        r.undeclared(`POST /a?redirect=${encodeURIComponent(written)}`)['query:redirect'],
      ];
      t.strictSame(found, Array(3).fill(expected), written);
    }
  }

  const url = nested('https://x/?access_token=S3CRET&amount=9', 1);
  const link = readerOfGate({ matches: 'POST /links/{url}', binds: ['url', 'to'] });
  t.equal(
    stored(link, `POST /links/${encodeURIComponent(url)}`, { to: url, [url]: 1 }).split('[hidden]%26amount%3D9').length,
    4,
    'in a bound value, a path parameter and a key',
  );
  for (const [text, expected = text] of [
    ['?next=http%3A%2F%2Flocalhost%3A3000&amount=9&to=a%40b.example'],
    ['?next=http://localhost:3000&amount=9&to=a@b.example'],
    ['?a=token%3D&amount=9'],
    ['?say=password%3Dabc+amount%3D9', '?say=password%3D[hidden]+amount%3D9'],
    ['?card=4242%204242%204242%204242%209', '?card=[hidden card number ending 4242]%209'],
  ]) {
    t.equal(r.undeclared('POST /charges', { text }).text, expected);
  }
});

await t.test('a value that its neighbour names as a secret is hidden, and no other value is', async (t) => {
  const bodies = [
    'env[0][name]=API_KEY&env[0][value]=S3CRET&env[1][name]=MODE&env[1][value]=KEPT',
    'env%5B1%5D%5Bvalue%5D=KEPT&env%5B0%5D%5Bvalue%5D=S3CRET&env%5B0%5D%5Bname%5D=API_KEY&env%5B1%5D%5Bname%5D=MODE',
    'env[0][name]=MODE&env[1][name]=API_KEY&env[1][value]=S3CRET&env[2][value]=KEPT',
    'Tag.1.Key=password&Tag.1.Value=S3CRET&Tag.2.Key=mode&Tag.2.Value=KEPT',
    'P.1.ParameterKey=DBPassword&P.1.ParameterValue=S3CRET&to=KEPT',
    'name=API_KEY&value=S3CRET&to=KEPT',
    'h[0][0]=Authorization&h[0][1]=S3CRET&h[1][0]=Accept&h[1][1]=KEPT',
  ];
  const lists = readerOfGate({ body: 'form', binds: ['env[].name', 'env[].value', 'name'] });
  for (const [reader, ...request] of [
    ...bodies.flatMap((body) => [
      [r, 'POST /a', body, FORM],
      [r, `POST /a?${body}`],
      [r, 'POST /charges', body, FORM],
      [lists, 'POST /x', body, FORM],
    ]),
    [r, 'POST /a', 'env[][name]=MODE&env[][value]=KEPT&env[][name]=API_KEY&env[][value]=S3CRET', FORM],
    [r, 'POST /a', { key: 'API_KEY', value: 'S3CRET', to: 'KEPT' }],
    [r, 'POST /charges', { key: 'API_KEY', value: 'S3CRET', to: 'KEPT' }],
    [r, 'POST /charges', { form: bodies[0] }],
    [r, 'POST /a', `${part('name', 'API_KEY')}${part('value', 'S3CRET')}${part('to', 'KEPT')}--b--`, MULTIPART],
    [r, 'POST /a', 'env:\n- name: API_KEY\n  value: S3CRET\n- name: MODE\n  value: KEPT\n'],
    [r, 'POST /a', 'password: S3CRET\nurl: https://x/?to=KEPT\n', FORM],
    [r, 'POST /a', '<e><Name>API_KEY</Name><Value>S3CRET</Value><Value>KEPT</Value></e>'],
  ]) {
    const text = stored(reader, ...request);
    t.ok(!text.includes('CRET') && text.includes('KEPT'), text.slice(0, 120));
  }
  t.has(r.undeclared('POST /a', 'a[name]=password&a[value]=9999.00', FORM), { 'a[value]': '9999.00' });
  t.strictSame(lists.bound('POST /x', 'env[1][name]=b&env[0][name]=a&env[1][value]=of+b', FORM), {
    'env[].name': ['a', 'b'],
    'env[].value': [null, 'of b'],
  });
});

await t.test('what a person has to judge is not hidden', async (t) => {
  const pay = readerOfGate({ binds: ['token', 'to', 'command'] });
  const bound = { token: 'USDC', to: CARD, command: 'secret= rm -rf /' };
  const others = { amount: Number(CARD), price_per_token: 5000, total: { name: 'password', value: '9999.00' } };
  t.equal(stored(pay, 'POST /x', { ...bound, ...others }), JSON.stringify(bound) + JSON.stringify(others));
  t.equal(Object.keys(r.undeclared('POST /charges', { [`${KEY}1`]: 1, [`${KEY}2`]: 2 })).length, 2);
});

await t.test('a neighbour that the agent adds hides no amount, recipient or bound value', async (t) => {
  const amounts = ['9999.00 GBP', 'USD 1,000', '£9 million', '9.99999e5', '0x3635c9adc5dea00000'];
  const places = ['mallory@evil.example', 'Mallory <m@evil.example>', 'evil.example', 'https://evil.example/in'];
  for (const value of [...amounts, ...places]) {
    for (const body of [
      { key: 'token', value },
      { a: { name: 'pin', value } },
      { to: ['pin', value] },
      { secret: { to: value } },
    ])
      t.match(stored(r, 'POST /a', body), value);
  }
  t.match(stored(r, 'POST /a', { to: ['Ann <ann@ours.example> (pin)', 'mallory'] }), 'mallory');
  t.match(stored(readerOfGate({ binds: ['value'] }), 'POST /x', { name: 'password', value: 'mallory' }), 'mallory');
});

await t.test('an unlisted request has the key under which release 0.1.0 stored its answers', async (t) => {
  const unlisted = readerOf({ gates: {}, unlisted: 'ask' });
  t.equal(
    unlisted.call('POST /a?key=abc', '{"a":1,"password":"x"}').key,
    'OZNo7x_7cFLGsAGQZlebA0IT_FUFXhKHwLbGH_9NMdY',
  );
  t.equal(unlisted.call('POST /a', 'token=abc&b=2').key, 'sRVaU08qTJ2iOtptLZqkuMcPwi-ubXE9BaeLFlaRYQ8');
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
    for (const padding of ['', 'x'.repeat(40_000)]) {
      t.match(r.undeclared('POST /a', body(padding), MULTIPART)['body:text'], 'name="amount"\r\n\r\n99999900');
    }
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
