import { startUpstream } from './upstream.js';

/** Slack's Web API, under `/api/`: it knows `auth.test` and `chat.postMessage`, and gives 200 for a failure too. */
export async function startSlack(t) {
  const slack = await startUpstream(t);
  slack.respond = ({ url, headers, body }, response) => {
    const isJson = headers['content-type']?.includes('json');
    const { channel, text } = isJson ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const json = {
      '/api/auth.test': { ok: true, user: 'agent' },
      '/api/chat.postMessage': { ok: true, channel, ts: `${slack.received.length}.000000`, message: { text } },
    }[url] ?? { ok: false, error: 'unknown_method' };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(json));
  };
  return slack;
}
