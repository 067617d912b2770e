import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { request } from 'undici';
import { readEnvironment } from '#src/config/environment.js';
import { PROTOCOL_HEADER, PROTOCOL_VERSION } from '#src/protocol/version.js';
import { startService } from '#src/server/service.js';
import { apiClient } from './api.js';
import { listenUntilEnd } from './upstream.js';

export const PROXY_KEY = 'the-key-that-proxies-and-control-share';

/** A caller of the routes that are for proxies. `key` is the proxies' key or a sidecar's token. */
export const asProxy = (control, key) =>
  apiClient(control, { authorization: `Bearer ${key}`, [PROTOCOL_HEADER]: String(PROTOCOL_VERSION) });

/** A separate proxy, inside the test's process. Give the result to an agent's `with`. */
export async function startSeparateProxy(t, file, controlUrl) {
  const service = await startService({
    role: 'proxy',
    file,
    environment: readEnvironment({ COUNTERSIGN_CONTROL_URL: controlUrl, COUNTERSIGN_PROXY_KEY: PROXY_KEY }),
    log: pino({ enabled: false }),
  });
  let stopping;
  const stop = () => (stopping ??= service.stop());
  t.teardown(stop);
  return { proxy: service.urls.proxy, metrics: service.urls.metrics, stop };
}

/**
 * Stands between a proxy and control, and notes each call in `calls`. Replace `relay.pass` to change a call or its
 * answer. If it gives nothing, the proxy's connection is cut.
 */
export async function startControlRelay(t, control) {
  const forward = async ({ method, path, headers, body }) => {
    const answer = await request(control + path, { method, headers, body: body || null, reset: true });
    return { status: answer.statusCode, version: answer.headers[PROTOCOL_HEADER], body: await answer.body.text() };
  };
  const relay = { calls: [], forward, pass: forward };
  const handle = async (incoming, response) => {
    const { connection: _, ...headers } = incoming.headers;
    const call = { method: incoming.method, path: incoming.url, headers, body: await text(incoming) };
    relay.calls.push(call);
    const { status, version, body } = await relay.pass(call);
    response.writeHead(status, version ? { [PROTOCOL_HEADER]: version } : {}).end(body);
  };
  const server = createServer((incoming, response) => void handle(incoming, response).catch(() => response.destroy()));
  return Object.assign(relay, { url: `http://${await listenUntilEnd(t, server)}` });
}
