/** A stand-in for Slack as an app sees it: the Web API, Socket Mode, and people who click and send commands. */
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text as bodyOf } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { listenUntilEnd } from './upstream.js';
import { deferred, eventually } from './waiting.js';

const [APP_TOKEN, BOT_TOKEN] = ['xapp-1-stand-in-app-token', 'xoxb-stand-in-bot-token'];
export const SLACK_VARIABLES = { COUNTERSIGN_NOTIFY_SLACK_APP: APP_TOKEN, COUNTERSIGN_NOTIFY_SLACK_BOT: BOT_TOKEN };
export const [TEAM, CHANNEL] = ['T0ACME', 'C0APPROVALS'];

const unescape = (text) => text.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');

/** The text of each block of a message, as a person reads it. */
export const linesOf = ({ blocks }) => blocks.flatMap(({ text }) => (text ? unescape(text.text) : []));
export const textOf = (message) => linesOf(message).join('\n');
export const buttonsOf = ({ blocks }) => blocks.find(({ type }) => type === 'actions')?.elements ?? [];

/** Block Kit's documented limits, and the limit on a whole message that Slack's users have measured. */
function faultIn(blocks) {
  const fits = ({ text }, limit) => text.length >= 1 && text.length <= limit;
  const isValid = ({ type, text, elements }) =>
    ({
      header: () => text.type === 'plain_text' && fits(text, 150),
      section: () => fits(text, 3000),
      divider: () => true,
      context: () => elements.length <= 10 && elements.every((each) => fits(each, 3000)),
      actions: () => elements.every((each) => fits(each.text, 75) && each.value.length <= 2000),
    })[type]?.();
  if (blocks.length > 50 || !blocks.every(isValid)) return 'invalid_blocks';
  return JSON.stringify(blocks).length > 13_000 ? 'msg_blocks_too_long' : undefined;
}

export async function startSlackApp(t) {
  const server = createServer();
  const host = (await listenUntilEnd(t, server)).replace('localhost', '127.0.0.1');
  const [tickets, acks, limitedUntil] = [new Set(), new Map(), new Map()];
  let users = 0;

  const methods = {
    'apps.connections.open'() {
      const ticket = `ticket-${randomUUID()}`;
      tickets.add(ticket);
      return { url: `ws://${host}/link/?ticket=${ticket}&app_id=A0APP` };
    },
    'auth.test': () => ({ team_id: TEAM, user_id: 'U0BOT' }),
    'chat.postMessage'(message) {
      const ts = `1800000000.${String(slack.messages.length).padStart(6, '0')}`;
      slack.messages.push({ ...message, ts });
      return { channel: message.channel, ts };
    },
    'chat.update'({ channel, ts, text, blocks }) {
      const message = slack.messages.find((each) => each.channel === channel && each.ts === ts && !each.isDeleted);
      if (!message) return { error: 'message_not_found' };
      Object.assign(message, { text, blocks });
      return { channel, ts };
    },
    'chat.postEphemeral'(message) {
      slack.privately.push(message);
      return { message_ts: '1800000001.000000' };
    },
  };

  function resultOf(method, token, given) {
    if (![APP_TOKEN, BOT_TOKEN].includes(token)) return { error: 'invalid_auth' };
    if ((token === APP_TOKEN) !== (method === 'apps.connections.open')) return { error: 'not_allowed_token_type' };
    if (!method.startsWith('chat.')) return methods[method]?.() ?? { error: 'unknown_method' };
    const error = slack.channels.includes(given.channel) ? faultIn(given.blocks) : 'channel_not_found';
    return error ? { error } : methods[method](given);
  }

  async function serve(request, response) {
    const method = request.url.replace('/api/', '');
    const given = Object.fromEntries(new URLSearchParams(await bodyOf(request)));
    if (given.blocks) given.blocks = JSON.parse(given.blocks);
    slack.calls.push(method);
    if (performance.now() < limitedUntil.get(method)) slack.tooSoon.push(method);
    const { status = 200, retryAfter, error } = (await slack.interfere(method, given)) ?? {};
    if (retryAfter) {
      limitedUntil.set(method, performance.now() + retryAfter * 1000 - 50);
      return response.writeHead(429, { 'retry-after': retryAfter }).end('{"ok":false,"error":"ratelimited"}');
    }
    if (status !== 200) return response.writeHead(status).end();
    const result = error ? { error } : resultOf(method, request.headers.authorization?.replace('Bearer ', ''), given);
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ ok: !result.error, ...result }));
  }
  server.on('request', (request, response) => void serve(request, response));

  const verifyClient = ({ req }) => tickets.delete(new URL(req.url, 'ws://slack').searchParams.get('ticket'));
  new WebSocketServer({ server, verifyClient }).on('connection', (socket) => {
    slack.sockets.push(socket);
    socket.on('close', () => (slack.sockets = slack.sockets.filter((each) => each !== socket)));
    socket.on('message', (data) => {
      const { envelope_id, payload } = JSON.parse(data);
      acks.get(envelope_id).shift().resolve(payload);
    });
    socket.send(
      JSON.stringify({ type: 'hello', num_connections: slack.sockets.length, connection_info: { app_id: 'A0APP' } }),
    );
    socket.ping('Ping from the stand-in');
  });

  const slack = {
    /** The messages in every channel, as they are now. */
    messages: [],
    privately: [],
    sockets: [],
    calls: [],
    /** The calls that were made before a `Retry-After` had passed. */
    tooSoon: [],
    channels: [CHANNEL],
    /** May hold a call, or fail it with `{ status }`, `{ retryAfter }` or `{ error }`. */
    interfere: async () => undefined,

    /** A workspace's `notifications`. */
    settings: (more) => ({
      slack_app: {
        app_token_variable: 'COUNTERSIGN_NOTIFY_SLACK_APP',
        bot_token_variable: 'COUNTERSIGN_NOTIFY_SLACK_BOT',
        channel: CHANNEL,
        ...more,
        api_url: `http://${host}/api/`,
      },
    }),

    connected: (count = 1) => eventually(`${count} sockets are open`, () => slack.sockets.length === count),

    /** Sends an envelope, and returns the payload of its acknowledgement. */
    async deliver(envelope, socket) {
      socket ??= await eventually('a socket is open', () => slack.sockets.at(-1));
      const ack = deferred();
      acks.set(envelope.envelope_id, [...(acks.get(envelope.envelope_id) ?? []), ack]);
      socket.send(JSON.stringify(envelope));
      return ack.promise;
    },

    /** Waits for the newest message about an approval to show `wanted`, and returns it. */
    messageAbout: (id, wanted = /./) =>
      eventually(`Slack shows ${wanted} for ${id}`, () => {
        const message = slack.messages.findLast(({ blocks }) => JSON.stringify(blocks.at(-1)).includes(id));
        return message && wanted.test(textOf(message)) && message;
      }),

    user: ({ id = `U0${++users}`, team_id = TEAM, name = `user${users}` } = {}) =>
      slackUser(slack, { id, team_id, name }),
  };
  return slack;
}

