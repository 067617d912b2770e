import { hash } from 'node:crypto';
import t from 'tap';
import { holds } from '#src/engine/policies/conditions.js';
import { FORM_DATA, formData, labelWith } from '../../../support/multipart.js';
import { readerOf, readerOfGate } from '../../../support/reading.js';

const FILE = ['scan[].name', 'scan[].type', 'scan[].size', 'scan[].sha256'];
const gate = {
  body: ['form', 'multipart'],
  binds: ['to[]', 'copies', '"o:tag"[]', ...FILE],
  numbers: ['copies'],
  free: ['note'],
};
const r = readerOfGate(gate);
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };
const post = (parts, boundary = 'edge') => ['POST /x', formData(parts, boundary), labelWith(boundary)];
const rejects = (t, reason, lists) =>
  r.each(
    t,
    reason,
    'POST /x',
    lists.map((parts) => formData(parts).toString()),
    FORM_DATA,
  );
const TO = 'Content-Disposition: form-data; name="to"';
const SCAN = 'Content-Disposition: form-data; name="scan"';

await t.test('text parts are the same fields, and the same call, as a form', async (t) => {
  const parts = post([
    ['to', 'é@a'],
    ['copies', '2'],
    ['note', 'x'],
    ['to', 'b\n@a'],
    ['o:tag', 'x'],
  ]);
  t.strictSame(r.bound(...parts), { 'to[]': ['é@a', 'b\n@a'], copies: 2, '"o:tag"[]': ['x'] });
  t.equal(r.key(...parts), r.key('POST /x', 'to=%C3%A9@a&to=b%0A@a&copies=2&o:tag=x', FORM));
  t.equal(r.read(...parts).body, undefined, 'and the body goes out as it came');
});

await t.test('a file is its name, type, size and hash', async (t) => {
  const parts = post([
    ['scan', 'one', 'a.pdf'],
    ['scan', '', 'ü.png', 'image/png'],
    ['other', 'one', 'c'],
  ]);
  const sha256 = hash('sha256', 'one');
  t.strictSame(r.bound(...parts), {
    'scan[].name': ['a.pdf', 'ü.png'],
    'scan[].type': ['application/pdf', 'image/png'],
    'scan[].size': [3, 0],
    'scan[].sha256': [sha256, hash('sha256', '')],
  });
  t.strictSame(r.undeclared(...parts), { other: { name: 'c', type: 'application/pdf', size: 3, sha256 } });

  const partly = readerOfGate({ body: 'multipart', binds: ['scan.sha256'], free: ['scan.name', 'scan.size'] });
  t.strictSame(partly.undeclared(...post([['scan', 'one', 'a']])), { 'scan.type': 'application/pdf' });
});

await t.test('a file that is bound by its name alone is one value, which passes no test', async (t) => {
  const simple = readerOfGate({ body: 'multipart', binds: ['to', 'scan'] });
  const upload = (content, boundary) =>
    post(
      [
        ['scan', content, 'a.pdf'],
        ['to', 'ann'],
      ],
      boundary,
    );
  const scan = { name: 'a.pdf', type: 'application/pdf', size: 3, sha256: hash('sha256', 'one') };
  t.strictSame(simple.bound(...upload('one')), { to: 'ann', scan });
  t.equal(simple.key(...upload('one')), simple.key(...upload('one', 'another')));
  t.not(simple.key(...upload('one')), simple.key(...upload('onE')));
  const values = new Map(simple.call(...upload('one')).bound);
  const isNotEve = (field) => holds({ field, op: '!=', value: 'eve' }, [values.get(field)]);
  t.strictSame(['to', 'scan'].map(isNotEve), [true, false]);
});

await t.test('a yes survives a new boundary, and no other change', async (t) => {
  const unlisted = readerOf({ unlisted: 'ask', gates: {} });
  for (const reader of [r, readerOfGate({ body: 'opaque' }), unlisted]) {
    const keyOf = (content, name, boundary) =>
      reader.key(
        ...post(
          [
            ['scan', content, name],
            ['to', 'a'],
          ],
          boundary,
        ),
      );
    t.equal(keyOf('one', 'a', 'first'), keyOf('one', 'a', 'the-second'));
    t.equal(new Set([keyOf('one', 'a'), keyOf('onE', 'a'), keyOf('one', 'b')]).size, 3);
  }
  const batch = (mark, inside = '') => [
    'POST /x',
    `--${mark}\nContent-Type: application/http\n\nDELETE /a${inside} HTTP/1.1\n\n\n--${mark}--\n`,
    { 'Content-Type': `multipart/mixed; boundary="${mark}"` },
  ];
  t.equal(unlisted.key(...batch('==1==')), unlisted.key(...batch('==2==')));
  t.not(unlisted.key(...batch('b', '--b')), unlisted.key(...batch('c', '--c')), 'a boundary inside a line is content');
});

