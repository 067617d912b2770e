import fc from 'fast-check';
import t from 'tap';
import { gatePathOf, MAX_PATTERN_LENGTH, pathPattern } from '#src/engine/matching/paths/pattern.js';
import { matchExactly, parseTemplate } from '#src/engine/matching/paths/template.js';
import { holdsForAll } from '../../support/seeded.js';

const words = (text) => text.trim().split(/\s+/);

await t.test('an id becomes a parameter', async (t) => {
  for (const id of words(`
    7 1234567 -12 3.14 550e8400-e29b-41d4-a716-446655440000 9fceb02 deadbeefcafe cus_NffrFeUfNV2Hib cus_1 ch_QwErTyXzPlMnBv
    AC0123456789abcdef0123456789abcdef SM12ab.json C024BE91L PROJ-123 order42 01ARZ3NDEKTSV4RRFFQ69G5FAV
    ada@example.com ada%40example.com +447700900123 1712345678.000200 2026-03-01 2026-03-01T10:00:00Z
    abcdefghijklmnopqrstuvwxyz dGhpcyBpcyBhIHRva2Vu== caf%C3%A9 a;b=c :name {name} * ..`)) {
    t.equal(pathPattern(`/things/${id}/notes`), '/things/{id}/notes', id);
  }
});

await t.test('words and versions stay', async (t) => {
  for (const path of words(`
    / /v1/payment_intents /oauth2/token /2010-04-01/Accounts /api/chat.postMessage /admin/api/2024-01/orders.json
    /rest/api/3/issue /1.1/statuses/update.json /v1beta1/documents:batchGet /services/data/v59.0/sobjects /v2/sms
    /.well-known/openid-configuration /IncomingPhoneNumbers.json /acme/site.git/git-receive-pack /@types/node
    /-/npm/v1/security/audits /charges/ /api/files.getUploadURLExternal /getMe /_search /v1.0/$batch`)) {
    t.equal(pathPattern(path), path);
  }
});

await t.test('a verb after an id stays, unless it could be a secret', async (t) => {
  for (const [path, pattern] of Object.entries({
    '/v1/payments/123:capture': '/v1/payments/{id}:capture',
    '/v1/payments/123%3Arefund': '/v1/payments/{id}:refund',
    '/p/7/topics/t456:setIamPolicy': '/p/{id}/topics/{id2}:setIamPolicy',
    '/keys/123:QwErTyXzPlMnBv': '/keys/{id}',
    '/bot123456789:reads-like-plain-words-here/getMe': '/{id}/getMe',
  })) {
    t.equal(pathPattern(path), pattern);
  }
});

await t.test('each parameter has its own name', async (t) => {
  t.equal(pathPattern('/v1/customers/cus_9s6XKz/sources/42/checks/7'), '/v1/customers/{id}/sources/{id2}/checks/{id3}');
});

await t.test('no secret, query or fragment is kept', async (t) => {
  t.equal(pathPattern('/services/1/2/other-plain-words-here'), '/services/{id}/{id2}/other-plain-words-here');
  for (const [path, pattern] of Object.entries({
    '/services/T0AAAAAAA/B0BBBBBBB/XXXXXXXXXXXXXXXXXXXXXXXX': '/services/{id}/{id2}/{id3}',
    '/services/T0AAAAAAA/B0BBBBBBB/reads-like-plain-words': '/services/{id}/{id2}/{id3}',
    '/api/webhooks/123456789012345678/some-words-that-are-secret/slack': '/api/webhooks/{id}/{id2}/slack',
    '/bot123456789:AAHdqTcvCHvGWJxfSeofSAs-KPALDsaw/sendMessage': '/{id}/sendMessage',
    '/keys/sk_live_something': '/keys/{id}',
    '/search?token=secret': '/search',
    '/search#secret': '/search',
  })) {
    t.equal(pathPattern(path), pattern);
  }
  const letters = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'.split('');
  const token = fc.noBias(fc.string({ unit: fc.constantFrom(...letters), minLength: 24, maxLength: 40 }));
  await holdsForAll(
    t,
    fc.property(token, (secret) => pathPattern(`/hooks/${secret}`) === '/hooks/{id}'),
    2000,
  );
});

await t.test('a long path is cut, and its pattern still matches it', async (t) => {
  for (const path of ['/a'.repeat(5000), '/segment-of-words'.repeat(14), `/files/${'x'.repeat(9000)}/more`]) {
    const pattern = pathPattern(path);
    t.ok(pattern.endsWith('/*') && pattern.length <= MAX_PATTERN_LENGTH, pattern);
    t.ok(matchExactly(parseTemplate(`POST ${pattern}`), path));
  }
});

await t.test('any path gives a valid template, which matches the path if any template could', async (t) => {
  const segment = fc.oneof(
    fc.string(),
    fc.constantFrom('v1', 'api', '2', 'charges', 'a.b', '', '.', '%2F', '{id}', '1:get'),
  );
  await holdsForAll(
    t,
    fc.property(fc.array(segment, { maxLength: 20 }), (segments) => {
      const path = `/${segments.join('/')}`;
      const template = parseTemplate(`POST ${gatePathOf(pathPattern(path))}`);
      const isExact = !/[?#]/.test(path) && matchExactly(parseTemplate('POST /*'), path);
      return !isExact || matchExactly(template, path) !== undefined;
    }),
    3000,
  );
});
