import { readFileSync } from 'node:fs';
import { Session } from 'node:inspector';
import t from 'tap';
import { parse } from 'yaml';
import { connectionsOf } from '#src/config/connections.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { faultsOf } from '../../support/loading.js';
import { CHANNEL, SLACK_VARIABLES, slackWorkspace, startSlackApp } from '../../support/slack-app.js';
import { deferred, eventually } from '../../support/waiting.js';

const variables = { ...SLACK_VARIABLES, COUNTERSIGN_NOTIFY_WRONG: 'xoxb-a-wrong-token' };
const countersign = await startCountersign(t, { variables, store: QUICK_STORE });
const { logs, sql } = countersign;
const setUp = (subtest, more) => slackWorkspace(subtest, countersign, more);
const CALL = { account: 'a', pence: 100 };

const logged = (w, msg, cause) =>
  eventually(`"${msg}" is logged`, () =>
    logs.find(
      (line) =>
        [line.workspace ?? line.workspaces].flat().includes(w.name) && msg.test(line.msg) && cause.test(line.cause),
    ),
  );
const metrics = async () => (await fetch(`${countersign.metrics}/metrics`)).text();

/** The debugger lists every script that this process has loaded. */
function hasLoadedSdk() {
  const [session, urls] = [new Session(), []];
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
  session.post('Debugger.enable');
  session.disconnect();
  return urls.some((url) => url.includes('/@slack/'));
}

await t.test('a reload loads the SDK, connects, moves to another channel and disconnects', async (t) => {
  t.notOk(hasLoadedSdk());
  const { slack, w, ask } = await setUp(t);
  t.ok(hasLoadedSdk());
  const before = await ask();
  t.match(await metrics(), `countersign_slack_connected{workspace="${w.name}"} 1`);

  slack.channels.push('C0NEW');
  w.settings.notifications.slack_app.channel = 'C0NEW';
  await countersign.reload();
  t.equal((await ask()).message.channel, 'C0NEW');
  await w.decline({ approvalIds: [before.id] });
  t.equal((await before.shows(/Declined/)).channel, CHANNEL);

  delete w.settings.notifications;
  await countersign.reload();
  await slack.connected(0);
  t.notMatch(await metrics(), `countersign_slack_connected{workspace="${w.name}"}`);
});

await t.test('the socket comes back after a refresh, a cut and an outage', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const user = await slack.user().linkTo(w.admin);
  const outage = [{ status: 503 }];
  for (const end of [
    (socket) => socket.send(JSON.stringify({ type: 'disconnect', reason: 'refresh_requested' })),
    (socket) => {
      slack.interfere = (method) => method === 'apps.connections.open' && outage.shift();
      socket.terminate();
    },
  ]) {
    const [old] = slack.sockets;
    end(old);
    await eventually('only a new socket is open', () => slack.sockets.length === 1 && slack.sockets[0] !== old);
    const { message, shows } = await ask();
    await user.click(message, 'approve');
    await shows(/Approved by/);
  }
  t.ok(await logged(w, /socket could not be opened/, /^status 503$/));
});

for (const reason of ['warning', 'refresh_requested']) {
  await t.test(`after Slack's ${reason}, the old socket takes clicks until the new one is open`, async (t) => {
    const { slack, w, ask } = await setUp(t);
    const user = await slack.user().linkTo(w.admin);
    const { message, shows } = await ask();
    const [[old], asked, gate] = [slack.sockets, deferred(), deferred()];
    slack.interfere = (method) => {
      if (method !== 'apps.connections.open') return undefined;
      asked.resolve();
      return gate.promise;
    };
    old.send(JSON.stringify({ type: 'disconnect', reason }));
    await asked.promise;
    t.equal(old.readyState, old.OPEN);
    await slack.deliver(user.clickOn(message, 'approve'), old);
    await shows(/Approved by/);
    gate.resolve();
    await eventually('only a new socket is open', () => slack.sockets.length === 1 && slack.sockets[0] !== old);
    t.match(await metrics(), `countersign_slack_connected{workspace="${w.name}"} 1`);
  });
}

await t.test('a frame that makes no sense is ignored, and the socket goes on working', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const user = await slack.user().linkTo(w.admin);
  const { message, shows } = await ask();
  const [socket] = slack.sockets;
  const frames = ['null', '1', '{', '{}', '{"type":"ws_message"}', '{"type":"disconnected"}', Buffer.from([0xff])];
  for (const frame of frames) socket.send(frame);
  await slack.deliver(user.clickOn(message, 'approve'), socket);
  await shows(/Approved by/);
  t.equal(logs.filter(({ msg }) => msg.includes('was not understood')).length, frames.length);
  t.ok(slack.sockets.length === 1 && slack.sockets[0] === socket);
});

