/** The bodies of the largest size that cost most to read, and a skill whose gates read them. */
const SIZE = 10 * 2 ** 20;

export const gatesOf = (count, gate) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [`gate${n}`, { requires: `act${n}`, binds: ['amount'], ...gate(n) }]),
  );

export const HARD_SKILL = {
  unlisted: 'ask',
  gates: {
    json: { requires: 'json', matches: 'POST /json/{id}', binds: ['a', 'to[]', 'items[].price'] },
    form: {
      requires: 'form',
      matches: 'POST /form/{id}',
      body: 'form',
      binds: ['a', 'to[]', 'items[].price'],
      free: ['meta[*]'],
    },
    graphql: { requires: 'graphql', matches: 'POST /graphql', body: 'graphql', when: { mutation: 'm' }, binds: ['a'] },
    push: { requires: 'push', matches: 'POST /push', body: 'git-push', binds: [] },
    ...gatesOf(1000, (n) => ({ matches: 'POST /mcp', when: { method: 'call', name: `tool${n}` } })),
  },
};

const filled = (before, piece, after = '') => before + piece.repeat((SIZE - 100) / Buffer.byteLength(piece)) + after;
const many = (count, piece, joint) => Array.from({ length: count }, (_, n) => piece(n)).join(joint);
const long = (n) => `${'É'.repeat(80)}${n}`;

/** Each is a name, a path and a body. */
export const hardBodies = () => [
  ['JSON: one long string', '/json/1', filled('{"a":"', 'x', '"}')],
  ['JSON: escapes', '/json/1', filled('{"to":"', '\\n', '"}')],
  ['JSON: blanks', '/json/1', filled('{', '\n', '}')],
  ['JSON: one long key', '/json/1', filled('{"', 'Σ.[', '":1}')],
  ['JSON: many long keys', '/json/1', `{${many(49_000, (n) => `"${long(n)}":1`, ',')}}`],
  ['JSON: many items', '/json/1', `{"to":[${many(49_000, (n) => `"${long(n)}"`, ',')}]}`],
  ['JSON: secrets', '/json/1', filled('{"x":{"y":"', 'token', '"}}')],
  ['when: a long name', '/mcp', filled('{"method":"call","name":"', '\u0301\u0316', '"}')],
  [
    'when: a batch',
    '/mcp',
    `[${many(1000, () => `{"method":"${'\u0301\u0316'.repeat(490)}",${many(45, (n) => `"${long(n)}":1`, ',')}}`, ',')}]`,
  ],
  ['form: blanks', '/form/1', filled('a=', '+')],
  ['form: bytes to escape', '/form/1', filled('a=', 'é;+')],
  ['form: empty pairs', '/form/1', filled('a=1', '&')],
  ['form: many long keys', '/form/1', many(49_000, (n) => `${long(n)}=1`, '&')],
  ['form: deep keys', '/form/1', many(1500, (n) => `k${n}${'[ÉÉÉÉÉ]'.repeat(31)}=1`, '&')],
  ['form: many items', '/form/1', many(16_000, (n) => `items[${n}][${long(n)}]=1`, '&')],
  ['GraphQL: comments', '/graphql', JSON.stringify({ query: `${'#\n'.repeat(500_000)}mutation{m}` })],
  ['GraphQL: a block string', '/graphql', JSON.stringify({ query: `mutation{m(a:"""${' \n'.repeat(500_000)}""")}` })],
  [
    'GraphQL: many arguments',
    '/graphql',
    JSON.stringify({ query: `mutation{m(${many(12_000, (n) => `a${n}:1`, ' ')})}` }),
  ],
  [
    'GraphQL: a large variable',
    '/graphql',
    filled('{"query":"mutation($v:V){m(a:$v)}","variables":{"v":"', 'x', '"}}'),
  ],
  [
    'push: long refs',
    '/push',
    `${many(100, (n) => `ff00${`${'0'.repeat(40)} ${'1'.repeat(40)} refs/${n}`.padEnd(0xff00 - 4, 'x')}`, '')}0000`,
  ],
  ['JSON: most that is shown', '/json/1', `{"to":[${many(4000, (n) => `"${`token=${n} `.repeat(230)}"`, ',')}]}`],
  ['opaque: escapes', '/other', filled('', '%41')],
  ['opaque: JSON escapes', '/other', filled('', '\\u')],
  ['opaque: nested escapes', '/other', 'pin%252525253D1 '.repeat(28_000)],
  ['opaque: runs just too short to cut', '/other', filled('', `${'x'.repeat(4096)},`)],
  ['opaque: zeros', '/other', filled('', '\0')],
  ['opaque: blanks', '/other', filled('', '&    ')],
];
