import { Session } from 'node:inspector';
import t from 'tap';
import { apiClient, withKey } from '../../support/api.js';
import { connectAssistant, keyWith } from '../../support/assistant.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const { control } = countersign;
const LIST = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'list_agents' } };

const send = (who, message = LIST, headers = {}) =>
  who.call('POST', '/mcp', message, { accept: 'application/json, text/event-stream', ...headers });
const readerIn = async (w) => withKey(control, (await keyWith(w, 'read')).key);

/** The debugger lists every script that this process has loaded. */
function hasLoadedSdkServer() {
  const [session, urls] = [new Session(), []];
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
  session.post('Debugger.enable');
  session.disconnect();
  return urls.some((url) => url.endsWith('@modelcontextprotocol/sdk/dist/esm/server/index.js'));
}

await t.test('the SDK is loaded by the first message that has a key, and not before', async (t) => {
  const reader = await readerIn(await countersign.workspace(t));
  await send(apiClient(control));
  t.notOk(hasLoadedSdkServer());
  await send(reader);
  t.ok(hasLoadedSdkServer());
});

await t.test('only an API key gets in, and not once it is revoked', async (t) => {
  const w = await countersign.workspace(t);
  for (const [name, who, headers] of [
    ['nobody', apiClient(control)],
    ["an admin's cookie", w.admin],
    ['a cookie with an empty key', w.admin, { authorization: 'Bearer' }],
    ['a cookie with a wrong key', w.admin, { authorization: 'Bearer wrong' }],
    ['an agent key', withKey(control, (await w.withKey()).credential)],
    ['a turn token', withKey(control, (await w.inTurn()).credential)],
  ]) {
    t.has(await send(who, LIST, headers), { status: 401, headers: { 'www-authenticate': 'Bearer' } }, name);
  }

  const { id, key } = await keyWith(w, 'read');
  const assistant = await connectAssistant(t, control, key);
  t.match(await assistant.use('list_agents'), { items: [{ id: 'billing' }] });
  await w.admin.delete(`/v1/keys/${id}`);
  await t.rejects(assistant.use('list_agents'), { code: 401 });
  t.notMatch(JSON.stringify(countersign.logs), key);
});

await t.test("another site's page is refused, even if its name leads to control", async (t) => {
  const reader = await readerIn(await countersign.workspace(t));
  const rebound = { origin: 'http://other.example:7481', host: 'other.example:7481' };
  for (const headers of [{ origin: 'https://other.example' }, { origin: 'null' }, rebound]) {
    t.equal((await send(reader, LIST, headers)).status, 403, headers.origin);
    t.equal((await reader.call('GET', '/mcp', undefined, headers)).status, 403);
  }
  t.equal((await send(reader, LIST, { origin: control })).status, 200);
});

await t.test('each message stands alone, with no session and no stream', async (t) => {
  const reader = await readerIn(await countersign.workspace(t));
  const { status, headers, json } = await send(reader);
  t.strictSame([status, headers['mcp-session-id'], headers['cache-control']], [200, undefined, 'no-store']);
  t.match(json.result.content[0].text, 'billing', 'a replica that never saw `initialize` answers');
  t.equal((await send(reader, { jsonrpc: '2.0', method: 'notifications/initialized' })).status, 202);
  for (const method of ['GET', 'DELETE'])
    t.has(await reader.call(method, '/mcp'), { status: 405, headers: { allow: 'POST' } });
});

await t.test('a message that is malformed, batched or too large is refused', async (t) => {
  const reader = await readerIn(await countersign.workspace(t));
  const large = { ...LIST, params: { name: 'list_queue', arguments: { q: 'x'.repeat(2 ** 20) } } };
  for (const message of ['', '{', 'null', {}, [LIST], large]) t.equal((await send(reader, message)).status, 400);
  t.equal((await send(reader, LIST, { 'mcp-protocol-version': '1999-01-01' })).status, 400);
  t.equal((await send(reader, LIST, { accept: 'text/plain' })).status, 406);
});

await t.test("control's own failure is logged, and its cause is kept from the assistant", async (t) => {
  const reader = await readerIn(await countersign.workspace(t));
  await countersign.sql.script('alter table policy_proposals rename to moved');
  t.teardown(() => countersign.sql.script('alter table moved rename to policy_proposals'));
  const { status, json, text } = await send(reader, { ...LIST, params: { name: 'list_proposals' } });
  t.strictSame([status, json.error.code], [500, 'internal_error']);
  t.notMatch(text, 'policy_proposals');
  t.match(
    countersign.logs.find(({ route }) => route === '/mcp'),
    { cause: /policy_proposals/ },
  );
});
