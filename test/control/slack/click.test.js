import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { buttonsOf, SLACK_VARIABLES, slackWorkspace, textOf } from '../../support/slack-app.js';
import { deferred, eventually } from '../../support/waiting.js';

const CALL = { account: 'a', pence: 12_000 };
const LARGE = { account: 'a', pence: 90_000 };

async function define(t, countersign) {
  const setUp = (subtest, more) => slackWorkspace(subtest, countersign, more);
  async function clicks(result) {
    const page = await (await fetch(`${countersign.metrics}/metrics`)).text();
    return Number(new RegExp(`^countersign_slack_clicks_total{result="${result}"} (\\d+)`, 'm').exec(page)?.[1] ?? 0);
  }

  await t.test('a linked person approves or declines as themselves, and only a yes lets the request out', async (t) => {
    const { slack, w, agent, ask } = await setUp(t);
    const person = await w.person('approver');
    const user = await slack.user().linkTo(person);
    const [yes, no] = [await ask(CALL), await ask()];
    await user.click(yes.message, 'approve');
    await user.click(no.message, 'decline');

    t.strictSame(buttonsOf(await yes.shows(/Approved by Person/)), []);
    t.strictSame(buttonsOf(await no.shows(/Declined by Person/)), []);
    t.hasStrict(await yes.read(), { status: 'approved', extent: 'call', answered_by: { id: person.id } });
    t.equal((await agent.post('/charges', CALL)).status, 200);
    await agent.post('/charges', { account: 'account 1', pence: 12_000 });
    t.equal(w.sent().length, 1);
    await yes.shows(/The agent has used it/);
  });

  await t.test('a repeated delivery and a double click answer once, and a rival is told who won', async (t) => {
    const { slack, w, ask } = await setUp(t);
    const [user, rival] = [await slack.user().linkTo(await w.person('approver')), await slack.user().linkTo(w.admin)];
    const { message, read } = await ask();
    const [answered, repeated] = [await clicks('answered'), await clicks('repeated')];
    const [click, late] = [user.clickOn(message, 'approve'), rival.clickOn(message, 'decline')];
    const again = { ...click, retry_attempt: 1, retry_reason: 'timeout' };
    await Promise.all([click, again, user.clickOn(message, 'approve')].map((each) => slack.deliver(each)));
    await eventually('all three are handled', async () => (await clicks('repeated')) === repeated + 2);
    t.equal(await clicks('answered'), answered + 1);
    t.strictSame(slack.privately, []);

    await slack.deliver(late);
    t.match(await rival.told(), /did not count.*already approved by Person/);
    t.equal((await read()).status, 'approved');
  });

  await t.test('nobody counts who is not linked in this workspace from this Slack team', async (t) => {
    const { slack, w, ask, posted } = await setUp(t);
    const other = await countersign.workspace(t, { notifications: slack.settings() });
    await eventually(
      'the two share one new socket',
      () => slack.calls.filter((each) => each.startsWith('apps.')).length === 2,
    );
    await slack.connected();
    const linked = await slack.user().linkTo(w.admin);
    const elsewhere = await slack.user().linkTo(other.admin);
    const { message, read } = await ask();
    for (const user of [slack.user(), elsewhere, slack.user({ id: linked.id, team_id: 'T0OTHER' })]) {
      await user.click(message, 'approve');
      t.match(await user.told(), `not linked to anyone in ${w.name}. Link it at ${countersign.control}/account`);
    }
    const teamless = linked.clickOn(message, 'approve');
    delete teamless.payload.user.team_id;
    await slack.deliver(teamless);
    t.match(await linked.told(), 'did not say which team you belong to');
    t.equal((await read()).status, 'open');

    const [id] = (await (await other.withKey()).post('/charges', CALL)).approvalIds;
    await elsewhere.click(await posted(id), 'approve');
    t.ok(await slack.messageAbout(id, /Approved by/), 'the shared socket serves the other workspace too');
  });

  await t.test('a click has the roles that the person has at that moment', async (t) => {
    const { slack, w, ask } = await setUp(t, { app: { allow_high_risk: true } });
    const person = await w.person('approver');
    const user = await slack.user().linkTo(person);
    const { message, read, shows } = await ask(LARGE);

    await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
    await user.click(message, 'approve');
    t.match(await user.told(), 'put to other roles: admin');
    await w.admin.put(`/v1/people/${person.id}`, { role_ids: ['auditor'] });
    await user.click(message, 'decline');
    t.match(await user.told(), 'Approve and decline”, which your roles do not give you');
    t.equal((await read()).status, 'open');

    await w.admin.put(`/v1/people/${person.id}`, { role_ids: ['admin'] });
    await user.click(message, 'approve');
    await shows(/Approved by Person/);
  });

  await t.test("high risk has only a link, and an old button stops working with the operator's leave", async (t) => {
    const { slack, w, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const { id, message, read, shows } = await ask(LARGE);
    t.strictSame(buttonsOf(message), []);
    await user.click(message, 'approve', { value: `${id} high-risk` });
    t.match(await user.told(), 'Its risk is high');

    w.settings.notifications.slack_app.allow_high_risk = true;
    await countersign.reload();
    const click = user.clickOn(await shows(/Risk: high/), 'approve');
    t.match((await w.admin.list('/v1/audit-log'))[0].sentence, 'whether high risk may be answered in Slack');
    w.settings.notifications.slack_app.allow_high_risk = false;
    await countersign.reload();
    await slack.deliver(click);
    t.match(await user.told(), 'Its risk is high');
    t.strictSame(buttonsOf(await shows(/Its risk is high/)), []);
    t.equal((await read()).status, 'open');
    t.equal(slack.calls.filter((each) => each.startsWith('apps.')).length, 1, 'these reloads keep the socket');
  });

  await t.test('a click does not count once the risk has risen to high', async (t) => {
    const { slack, w, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const { message, read, shows } = await ask(CALL);
    const click = user.clickOn(message, 'approve');
    await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 10, medium: 20 } });
    await slack.deliver(click);
    t.match(await user.told(), 'Its risk is high');
    t.hasStrict(await read(), { status: 'open', risk: 'high' });
    t.strictSame(buttonsOf(await shows(/Its risk is high/)), []);
  });

  await t.test('a yes does not count until the person has seen a warning that came after the message', async (t) => {
    const { slack, w, agent, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const { message, read, shows } = await ask(CALL);
    const click = user.clickOn(message, 'approve');
    await w.decline(await agent.post('/charges', { ...CALL, pence: 11_000 }), { note: 'A fraud' });
    await slack.deliver(click);
    t.match(await user.told(), 'It has a new warning');
    t.equal((await read()).status, 'open');

    await user.click(await shows(/Warning: A like request was just declined.*Note: "A fraud"/), 'approve');
    await shows(/Approved by/);
  });

  await t.test("a button's value cannot choose another approval, or stand in for a message", async (t) => {
    const { slack, w, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const [first, second] = [await ask(), await ask()];
    await user.click(first.message, 'approve', { value: buttonsOf(second.message)[0].value });
    t.match(await user.told(), 'does not belong to this message');
    await user.click({ ...second.message, ts: '1.000001' }, 'approve');
    t.match(await user.told(), 'does not know this message');
    await user.click(first.message, 'approve-all', { value: first.id });
    await eventually('it is logged', () => countersign.logs.some(({ msg }) => msg.endsWith('could not be handled')));
    t.strictSame([(await first.read()).status, (await second.read()).status], ['open', 'open']);
  });

  await t.test(
    'two different people approve, neither of them the requester, and the message counts them',
    async (t) => {
      const { slack, w, posted } = await setUp(t);
      const people = [await w.person('approver'), await w.person('approver'), await w.person('approver')];
      const [requester, first, second] = await Promise.all(people.map((person) => slack.user().linkTo(person)));
      await w.admin.put('/v1/approval-routes/medium', { role_ids: [], approvers: 2, exclude_requester: true });
      const agent = await w.inTurn({ requested_by: people[0].email });
      const [id] = (await agent.post('/charges', CALL)).approvalIds;
      const message = await posted(id);
      t.match(textOf(message), new RegExp(`Requested by Person \\d+ \\(${people[0].email}\\)[^]*Approvals: 0 of 2`));

      await requester.click(message, 'approve');
      t.match(await requester.told(), 'was requested by you');
      const repeated = await clicks('repeated');
      await Promise.all([first.click(message, 'approve'), first.click(message, 'approve')]);
      await eventually('both clicks are handled', async () => (await clicks('repeated')) === repeated + 1);
      await slack.messageAbout(id, /Approvals: 1 of 2. Said yes: Person \d+\./);
      t.strictSame((await agent.post('/charges', CALL)).approvalIds, [id], 'one yes lets nothing out');

      await second.click(message, 'approve');
      t.strictSame(buttonsOf(await slack.messageAbout(id, /2 of 2. Said yes: Person \d+, Person \d+\./)), []);
      t.equal((await agent.post('/charges', CALL)).status, 200);
    },
  );

  await t.test('only a yes that counts is named, and a second click completes a lowered route', async (t) => {
    const { slack, w, ask } = await setUp(t);
    const otherAdmin = await w.person('admin');
    const [leaver, stayer] = [await w.person('approver'), await w.person('approver')];
    const [first, second] = [await slack.user().linkTo(leaver), await slack.user().linkTo(stayer)];
    await w.admin.put('/v1/approval-routes/medium', { role_ids: [], approvers: 2 });
    const { message, read, shows } = await ask();
    await first.click(message, 'approve');
    await shows(/1 of 2/);
    await w.admin.put(`/v1/people/${leaver.id}`, { role_ids: ['auditor'] });
    await second.click(message, 'approve');
    const { by } = await eventually('both have answered', async () => (await read()).answers[1]);
    t.match(textOf(await shows(new RegExp(`${by.name}\\.`))), `Approvals: 1 of 2. Said yes: ${by.name}.`);

    for (const admin of [w.admin, otherAdmin])
      await admin.put('/v1/approval-routes/medium', { role_ids: [], approvers: 1 });
    await second.click(message, 'approve');
    await shows(/Approved by/);
    t.hasStrict(await read(), { status: 'approved', answered_by: { id: stayer.id } });
  });

  await t.test('a closed approval is never posted, and agents take turns', async (t) => {
    const { slack, w, agent, posted } = await setUp(t, { agents: { other: {} } });
    const gate = deferred();
    slack.interfere = (method) => method === 'chat.postMessage' && gate.promise;
    const raise = async (by, account) => (await by.post('/charges', { account, pence: 100 })).approvalIds[0];
    const first = await raise(agent, 'a');
    await eventually('the first is being posted', () => slack.calls.includes('chat.postMessage'));
    const [expired, declined, last] = [await raise(agent, 'b'), await raise(agent, 'c'), await raise(agent, 'd')];
    const others = await raise(await w.withKey('other'), 'e');
    await countersign.sql.query('update approvals set expires_at = clock() where id = $1', [expired]);
    await w.decline({ approvalIds: [declined] });
    gate.resolve();
    t.strictSame([await posted(first), await posted(others), await posted(last)], slack.messages);
    t.strictSame(await countersign.sql.query('select from outbox where workspace = $1', [w.name]), []);
  });

  await t.test('an escalation is a new message that can be answered, and both messages then follow', async (t) => {
    const { slack, w, ask, posted } = await setUp(t);
    const user = await slack.user().linkTo(await w.person('approver'));
    const route = { role_ids: ['admin'], escalate_after_seconds: 600, escalate_to: ['approver'] };
    await w.admin.put('/v1/approval-routes/medium', route);
    const { id, message } = await ask();
    await user.click(message, 'approve');
    t.match(await user.told(), 'put to other roles');

    await countersign.shiftClock(t, '11 minutes');
    await eventually('there is a second message', () => slack.messages.length === 2);
    const second = await posted(id);
    t.match(textOf(second), /is still waiting[^]*escalated, and is now for the roles .*approver/);
    await user.click(second, 'approve');
    await eventually('both show it', () => slack.messages.every((each) => /Approved by Person/.test(textOf(each))));
  });

  await t.test('the message follows an answer in the console, a withdrawal and an expiry', async (t) => {
    const { slack, w, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const [answered, left] = [await ask(), await ask()];
    const late = user.clickOn(left.message, 'approve');
    await w.approve({ approvalIds: [answered.id] }, { note: 'Checked' });
    await answered.shows(/has not used it yet.\nNote from .*: Checked/);
    await w.admin.post(`/v1/approvals/${answered.id}/withdraw`, {});
    await answered.shows(/ran out or was withdrawn/);

    await countersign.shiftClock(t, '25 hours');
    t.strictSame(buttonsOf(await left.shows(/An approval expired/)), []);
    await slack.deliver(late);
    t.match(await user.told(), 'has expired');
    const watched = () =>
      countersign.sql.query('select from slack_messages where workspace = $1 and not is_final', [w.name]);
    await eventually('neither is watched any more', async () => (await watched()).length === 0);
  });
}

await onEachStore(t, define, { variables: SLACK_VARIABLES });
