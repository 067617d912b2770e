import { createHash } from 'node:crypto';
import t from 'tap';
import { readerOf, readerOfGate } from '../../support/reading.js';

const r = readerOf({ gates: {}, unlisted: 'ask' });
const opaque = readerOfGate({ body: 'opaque' });
const labelled = (type) => (type ? { 'Content-Type': type } : {});
const stored = (reader, body, type) => JSON.stringify(reader.undeclared('POST /x', body, labelled(type)));

const FORM = 'application/x-www-form-urlencoded';
const IMAGE = createHash('shake256', { outputLength: 2 ** 21 }).digest();
const DOCUMENTS = [
  (pad) => `note: ${pad}\namount: 99999900\nmore: ${pad}\n`,
  (pad) => `note,amount,more\r\n${pad},99999900,${pad}\r\n`,
  (pad) => `${pad} pay 99999900 ${pad}`,
  (pad) => `note=${pad} amount=99999900 more=${pad}`,
  (pad) => `[section]\nnote=${pad}\namount=99999900`,
  (pad) => `{"note":"${pad}"}\n\n{"amount":99999900}\n`,
  (pad) => `{"note":"${pad}","amount":99999900,}`,
  (pad) => `<pay note="${pad}" amount="99999900" more="${pad}"/>`,
];

await t.test('no padding keeps a word of a text from an approver, whatever its label', async (t) => {
  const paddings = ['x'.repeat(2 ** 20), ' '.repeat(2 ** 20), 'a b, '.repeat(20_000), 'a\n'.repeat(30_000)];
  for (const document of DOCUMENTS) {
    const all = paddings.flatMap((pad) => ['', 'text/plain', FORM].map((type) => stored(r, document(pad), type)));
    t.strictSame(
      all.map((text) => text.includes('99999900') && text.length < 300_000),
      all.map(() => true),
      document('…'),
    );
    t.match(stored(opaque, document(paddings[0])), '99999900', 'and at an opaque gate');
  }
  t.equal(
    r.undeclared('POST /x', `a ${'x'.repeat(50_000)}&amount=9`)['body:text'],
    `a ${'x'.repeat(100)}… [cut: 49800 more characters] ${'x'.repeat(100)}&amount=9`,
  );
  t.match(stored(r, 'token=abc amount=9', 'text/plain'), 'token=[hidden] amount=9');
});

await t.test('a text too long to show is refused, unless its gate says that it is a file', async (t) => {
  const long = DOCUMENTS.map((document) => document('a b, '.repeat(120_000)));
  for (const type of ['text/plain', FORM]) {
    t.strictSame(new Set(long.map((body) => r.outcome('POST /x', body, labelled(type)))), new Set(['body_too_large']));
  }
  const file = opaque.undeclared('POST /x', long[0])['body:text'];
  t.match([file.length < 33_000, file], [true, /\[cut: \d+ more characters\]$/]);
});

await t.test('an attachment is cut by itself, and the parts after it are shown', async (t) => {
  const upload = (head, content) =>
    Buffer.concat([
      Buffer.from(`--b\r\n${head}\r\n\r\n`),
      Buffer.from(content),
      Buffer.from('\r\n--b\r\nContent-Disposition: form-data; name="amount"\r\n\r\n99999900 €\r\n--b--\r\n'),
    ]);
  const usual = 'Content-Disposition: form-data; name="file"; filename="a"';
  for (const [type, head] of [
    ['multipart/form-data; boundary=b', usual],
    ['multipart/form-data; boundary="b"; charset=utf-8', `${usual}; filename*=UTF-8''a`],
    ['multipart/mixed; boundary=b', 'Content-ID: <1>\r\nContent-Disposition: attachment; filename=a'],
  ]) {
    for (const reader of [r, opaque]) {
      t.match(stored(reader, upload(head, IMAGE), type), /\[not text: 2097152 bytes\].*99999900 €/);
      const text = stored(reader, upload(head, 'a, b\n'.repeat(400_000)), type);
      t.ok(text.length < 40_000 && /more characters\].*99999900 €/.test(text), type);
    }
  }
  const batch = upload('Content-Type: application/http', `POST /pay\r\n\r\n${'a b '.repeat(20_000)}&pence=4200`);
  t.match(stored(r, batch, 'multipart/mixed; boundary=b'), 'pence=4200', 'any other part is shown whole');
  const twoBoundaries = labelled('multipart/form-data; boundary=a; boundary=b');
  t.equal(r.outcome('POST /x', upload(usual, 'a, b\n'.repeat(400_000)), twoBoundaries), 'body_too_large');
});

await t.test('of a body that is not plain text, what is readable is stored, less its secrets', async (t) => {
  const texts = [
    '{"password":"S3CRET","a":4200}',
    '\uFEFFpassword=S3CRET&a=4200',
    '<password>S3CRET</password><a>4200</a>',
  ];
  const utf16 = texts.flatMap((text) => [Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16()]);
  for (const reader of [r, opaque]) {
    for (const type of ['application/json; charset=utf-16', FORM]) {
      for (const text of utf16.map((body) => stored(reader, body, type)))
        t.ok(/"body:binary":true.*4200/.test(text) && !text.includes('CRET'), text);
    }
    t.ok(stored(reader, IMAGE, 'image/png').length < 2000);
  }
  t.not(r.key('POST /x', utf16[0]), r.key('POST /x', utf16[1]), 'a yes is still for its very bytes');
});

await t.test('stray bytes do not keep a document from view', async (t) => {
  for (const [text, type] of [
    [`{"amount":99999900,"x":"${'\xff'.repeat(100)}"}`, 'application/json'],
    ['amount: 99999900\0', 'text/plain'],
    [`x=${'\0'.repeat(100)}&amount=99999900`, FORM],
    [`${'\0'.repeat(100)}&amount=99999900`, FORM],
    ...['q', '$amount', 'order:total'].map((key) => [`a=${'\x01\xff'.repeat(9)}&${key}=99999900&b=\xff`, FORM]),
    ['{"amount":99999900}\0\0\0\0', 'application/json'],
    [`${'a'.repeat(8e6)} 99999900${'\x01\xff'.repeat(6e5)}`, 'text/plain'],
    [`b=99999900&a=${'a'.repeat(9e6)}${'\x01\xff'.repeat(6e5)}`, FORM],
    ['pay 99999900\f\f\f\f', 'text/plain'],
    [`${IMAGE.toString('latin1')} pay 99999900 pence ${IMAGE.toString('latin1')}`, 'text/plain'],
    [
      '--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n99999900\f\f\f\f\r\n--b--\r\n',
      'multipart/form-data; boundary=b',
    ],
  ]) {
    t.match(stored(r, Buffer.from(text, 'latin1'), type), '99999900', type);
  }
});
