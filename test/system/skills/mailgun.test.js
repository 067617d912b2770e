import t from 'tap';
import { printedBy } from '../../support/clients.js';
import { startCountersign } from '../../support/countersign.js';
import { formData, labelWith } from '../../support/multipart.js';
import { needsProgram } from '../../support/needs.js';
import { addDocumentedPolicies, assertOutcomes, inBrief, workspaceWith } from '../../support/ready-skills.js';
import { startUpstream } from '../../support/upstream.js';
import { DOMAIN, MAIL, MIME } from '../clients/skills/mailgun.js';

const countersign = await startCountersign(t);
const OUTSIDER = 'eve@example.org';
const MESSAGES = `/v3/${DOMAIN}/messages`;

await t.test('Mailgun: a mail with its attachment first shows its recipient, and takes one yes', async (t) => {
  const w = await workspaceWith(t, countersign, 'mailgun', await startUpstream(t));
  const send = (more) => ['messages.create', DOMAIN, { ...MAIL, ...more }];
  const withFile = (data) => [
    'messages.create',
    DOMAIN,
    { attachment: { filename: 'a.pdf', data }, ...MAIL, to: OUTSIDER },
  ];
  const mimeFile = ['sendMimeFile', DOMAIN, OUTSIDER, MIME];
  const [mail, again, mime] = await w.sdkAfterEveryGate(withFile('one'), withFile('one'), mimeFile);
  t.has(mail.bound, { 'to[]': [OUTSIDER], 'attachment[].name': ['a.pdf'], 'attachment[].size': [3] });
  t.equal(again.id, mail.id);
  t.has(mime.undeclared, { to: OUTSIDER, message: { content: MIME } }, 'a MIME mail can be read');
  t.notMatch(JSON.stringify(await w.admin.list('/v1/approvals')), 'S3CRET');
  await Promise.all([w.yes(mail), w.yes(mime), addDocumentedPolicies(w, 'mailgun')]);

  const outcomes = await w.sdk(
    withFile('two'),
    send({ bcc: OUTSIDER }),
    send({ to: `${MAIL.to}, ${OUTSIDER}` }),
    send({ inline: { filename: 'a.png', data: 'one' } }),
    send({ 'h:Bcc': OUTSIDER }),
    withFile('one'),
    mimeFile,
    send({ to: [MAIL.to, 'bob@example.com'], 'o:tag': 'report' }),
    ['builtIn.messages.create', DOMAIN, MAIL],
  );
  t.strictSame(inBrief(outcomes), [
    ...Array(4).fill('send-email: conditions_not_met'),
    'send-email: undeclared_field',
    ...Array(4).fill('sent'),
  ]);
  t.match(await w.recorded(), [{ via: 'person' }, { via: 'person' }, { via: 'policy' }, { via: 'policy' }]);
});

await t.test("Mailgun: curl's upload goes out on its first retry", needsProgram('curl'), async (t) => {
  const w = await workspaceWith(t, countersign, 'mailgun', await startUpstream(t));
  const parts = [`attachment=@${import.meta.filename}`, `to=${OUTSIDER}`, 'subject=Report'].flatMap((part) => [
    '-F',
    part,
  ]);
  const curl = () =>
    printedBy(t, countersign, w, ['curl', '-sS', '--user', 'api:key-1', ...parts, w.upstream.url + MESSAGES]);
  t.match((await curl()).message, "needs a person's approval");
  await w.yes((await w.admin.list('/v1/approvals'))[0]);
  t.strictSame(await curl(), { ok: true });
  t.match(w.sent(), [/filename="mailgun.test.js"/]);
});

await t.test('Mailgun: one policy covers every way to send, and no other way gets round it', async (t) => {
  const w = await workspaceWith(t, countersign, 'mailgun', await startUpstream(t));
  await addDocumentedPolicies(w, 'mailgun');
  const form = { 'Content-Type': 'application/x-www-form-urlencoded' };
  const goBoundary = 'f'.repeat(60);
  const multipart = (...parts) => [formData(parts, goBoundary).toString(), labelWith(goBoundary)];
  await assertOutcomes(t, w, [
    ['sent', `POST ${MESSAGES}`, 'to=ann%40example.com&to=bob%40example.com&o%3Atag=a', form],
    ['sent', `POST ${MESSAGES}`, ...multipart(['to', MAIL.to], ['subject', ''], ['o:dkim', 'yes'])],
    ['sent', `POST ${MESSAGES}?to=${MAIL.to}&text=Done`],
    ['sent', 'POST /v1/analytics/logs', {}],
    ['sent', `GET /v3/${DOMAIN}/events`],
    ['conditions_not_met', `POST ${MESSAGES}?to=${OUTSIDER}`],
    ['conditions_not_met', `POST ${MESSAGES}`, `to=${MAIL.to}`, { ...form, 'X-Mailgun-On-Behalf-Of': 'a' }],
    ['undeclared_field', `POST ${MESSAGES}`, `to=${MAIL.to}&o:archive-to=https://example.org`, form],
    ['query_string', `POST ${MESSAGES}?bcc=${OUTSIDER}`, ...multipart(['to', MAIL.to])],
    ['malformed_body', `POST ${MESSAGES}`, ...multipart(['to', MAIL.to], ['bcc', OUTSIDER, 'a.txt'])],
    ['path_form', `POST ${MESSAGES}.json`, `to=${MAIL.to}`, form],
    ['never_automatic', `POST ${MESSAGES}.mime`, ...multipart(['to', MAIL.to], ['message', MIME])],
    ['never_automatic', `POST /v2/${DOMAIN}/messages`, `to=${MAIL.to}`, form],
    ['never_automatic', `POST /v3/forwards?match=a&forward.recipient=${OUTSIDER}`],
  ]);
});
