import t from 'tap';
import { apiClient, withKey } from '../../support/api.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { signOn, SSO_VARIABLES, startProvider } from '../../support/identity-provider.js';
import { SLACK_VARIABLES, slackWorkspace, TEAM } from '../../support/slack-app.js';

const variables = { ...SLACK_VARIABLES, ...SSO_VARIABLES };
const countersign = await startCountersign(t, { variables, store: QUICK_STORE });
const provider = await startProvider(t, countersign);
const setUp = (subtest, more) => slackWorkspace(subtest, countersign, more);

const LINK = '/v1/slack-link';
const commandFor = async (person) => (await person.post(`${LINK}/code`, {})).command;
const confirm = async (person, { id, team_id }) => (await person.call('PUT', LINK, { team_id, user_id: id })).status;
const audited = async (w) =>
  (await w.admin.list('/v1/audit-log')).flatMap(({ action, sentence }) => (action.includes('slack') ? sentence : []));

async function isRefused(subtest, user, { message, read }, why = 'not linked') {
  await user.click(message, 'approve');
  subtest.match(await user.told(), why);
  subtest.equal((await read()).status, 'open');
}

await t.test('a link needs the code in Slack and then a confirmation, and ends when the person asks', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const [person, user, asked] = [await w.person('approver'), slack.user({ name: 'dana' }), await ask()];
  const command = await commandFor(person);
  t.equal(await confirm(person, user), 409, 'the console alone cannot claim a Slack user');
  t.match(await user.send(command), `confirm that you are ${person.email} in ${w.name}`);
  t.match(await user.send(`${command.replace(/\w+$/, (code) => ` \`${code.toUpperCase()}\``)} `), 'One step is left');
  await isRefused(t, user, asked);
  t.equal(await confirm(w.admin, user), 409, 'nobody else can confirm it');

  t.equal(await confirm(person, user), 200);
  t.hasStrict(await person.get(LINK), {
    linked: { team_id: TEAM, user_id: user.id, user_name: 'dana' },
    pending: null,
  });
  t.match(await slack.user().send(command), 'That code is wrong', 'the code is used up');
  await person.delete(LINK);
  await isRefused(t, user, asked);
  t.match(await audited(w), [
    /no longer linked to the Slack user @dana .* they unlinked it/,
    /linked the Slack user @dana/,
  ]);
});

await t.test('a code that leaks, expires or is replaced links nobody', async (t) => {
  const { slack, w } = await setUp(t);
  const [thief, owner] = [slack.user(), slack.user()];
  const leaked = await commandFor(w.admin);
  await thief.send(leaked);
  t.match(await owner.send(leaked), 'entered by someone else');
  t.equal((await w.admin.get(LINK)).pending.entered_by.user_id, thief.id);
  t.equal(await confirm(w.admin, owner), 409);

  const command = await commandFor(w.admin);
  t.equal(await confirm(w.admin, thief), 409);
  t.match(await thief.send(leaked), 'That code is wrong');
  t.match(await (await setUp(t)).slack.user().send(command), 'That code is wrong', "another workspace's Slack");
  t.match(await owner.send('/countersign'), `${countersign.control}/account`);
  await owner.send(command);
  await countersign.shiftClock(t, '11 minutes');
  t.equal(await confirm(w.admin, owner), 409);
  t.match(await owner.send(command), 'has expired');
  t.strictSame(await audited(w), []);
});

await t.test(
  'only a person who may answer can link, in the console, and only where there is a Slack app',
  async (t) => {
    const { w } = await setUp(t);
    const key = withKey(
      countersign.control,
      (await w.admin.post('/v1/keys', { name: 'k', authorities: ['read'] })).key,
    );
    t.equal((await key.call('GET', LINK)).status, 403);
    t.equal((await (await w.person('auditor')).call('POST', `${LINK}/code`, {})).status, 403);
    const login = await apiClient(countersign.control).post('/v1/logins');
    const person = await w.person('approver');
    await person.post('/v1/logins/confirm', { code: login.code });
    t.match(
      (await withKey(countersign.control, login.secret).call('POST', `${LINK}/code`, {})).text,
      'Use the console',
    );
    const { admin } = await countersign.workspace(t);
    t.strictSame(await admin.get(LINK), { available: false, linked: null, pending: null });
    t.equal((await admin.call('POST', `${LINK}/code`, {})).status, 409);
  },
);

await t.test('a Slack user stands for one person, the last that they linked', async (t) => {
  const { slack, w } = await setUp(t);
  const person = await w.person('approver');
  await (await slack.user().linkTo(person)).linkTo(w.admin);
  t.equal((await person.get(LINK)).linked, null);
  t.match((await audited(w))[1], 'a new link replaced it');
});

await t.test('a link ends for good when its person is removed, and when they change their password', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const [removed, careful, asked] = [await w.person('approver'), await w.person('approver'), await ask()];
  const [first, second] = [await slack.user().linkTo(removed), await slack.user().linkTo(careful)];
  await w.admin.delete(`/v1/people/${removed.id}`);
  await isRefused(t, first, asked);
  await countersign.sql.query(`update members set role_ids = '{admin}' where person_id = $1`, [removed.id]);
  await isRefused(t, first, asked);

  await careful.put('/v1/session/password', { current_password: careful.password, password: 'a new password' });
  await isRefused(t, second, asked);
  t.match(await audited(w), [/their password .* changed/, /access to this workspace ended/]);
});

await t.test('with single sign-on, a link counts only as long as the console would', async (t) => {
  const { slack, w, ask } = await setUp(t, { sso_groups: { finance: ['approver'], board: ['approver'] } });
  const account = provider.account(['finance']);
  const user = await slack.user().linkTo(await signOn(countersign.control, account));
  const [first, second] = [await ask(), await ask()];
  await countersign.sql.query(`update sessions set expires_at = clock() where via = 'sso'`);
  await isRefused(t, user, first, 'Your single sign-on session has ended');
  await signOn(countersign.control, account);
  await user.click(first.message, 'approve');
  await first.shows(/Approved by User/);

  delete w.settings.sso_groups.finance;
  await countersign.reload();
  await isRefused(t, user, second);
});

await t.test('a link that was made with a password ends when single sign-on takes the account over', async (t) => {
  const { slack, w, ask } = await setUp(t, { sso_groups: { finance: ['approver'] } });
  const squatter = await w.person('approver');
  const user = await slack.user().linkTo(squatter);
  await signOn(countersign.control, provider.account(['finance'], { email: squatter.email }));
  await isRefused(t, user, await ask());
});
