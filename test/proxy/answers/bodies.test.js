import { brotliCompressSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { deferred, eventually } from '../../support/waiting.js';

const countersign = await startCountersign(t);
const json = JSON.stringify;
const post = { requires: 'post', matches: 'POST /api', binds: ['text'], risk: 'low' };
const LONG = 'x'.repeat(100_000);

async function setUp(t, skill, body = { text: 'hi' }) {
  const w = await countersign.workspace(t, { skills: { api: skill } });
  await w.policy({ requires: 'post' });
  const agent = await w.withKey();
  const newest = () =>
    eventually('the outcome is written', async () => (await w.records()).slice(0, 1).find((r) => r.outcome === 'sent'));
  /** Has upstream answer 200 with these bytes, and gives the record's result. */
  async function resultOf(bytes, headers = {}) {
    w.upstream.respond = (_request, response) => response.writeHead(200, headers).end(bytes);
    const reply = await agent.post('/api', body);
    t.ok(reply.status === 200 && reply.text === bytes.toString(), 'the agent gets the answer unchanged');
    return (await newest()).result;
  }
  return { w, send: () => agent.post('/api', body), newest, resultOf };
}

await t.test("Slack's `ok` decides the result, and none of the answer is stored", async (t) => {
  const { w, resultOf } = await setUp(t, { refusal: 'slack', gates: { post } });
  const refusal = json({ ok: false, error: 'S3CRET' });
  for (const [bytes, result, headers] of [
    [json({ ok: true }), 'sent'],
    [json({ ok: true, message: LONG }), 'sent'],
    ['ok', 'sent'],
    [refusal, 'refused'],
    [gzipSync(refusal), 'refused', { 'content-encoding': 'gzip' }],
    [brotliCompressSync(refusal), 'refused', { 'content-encoding': 'br' }],
    [json({ ok: false, error: 'fatal_error' }), 'unknown'],
    [json({ ok: true }), 'unknown', { 'content-encoding': 'gzip' }],
    [json({ ok: true }), 'unknown', { 'content-encoding': 'zstd' }],
    [gzipSync(json({ ok: true, message: LONG.repeat(100) })), 'unknown', { 'content-encoding': 'gzip' }],
    ['<html>', 'unknown'],
    ['', 'unknown'],
  ])
    t.equal(await resultOf(bytes, headers), result, `${json(headers)} ${String(bytes).slice(0, 30)}`);
  t.notMatch(json(await w.records()), 'S3CRET');
});

await t.test('an answer that breaks off is not a success', async (t) => {
  const { w, send, newest } = await setUp(t, { refusal: 'slack', gates: { post } });
  const started = deferred();
  w.upstream.respond = (_request, response) => response.writeHead(200).write('{"o', () => started.resolve(response));
  const reply = send().catch(() => 'broken');
  (await started.promise).socket.end();
  t.equal(await reply, 'broken');
  t.hasStrict(await newest(), { result: 'unknown', upstream_status: 200, upstream_body: 'unclear' });
});

await t.test("GraphQL's `errors` decide the result", async (t) => {
  const merge = { ...post, body: 'graphql', when: { mutation: 'merge' }, binds: ['id'] };
  const { resultOf } = await setUp(t, { gates: { merge } }, { query: 'mutation { merge(id: "1") { by { name } } }' });
  for (const [answer, result] of [
    [{ data: { merge: { by: null } } }, 'sent'],
    [{ data: { merge: { by: { name: '"errors":[{}]' } } }, errors: [] }, 'sent'],
    [{ data: { merge: null }, errors: [{ path: ['merge'], message: 'Not mergeable' }] }, 'refused'],
    [{ errors: [{ message: 'No such field' }] }, 'refused'],
    [{ data: { merge: null }, errors: [{ path: ['merge', 'by'] }] }, 'unknown'],
    [{ data: { merge: { by: { name: LONG } } }, errors: [{}] }, 'unknown'],
    [[{ data: { merge: {} } }, { errors: [{}] }], 'unknown'],
    [null, 'unknown'],
  ])
    t.equal(await resultOf(json(answer)), result, json(answer).slice(0, 80));
});

await t.test("an MCP tool's error is a refusal, as JSON or in an event stream", async (t) => {
  const { resultOf } = await setUp(t, { refusal: 'mcp', gates: { post } });
  const stream = (message) => `data: {"method":"notifications/progress"}\n\nevent: message\ndata: ${json(message)}\n\n`;
  for (const encode of [json, stream]) {
    t.equal(await resultOf(encode({ id: 1, result: { content: [] } })), 'sent');
    t.equal(await resultOf(encode({ id: 1, result: { isError: true } })), 'refused');
    t.equal(await resultOf(encode({ id: 1, error: { code: -32_602 } })), 'refused');
  }
});

await t.test("any other API's body is not read", async (t) => {
  const { resultOf } = await setUp(t, { gates: { post } });
  t.equal(await resultOf(json({ ok: false, errors: [{}] })), 'sent');
});