await t.test('the habits of real clients are read', async (t) => {
  rejects(t, 'act', [
    ['Content-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=to\r\n\r\na'],
    [`${TO}\r\nContent-Length: 2\r\n\r\né`],
    [`${TO}\r\nContent-Type: text/plain; charset=ISO-8859-1\r\nContent-Transfer-Encoding: 8bit\r\n\r\na`],
    [`${TO.toLowerCase()}\r\ncontent-type: application/json\r\n\r\n{}`],
    [`${TO}\r\nContent-Type: application/json\r\n\r\n\n {}`],
    [`${TO}\r\nContent-Type: text/html\r\n\r\n<b>é</b>`],
    [`${SCAN}; filename="100% (a=b).pdf"\r\n\r\n`],
  ]);
  const body = formData([['to', 'a']]);
  t.equal(
    r.outcome('POST /x', body.subarray(0, -2), {
      'content-type': 'Multipart/Form-Data; charset=UTF-8; boundary="edge"',
    }),
    'act',
  );
});

await t.test('a file name may have a quote, as Go or a browser escapes it, or come from a URL', async (t) => {
  const files = ['the \\"final\\" one.pdf', 'the %22final%22 one.pdf', 'caf%C3%A9%20%281%29.pdf'];
  t.strictSame(r.bound(...post(files.map((name) => ['scan', 'one', name])))['scan[].name'], [
    'the "final" one.pdf',
    ...files.slice(1),
  ]);
});

await t.test('a file name may have a semicolon, or be repeated in filename* as .NET does', async (t) => {
  const names = {
    'filename="Invoice; March.pdf"': 'Invoice; March.pdf',
    'filename="Invoice%3B%20%5B100%25%5D.pdf"': 'Invoice%3B%20%5B100%25%5D.pdf',
    "filename=a+b.txt; filename*=utf-8''a+b.txt": 'a+b.txt',
    [`filename="a b.txt"; filename*=UTF-8''a%20b.txt`]: 'a b.txt',
    [`filename="=?utf-8?B?w6kudHh0?="; filename*=utf-8''%C3%A9.txt`]: 'é.txt',
  };
  const parts = Object.keys(names).map((each) => `Content-Disposition: form-data; name=scan; ${each}\r\n\r\none`);
  t.strictSame(r.bound(...post(parts))['scan[].name'], Object.values(names));
});

await t.test("a file name's folder is undeclared, since only some servers keep it", async (t) => {
  const parts = post([['scan', 'one', 'docs/a.pdf']]);
  t.strictSame(r.bound(...parts)['scan[].name'], ['docs/a.pdf']);
  t.strictSame(r.undeclared(...parts), { 'scan[].#folder': ['docs/'] });
  const anyName = readerOfGate({ body: 'multipart', binds: FILE.slice(1), free: [FILE[0]] });
  t.strictSame(anyName.undeclared(...parts), {});
});

await t.test('the rejection of a file name says what is wrong with it', async (t) => {
  // prettier-ignore
  const causes = {
    'could start another parameter': ['"a; size=1"', '"a; filename; b"', '"a\\"; b"'],
    'after an extension': ['"a.exe;.pdf"', '"a.exe%3B.pdf"', '";a"'],
    'names a folder': ['"a/"', '"a/.."', '"a/../b"'],
    'says the same': ["a; filename*=utf-8''b", "a; filename*=utf-16''a", "a; filename*=utf-8''%ff", "a; filename*=utf-8''a; name=to",
      `"=?utf-8?B?w6k=?="; filename*=utf-8''%C3%A8`],
    'control character': [`"=?utf-8?B?w6kK?="; filename*=utf-8''%C3%A9%0A`],
    'is empty': ['""'],
  };
  for (const [cause, names] of Object.entries(causes))
    for (const name of names)
      t.throws(() => r.read(...post([`${SCAN}; filename=${name}\r\n\r\n`])), RegExp(cause), name);
});

