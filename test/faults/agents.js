import { agentClient } from '../support/agent.js';
import { Hung, patiently } from './patience.js';

/** Gives a function that sends one request through a proxy, over a tunnel that is kept, and notes it in the journal. */
export function senderOf({ journal, ca, upstream }) {
  const idle = new Map();
  let sent = 0;

  async function exchange(proxy, credential, send) {
    const agent = agentClient({ proxy, ca, credential, url: upstream.url });
    const key = `${proxy} ${credential}`;
    const kept = (idle.get(key) ?? []).filter(({ writable }) => writable);
    idle.set(key, kept);
    const socket = kept.pop() ?? (await agent.tunnel());
    socket.setTimeout(0);
    try {
      const reply = await send(agent, socket);
      socket.removeAllListeners('timeout').setTimeout(2000, () => socket.destroy());
      idle.get(key).push(socket);
      return reply;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  /** Gives the reply, or an empty one if the proxy is down or the connection broke. With no `call`, it is ungated. */
  return async ({ name, urls }, { token, id: turnId }, call, headers = {}) => {
    if (!urls) return {};
    const attempt = { id: `try-${++sent}`, ref: call?.body.ref, proxy: name, turnId, startedAt: performance.now() };
    if (call) journal.tries.push(attempt);
    const send = (agent, socket) =>
      call
        ? agent.post(call.path, call.body, { socket, headers: { ...headers, 'X-Request-Id': attempt.id } })
        : agent.get('/balance', { socket });
    try {
      const reply = await patiently(`${attempt.id} at ${name}`, exchange(urls.proxy, token, send));
      const { status, code, reason, json } = reply;
      attempt.reply = { status, code, reason, saysNotSent: json?.message?.startsWith('Not sent') ?? false };
      if (status === 500 || status === 400) journal.mishaps.push({ kind: 'error', detail: `${name}: ${reply.text}` });
      return reply;
    } catch (error) {
      if (error instanceof Hung) journal.mishaps.push({ kind: 'hung', detail: error.message });
      return {};
    }
  };
}
