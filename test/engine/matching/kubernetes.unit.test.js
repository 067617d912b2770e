/** Which gate of the shipped Kubernetes skill each request meets, and what is stored of it. */
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { parseSkill } from '#src/config/skills/skill.js';
import { readerOf } from '../../support/reading.js';
import { shippedFiles } from '../../support/ready-skills.js';

const files = shippedFiles('kubernetes', 'api.example.com');
const reader = readerOf({ files });
const JSON_TYPE = { 'Content-Type': 'application/json' };
const CORE = '/api/v1/namespaces/shop';
const APPS = '/apis/apps/v1/namespaces/shop/deployments';

const writesTo = (collection) => [`POST ${collection}`, `PUT ${collection}/a`, `PATCH ${collection}/a`];
const COLLECTIONS = [`${CORE}/pods`, '/api/v1/namespaces', APPS, '/apis/storage.k8s.io/v1/storageclasses'];
const BINDINGS = '/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings';
const SIGNING = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';

const MISADDRESSED = [
  ...['POST', 'PUT', 'PATCH'].flatMap((method) =>
    ['/api/v1/secrets', '/api/v1/secrets/a', `${CORE}/secrets/a/b`].map((path) => `${method} ${path}`),
  ),
  `PUT ${CORE}/secrets`,
  `PATCH ${CORE}/secrets`,
  `POST ${CORE}/secrets/a`,
];
const REVIEW = 'POST /apis/authentication.k8s.io/v1/tokenreviews';

const REQUESTS = {
  apply: COLLECTIONS.flatMap(writesTo),
  delete: COLLECTIONS.map((each) => `DELETE ${each}/a?propagationPolicy=Background`),
  'delete-collection': COLLECTIONS.map((each) => `DELETE ${each}?labelSelector=app%3Dweb`),
  scale: [APPS, `${CORE}/replicationcontrollers`].flatMap((each) => [`PUT ${each}/a/scale`, `PATCH ${each}/a/scale`]),
  'read-secret': [
    `GET ${CORE}/secrets/a`,
    `GET ${CORE}/secrets?watch=True&timeoutSeconds=300`,
    'GET /api/v1/secrets?limit=500',
    'GET /api/v1/watch/secrets',
    'GET /api/v1/watch/namespaces/shop/secrets',
    'GET /api/v1/watch/namespaces/shop/secrets/a',
  ],
  'write-secret': [
    ...writesTo(`${CORE}/secrets`),
    ...MISADDRESSED,
    `DELETE ${CORE}/secrets`,
    `DELETE ${CORE}/secrets/a`,
  ],
  'review-token': [REVIEW],
  'create-token': [`POST ${CORE}/serviceaccounts/a/token`],
  'grant-access': [...writesTo(BINDINGS), `DELETE ${BINDINGS}/a`, ...writesTo(SIGNING), `PUT ${SIGNING}/a/approval`],
  'change-admission': [...writesTo(WEBHOOKS), `DELETE ${WEBHOOKS}`],
  exec: [`GET ${CORE}/pods/a/exec?command=ls&command=-l&stdout=true`, `POST ${CORE}/pods/a/exec`],
  attach: [`GET ${CORE}/pods/a/attach?container=b&stdin=true&tty=true`, `POST ${CORE}/pods/a/attach`],
  'port-forward': [`GET ${CORE}/pods/a/portforward?ports=80&ports=81`, `POST ${CORE}/pods/a/portforward`],
  connect: [
    `GET ${CORE}/pods/a/proxy`,
    `POST ${CORE}/pods/a/proxy`,
    `GET ${CORE}/services/https:a:443/proxy/admin/`,
    'GET /api/v1/nodes/a/proxy/pods',
  ],
};

await t.test('each request meets one gate with nothing undeclared, and every gate is met', async (t) => {
  const met = new Set();
  for (const [act, lines] of Object.entries(REQUESTS)) {
    const calls = lines.map((line) => reader.read(line).calls);
    t.strictSame(
      calls.map((each) => each.map(({ gate, undeclared }) => [gate.requires, undeclared.size])),
      lines.map(() => [[act, 0]]),
      act,
    );
    for (const [{ gate }] of calls) met.add(gate.key);
  }
  t.equal(met.size, parseSkill('kubernetes', files).operations.length);
});

await t.test('a key that the server would ignore cannot pose as a part of the command', async (t) => {
  for (const query of [
    'command[0]=echo&command=reboot',
    'command[]=echo&command=reboot',
    'Command=echo&command=reboot',
    // Go drops a pair that has a semicolon or a broken escape.
    'command=echo;x=&command=reboot',
    'command=echo&command=%zz&command=reboot',
  ]) {
    t.throws(() => reader.read(`GET ${CORE}/pods/a/exec?${query}`), { code: 'request_ambiguous' }, query);
  }
});