await t.test('a part that two parsers could read differently is rejected', async (t) => {
  // prettier-ignore
  const heads = [
    `${TO}; name="cc"`, `${TO}; name*=utf-8''cc`, `${SCAN}; filename*=utf-8''a`, `${SCAN}; filename="a"; filename="b"`,
    `${SCAN}; filename=""`, `${SCAN}; filename="a\\b"`, `${SCAN}; filename="a\\"`, `${SCAN}; filename="a; name=to"`,
    `${SCAN}; filename="a\\"; name=\\"to"`, `${SCAN}; filename="\\"a\\""`, `${SCAN}; filename="a%2fb"`, `${SCAN}; filename="a.%65xe"`,
    `${SCAN}; filename="a.exe%00.pdf"`, `${SCAN}; filename="a%252e"`, TO.replace('to', 't\\"o'),
    `${SCAN}; filename="../a"`, `${SCAN}; filename="=?utf-8?q?a?="`, `${SCAN}; filename=" a"`, `${SCAN}; filename="--edge"`,
    TO.replace('to', 't%6f'), TO.replace('to', '_charset_'), TO.replace('to', 'a[b'), TO.replace('form-data', 'attachment'),
    TO.replace('; ', ';\r\n '), TO.replace(':', ' :'), `${TO}\r\n${TO}`, `${TO}\nContent-Type: text/plain`, `${TO}\r\nX-Other: 1`,
    `${TO}\r\nContent-Transfer-Encoding: base64`, `${TO}\r\nContent-Transfer-Encoding: quoted-printable`,
    `${TO}\r\nContent-Type: text/plain; charset=utf-16`, `${TO}\r\nContent-Type: text/plain; charset=iso-8859-1`,
    `${TO}\r\nContent-Type: application/octet-stream`, `${TO}\r\nContent-Type: application/json`, `${TO}\r\nContent-Length: 1`,
    `${SCAN}; filename="a"\r\nContent-Type: multipart/mixed`, `${SCAN}; filename="a"\r\nContent-Type: a/b; name=c`,
    `${SCAN}; filename="${'a'.repeat(2048)}"`, 'Content-Type: text/plain', '',
  ];
  rejects(
    t,
    'malformed_body',
    heads.map((head) => [`${head}\r\n\r\né`]),
  );
  t.equal(r.outcome(...post([['to', Buffer.from([0xe9])]])), 'malformed_body');
});

await t.test('a boundary anywhere but between two parts is rejected', async (t) => {
  const good = formData([
    ['to', 'a'],
    ['to', 'b'],
  ]).toString();
  // prettier-ignore
  r.each(t, 'malformed_body', 'POST /x', [
    `\r\n${good}`, `to=c&${good}`, `${good}\r\n`, good + good, good.slice(0, -1), good.slice(0, -4), '--edge--\r\n',
    good.replaceAll('\r\n', '\n'), good.replace('a\r\n--', 'a\n--'), good.replace('edge', 'edge '),
    good.replace('\r\na\r\n', '\r\na--edge\r\n'), good.replace('\r\na\r\n', '\r\n--edges\r\n'), good.replace('\r\na\r\n', '\r\n'),
  ], FORM_DATA);
  for (const label of ['edge; boundary=edge', 'edge; charset=utf-16', "x; boundary*=''edge", '"edge', 'edge,a', ''])
    t.equal(r.outcome('POST /x', good, labelWith(label)), 'malformed_body', label);
  t.equal(r.outcome(...post([['to', 'a']], 'urlencoded')), 'malformed_body');
  t.equal(readerOfGate({ body: 'multipart' }).outcome('POST /x', good, FORM), 'malformed_body');
});

await t.test('names clash as they do in a form', async (t) => {
  rejects(t, 'duplicate_key', [
    [
      ['copies', '1'],
      ['copies', '2'],
    ],
  ]);
  rejects(t, 'duplicate_key', [[['To', 'a']], [['Scan', 'a', 'a']], [['O:tag', 'a']]]);
  rejects(t, 'case_duplicate_key', [[['Copies', '1']]]);
  rejects(t, 'method_override', [[['_method', 'DELETE']]]);
});

await t.test('a file cannot stand for a bound text, nor text for a file', async (t) => {
  rejects(t, 'malformed_body', [[['to', 'eve@a', 'a.txt']], [['scan', '{"size":1}']]]);
  t.equal(r.outcome('POST /x', 'scan=a', FORM), 'malformed_body');
  t.strictSame(r.bound(...post([['scan[0][sha256]', 'a']])), {});
  const picked = readerOfGate({ body: 'multipart', when: { action: 'pay' } });
  t.equal(picked.outcome(...post([['action', 'pay']])), 'act');
  t.equal(picked.outcome(...post([['action', 'pay', 'a.txt']])), 'malformed_body');
});

await t.test('a gate is refused if its formats cannot be told apart, or cannot have its fields', async (t) => {
  t.throws(() => readerOfGate({ body: ['multipart', 'opaque'] }), /list of json, form and multipart/);
  t.throws(() => readerOfGate({ binds: ['"o:tag"'] }), /only a form can have a key with a colon/);
});