function slackUser(slack, { id, team_id, name }) {
  const envelope = (type, payload) => ({
    envelope_id: randomUUID(),
    type,
    accepts_response_payload: type === 'slash_commands',
    retry_attempt: 0,
    payload: { api_app_id: 'A0APP', ...payload },
  });
  const user = {
    id,
    team_id,

    /** The envelope of a click on the message as it is now. `forged` overrides parts of the action. */
    clickOn(message, actionId, forged) {
      const button = buttonsOf(message).find(({ action_id }) => action_id === actionId);
      return envelope('interactive', {
        type: 'block_actions',
        user: { id, username: name, team_id },
        team: { id: TEAM, domain: 'acme' },
        container: { type: 'message', channel_id: message.channel, message_ts: message.ts, is_ephemeral: false },
        channel: { id: message.channel },
        actions: [{ type: 'button', action_id: actionId, ...button, ...forged }],
      });
    },
    click: (...given) => slack.deliver(user.clickOn(...given)),

    /** Waits for the next message that only this user sees. */
    async told() {
      const message = await eventually(`${id} is told`, () => slack.privately.find((each) => each.user === id));
      slack.privately.splice(slack.privately.indexOf(message), 1);
      return textOf(message);
    },

    /** Sends a slash command, and returns the reply. */
    async send(line) {
      const [, command, text] = /^(\S+) ?(.*)$/.exec(line);
      const payload = { command, text, team_id, team_domain: 'acme', user_id: id, user_name: name };
      return textOf(await slack.deliver(envelope('slash_commands', payload)));
    },

    /** Takes every step of linking, for a person who is signed in. */
    async linkTo(person) {
      await user.send((await person.post('/v1/slack-link/code', {})).command);
      await person.put('/v1/slack-link', { team_id, user_id: id });
      return user;
    },
  };
  return user;
}

/** A workspace with a stand-in of its own. `ask` raises an approval, and waits for its message. */
export async function slackWorkspace(t, countersign, { app, ...more } = {}) {
  const slack = await startSlackApp(t);
  const w = await countersign.workspace(t, { notifications: slack.settings(app), ...more });
  const agent = await w.withKey();
  let calls = 0;
  async function ask(body = { account: `account ${++calls}`, pence: 12_000 }, path = '/charges') {
    const [id] = (await agent.post(path, body)).approvalIds;
    const read = () => w.admin.get(`/v1/approvals/${id}`);
    return { id, read, message: await posted(id), shows: (wanted) => slack.messageAbout(id, wanted) };
  }
  /** A test can click sooner than any person, before control has read Slack's answer to the post. */
  async function posted(id) {
    const unsent = () => countersign.sql.query('select from outbox where subject_id = $1', [id]);
    await eventually(`${id} is posted`, async () => (await unsent()).length === 0);
    return slack.messageAbout(id);
  }
  return { slack, w, agent, ask, posted };
}