await t.test('reads pass unless they impersonate, and no other spelling reads a Secret', async (t) => {
  const reads = [
    'GET /apis',
    `GET ${CORE}/configmaps/secrets`,
    'POST /apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
  ];
  t.strictSame(
    reads.map((line) => reader.outcome(line)),
    Array(3).fill('ungated'),
  );
  t.strictSame(
    reads.map((line) => reader.undeclared(line, '', { 'impersonate-USER': 'eve' })),
    Array(3).fill({ 'header:impersonate-user': 'eve' }),
  );
  for (const path of [
    `${CORE}/secrets/`,
    `${CORE}/%73ecrets`,
    `${CORE}%2Fsecrets`,
    `/${CORE}/secrets/a`,
    `${CORE}/secrets/a/`,
  ]) {
    t.equal(reader.outcome(`GET ${path}`), 'path_form', path);
  }
});

await t.test("the Python client's requests fit a policy", async (t) => {
  const patch = { 'Content-Type': 'application/strategic-merge-patch+json' };
  t.strictSame(reader.undeclared(`PATCH ${APPS}/web/scale?pretty=true`, '{"spec": {"replicas": 3}}', patch), {});
  t.strictSame(reader.undeclared(`DELETE ${APPS}/web`, '{"propagationPolicy": "Foreground"}', JSON_TYPE), {});
});

await t.test("no form of a Secret's values is stored", async (t) => {
  const secret = { metadata: { name: 'a', annotations: { last: 'marmalade' } }, stringData: { smtp: 'marmalade' } };
  for (const [type, body] of [
    ['application/merge-patch+json', secret],
    ['application/json', { spec: { token: 'marmalade' } }],
    ['application/json-patch+json', [{ op: 'add', path: '/stringData', value: secret.stringData }]],
    ['application/apply-patch+yaml', 'stringData:\n  smtp: marmalade\n'],
    ['application/vnd.kubernetes.protobuf', Buffer.from('k8s\0\xff\x12smtp is marmalade', 'latin1')],
  ]) {
    for (const line of [...REQUESTS['write-secret'], REVIEW]) {
      const { bound, shownBound, undeclared } = reader.call(line, body, { 'Content-Type': type });
      t.notMatch(JSON.stringify([...bound, ...shownBound, ...undeclared]), 'marmalade', `${line} as ${type}`);
    }
  }
});

await t.test("a person sees whose token a Secret mints, and no other annotation's value", async (t) => {
  const annotations = { 'kubernetes.io/service-account.name': 'admin', 'a.io/last-applied': 'marmalade' };
  for (const line of writesTo(`${CORE}/secrets`)) {
    const { shownBound, undeclared } = reader.call(line, { metadata: { annotations } }, JSON_TYPE);
    t.equal(shownBound.get('metadata.annotations."kubernetes.io/service-account.name"'), '"admin"');
    t.strictSame([...undeclared], [['metadata.annotations."a.io/last-applied"', '"[hidden]"']]);
  }
});

await t.test("a ServiceAccount's automountServiceAccountToken is bound", async (t) => {
  for (const line of writesTo(`${CORE}/serviceaccounts`)) {
    const { shownBound, undeclared } = reader.call(line, { automountServiceAccountToken: false }, JSON_TYPE);
    t.strictSame([shownBound.get('automountServiceAccountToken'), undeclared.size], ['false', 0]);
  }
});

await t.test('the summary of a protobuf body leaves out nothing without saying so', async (t) => {
  const bytesOf = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
  const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(n >> 7)]);
  const field = (number, ...parts) => bytesOf([number * 8 + 2], varint(bytesOf(...parts).length), ...parts);
  const shown = (...parts) =>
    reader.undeclared(`POST ${BINDINGS}`, bytesOf('k8s\0', ...parts), {
      'Content-Type': 'application/vnd.kubernetes.protobuf',
    });
  const summary = (...parts) => shown(...parts)['body:protobuf'];
  const eve = field(1, 'eve');

  t.has(shown(field(2, eve, field(2), [0x10, 0xff, 0x01], field(3, 'admin'))), {
    'body:binary': true,
    'body:protobuf': 'eve | #2=255 | admin',
  });
  for (const [name, junk] of Object.entries({
    fixed32: [0x7d, 255, 255, 255, 255],
    fixed64: [0x79, ...Array(8).fill(255)],
    group: [0x7b, 0x08, 0xff, 0x01, 0x7c],
    'an unfinished field': [0x0a, 0xff],
  })) {
    t.match(summary(field(2, field(1, 'bob'), field(2, eve, junk))), /^bob \| \[not text: \d+ bytes\].*eve/s, name);
    t.match(summary(field(2, eve), junk), /^\[not text: \d+ bytes\].*eve/s, `${name} in the envelope`);
  }
  const deep = Array(40)
    .fill()
    .reduce((inner) => field(2, inner, [0x08, 0xff, 0x01]), eve);
  t.match(summary(deep), /\[not text: \d+ bytes\].*eve/s);
  t.match(summary(field(2, field(1, 'a b '.repeat(20_000)), eve)), /a b {2}\| eve$/, 'after a long text');
  t.match(summary(field(2, field(1, 'a'.repeat(80_000)), eve)), /\[cut: \d+ more characters\] a+ \| eve$/);
  t.match(summary(field(2, field(1, 'a'.repeat(300_000)), eve)), /^\[too long to list\]/);
  t.match(summary(field(2, field(1, 'bob')), field(2, eve)), /^\[the body has several objects.* \| bob \| eve$/);
  t.match(summary(field(2, gzipSync(eve)), field(3, 'gzip')), /^\[the body names an encoding.*\[not text: /);
});