await t.test('a flood under rate limits loses nothing, keeps to Retry-After and holds up no request', async (t) => {
  const { slack, w, agent } = await setUp(t);
  const [gate, limits] = [deferred(), { 'chat.postMessage': [2, 1], 'chat.update': [2], 'chat.postEphemeral': [1] }];
  slack.interfere = async (method) => {
    if (method === 'chat.postMessage') await gate.promise;
    return { retryAfter: limits[method]?.shift() };
  };
  const refusals = await Promise.all(
    [1, 2, 3, 4, 5].map((pence) => agent.post('/charges', { account: `a${pence}`, pence })),
  );
  const ids = refusals.map(({ approvalIds: [id] }) => id);
  t.equal(slack.messages.length, 0, 'every request was answered while Slack hung');
  // A rate limit must not use up a notification's last attempt.
  await sql.query('update outbox set attempts = 8 where workspace = $1 and attempts = 0', [w.name]);
  limits['chat.postMessage'].push(1);
  gate.resolve();
  for (const id of ids) await slack.messageAbout(id);

  const stranger = slack.user();
  await stranger.click(slack.messages[0], 'approve');
  await w.decline({ approvalIds: ids });
  for (const id of ids) await slack.messageAbout(id, /Declined by/);
  t.match(await stranger.told(), 'not linked');
  t.strictSame([slack.messages.length, slack.tooSoon], [5, []]);
  t.match(await metrics(), 'countersign_slack_calls_total{method="chat.postMessage",result="rate_limited"} 3');
});

await t.test('a failed update is tried again, and one of a deleted message is not', async (t) => {
  const { slack, w, ask } = await setUp(t);
  const [kept, deleted] = [await ask(), await ask()];
  deleted.message.isDeleted = true;
  await w.decline({ approvalIds: [deleted.id] });
  t.hasStrict(await logged(w, /could not be updated/, /message_not_found/), { will_retry: false });

  slack.interfere = () => ({ status: 500 });
  await w.decline({ approvalIds: [kept.id] });
  await logged(w, /could not be updated/, /status 500/);
  slack.interfere = () => undefined;
  await eventually(
    'the retry is scheduled',
    async () =>
      (await sql.query(`select from slack_messages where approval_id = $1 and content = ''`, [kept.id])).length,
  );
  await countersign.shiftClock(t, '31 seconds');
  await kept.shows(/Declined by/);
});

await t.test('a wrong token or channel is logged with its cause, and the console still answers', async (t) => {
  const swapped = await setUp(t, { app: { app_token_variable: 'COUNTERSIGN_NOTIFY_SLACK_BOT', channel: 'C0NONE' } });
  await logged(swapped.w, /app token/, /^not_allowed_token_type: .*xapp-/);
  t.match(await metrics(), `countersign_slack_connected{workspace="${swapped.w.name}"} 0`);
  const held = await swapped.agent.post('/charges', CALL);
  await logged(swapped.w, /will be tried again/, /^channel_not_found: check the channel's ID/);
  await swapped.w.approve(held);
  t.equal((await swapped.agent.post('/charges', CALL)).status, 200);

  const { w } = await setUp(t, { app: { bot_token_variable: 'COUNTERSIGN_NOTIFY_WRONG' } });
  await logged(w, /bot token/, /^invalid_auth/);
});

await t.test('no token or ticket is in the log or the database', async (t) => {
  const stored = await sql.query('select operator, (select json_agg(l) from audit_log l) as log from deployment');
  t.notMatch(JSON.stringify([logs, stored]), /stand-in-\w+-token|a-wrong-token|ticket/);
});

await t.test("a channel's name, an address without TLS and an unset token are refused by name", async (t) => {
  const { slack_app } = (await startSlackApp(t)).settings();
  const faults = (more) =>
    faultsOf({
      'countersign.yaml': JSON.stringify({
        workspaces: { main: { notifications: { slack_app: { ...slack_app, ...more } } } },
      }),
    }).join();
  t.match(faults({ channel: '#approvals' }), "must be a channel's ID");
  t.match(faults({ api_url: 'http://slack.example/api/' }), 'must be an https URL');
  t.match(faults({ bot_token_variable: 'COUNTERSIGN_DATABASE_URL' }), 'starts with COUNTERSIGN_NOTIFY_');
  const settings = { workspaces: { main: { notifications: { slack_app } } } };
  t.throws(() => connectionsOf(settings, { notifyVariables: new Map() }), /COUNTERSIGN_NOTIFY_SLACK_APP is unset/);
});

await t.test("the manifest has the console's command, no public address and no scope that reads", async (t) => {
  const text = readFileSync(new URL('../../../config/slack-app-manifest.yaml', import.meta.url), 'utf8');
  const { features, settings, oauth_config } = parse(text);
  const { command } = await (await setUp(t)).w.admin.post('/v1/slack-link/code', {});
  t.equal(features.slash_commands[0].command, command.split(' ')[0]);
  t.hasStrict(settings, { socket_mode_enabled: true, interactivity: { is_enabled: true } });
  t.strictSame(oauth_config, { scopes: { bot: ['chat:write', 'commands'] } });
  t.notMatch(text, /url/);
});
