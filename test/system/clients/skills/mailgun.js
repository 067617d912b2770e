/** Mailgun's SDK, and an ordinary call to each gate of the skill. */
export async function connect(url) {
  const [{ default: Mailgun }, { default: FormDataPackage }] = await Promise.all([
    import('mailgun.js'),
    import('form-data'),
  ]);
  const clientWith = (Form, more) => new Mailgun(Form).client({ username: 'api', key: 'key-1', url, ...more });
  const client = clientWith(FormDataPackage);
  return Object.assign(client, {
    builtIn: clientWith(FormData),
    sendMimeFile: (domain, to, mime) => client.messages.create(domain, { to, message: Buffer.from(mime) }),
  });
}

export const textOf = (error) => error.details ?? error.message;

export const DOMAIN = 'mg.example.com';
export const MAIL = { from: 'Agent <agent@example.com>', to: 'ann@example.com', subject: 'Report', text: 'Done' };
export const MIME = 'From: agent@example.com\r\nSubject: Report\r\n\r\nThe figures are in.';
const LIST = `team@${DOMAIN}`;
const ROUTE = { priority: 1, expression: 'catch_all()', action: ['forward("eve@example.org")', 'stop()'] };
const file = (filename) => ({ filename, data: 'one' });

export const ORDINARY_CALLS = {
  message: [
    'messages.create',
    DOMAIN,
    {
      ...MAIL,
      cc: ['bob@example.com'],
      'h:Reply-To': 'help@example.com',
      'o:tag': ['a', 'b'],
      'o:tracking': false,
      attachment: [file('a.pdf'), file('b.csv')],
      inline: file('logo.png'),
    },
  ],
  mime: ['messages.create', DOMAIN, { to: MAIL.to, message: MIME }],
  resend: ['messages.resendEmail', DOMAIN, 'AgEFkey==', MAIL.to],
  route: ['routes.create', ROUTE],
  'route-update': ['routes.update', 'r1', ROUTE],
  list: ['lists.create', { address: LIST, name: 'Team', access_level: 'members' }],
  'list-update': ['lists.update', LIST, { address: `all@${DOMAIN}` }],
  member: ['lists.members.createMember', LIST, { address: MAIL.to, vars: { a: 1 }, subscribed: true, upsert: 'yes' }],
  members: ['lists.members.createMembers', LIST, { members: [{ address: MAIL.to }], upsert: 'yes' }],
  'member-update': ['lists.members.updateMember', LIST, MAIL.to, { address: 'eve@example.org' }],
  webhook: ['webhooks.create', DOMAIN, 'delivered', 'https://example.com/hook'],
  'webhook-update': ['webhooks.update', DOMAIN, 'delivered', ['https://example.com/a', 'https://example.com/b']],
  key: ['apiKeys.create', { role: 'sending', kind: 'domain', domain_name: DOMAIN }],
  smtp: ['domains.domainCredentials.create', DOMAIN, { login: 'ann', password: 'S3CRET' }],
  'smtp-update': ['domains.domainCredentials.update', DOMAIN, 'ann', { password: 'S3CRET' }],
  'signing-key-read': ['accountManagement.getWebhookSigningKey'],
  'alerts-read': ['request.get', '/v1/alerts/settings'],
  'domain-delete': ['domains.destroy', DOMAIN],
};
