/** Sends the agents' requests through the proxies, in either version of HTTP, and notes each in the journal. */
import { callbackify } from 'node:util';
import { Pool } from 'undici';
import { agentClient } from '../support/agent.js';
import { Hung, patiently } from './patience.js';

const IDLE_MS = 2000;

const replyOf = (status, headers, text) => ({
  status,
  text,
  json: headers['content-type'] === 'application/json' ? JSON.parse(text) : undefined,
});

/** Gives the reply once the stream has closed, and rejects unless that is whole. */
function replyOn(stream) {
  let [head, text] = [undefined, ''];
  stream.on('response', (headers) => (head = headers)).on('error', () => {});
  stream.setEncoding('utf8').on('data', (chunk) => (text += chunk));
  return new Promise((resolve) => stream.on('close', resolve)).then(() => {
    if (!head || stream.rstCode) throw new Error('the stream was reset');
    return replyOf(head[':status'], head, text);
  });
}

/** Gives a function that sends one request through a proxy, over a connection that is kept. */
export function senderOf({ journal, ca, upstream }) {
  const pools = new Map();
  const sessions = new Map();
  let sent = 0;

  async function overHttp1(agent, key, request) {
    const connect = callbackify((_options) => agent.tunnel());
    if (!pools.has(key)) pools.set(key, new Pool(upstream.url, { connect, keepAliveMaxTimeout: IDLE_MS }));
    const { statusCode, headers, body } = await pools.get(key).request(request);
    return replyOf(statusCode, headers, await body.text());
  }

  async function overHttp2(agent, key, { method, path, body, headers }, onStream) {
    if (!sessions.has(key)) {
      const forget = () => sessions.get(key) === opening && sessions.delete(key);
      const opening = agent.session();
      sessions.set(key, opening);
      opening.then((session) => {
        session.setTimeout(IDLE_MS, () => (forget(), session.close()));
        session.on('goaway', forget).on('close', forget);
      }, forget);
    }
    const stream = (await sessions.get(key)).request({ ':method': method, ':path': path, ...headers });
    onStream?.(stream);
    return replyOn(body === undefined ? stream : stream.end(body));
  }

  /**
   * Gives the reply, or an empty one if the proxy is down or the connection broke. With no `call`, it is ungated. A
   * call is a `path` and its `values`, and may give the body's `text`.
   */
  return async ({ name, urls }, credential, call, { headers = {}, isHttp2 = false, onStream } = {}) => {
    if (!urls) return {};
    const attempt = {
      id: `try ${++sent} of ${credential.agent} at ${name}`,
      ref: call?.values.ref,
      text: call && (call.text ?? JSON.stringify(call.values)),
      proxy: name,
      startedAt: performance.now(),
      era: journal.era,
      suspension: journal.suspensions.get(credential.agent),
    };
    if (call) journal.tries.push(attempt);
    const named = {
      ...headers,
      'Content-Type': 'application/json',
      'X-Request-Id': `${attempt.id} for ${attempt.ref}`,
    };
    const request = call
      ? { method: 'POST', path: call.path, body: attempt.text, headers: named }
      : { method: 'GET', path: '/balance' };
    const agent = agentClient({ proxy: urls.proxy, ca, credential: credential.token, url: upstream.url });
    const exchange = (isHttp2 ? overHttp2 : overHttp1)(agent, `${urls.proxy} ${credential.token}`, request, onStream);
    try {
      const { status, json, text } = await patiently(attempt.id, exchange);
      const { code, reason, approvals = [] } = json?.error ?? {};
      attempt.reply = { status, code, reason, saysNotSent: json?.message?.startsWith('Not sent') ?? false };
      if (status === 500 || (status === 400 && !call?.text))
        journal.mishaps.push({ kind: 'error', detail: `${attempt.id}: ${text}` });
      return { status, code, reason, approvals };
    } catch (error) {
      if (error instanceof Hung) journal.mishaps.push({ kind: 'hung', detail: error.message });
      return {};
    }
  };
}

/** Exchanges a turn token for a new one at a proxy. Gives the new credential, or undefined. */
export async function refreshed({ urls }, credential) {
  if (!urls) return undefined;
  const agent = agentClient({ proxy: urls.proxy, credential: credential.token, url: 'http://countersign.internal' });
  const reply = await agent.post('/token').catch(() => undefined);
  return reply?.status === 200 ? { ...credential, token: reply.json.token } : undefined;
}
