import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t);
const SENTENCE = /^Not sent: this call needs a person's approval/;
const gates = { call: { requires: 'call', matches: 'POST /rpc', binds: ['method'] } };
const speaking = (t, refusal) => countersign.workspace(t, { skills: { api: { refusal, gates } } });

await t.test("a skill's dialect holds on its own hosts alone, and the header always tells", async (t) => {
  const w = await speaking(t, 'slack');
  const agent = await w.withKey();
  t.match(await agent.post('/rpc', { method: 'a' }), {
    status: 200,
    headers: { 'countersign-refusal': 'approval_required' },
    json: { ok: false, error: SENTENCE, countersign: { code: 'approval_required', approvals: [{ id: /^apr_/ }] } },
  });
  t.match(await agent.post('/rpc', '{'), {
    status: 200,
    json: { ok: false, countersign: { reason: 'malformed_body' } },
  });
  const upgrade = { Connection: 'Upgrade', Upgrade: 'websocket' };
  t.has(await agent.get('/live', { headers: upgrade }), {
    status: 403,
    json: { error: { code: 'operation_not_allowed' } },
  });
  const { url } = await startUpstream(t);
  t.has(await agent.with({ url }).get('/'), { status: 403, code: 'host_not_allowed' });
  t.same(w.sent(), []);
});

await t.test("an MCP refusal answers the request's own id, or else is an HTTP error", async (t) => {
  const w = await speaking(t, 'mcp');
  const agent = await w.withKey();
  for (const id of [0, 'a"b']) {
    const { status, json } = await agent.post('/rpc', { jsonrpc: '2.0', id, method: 'tools/call' });
    t.strictSame([status, json.id, json.result.isError], [200, id, true]);
    t.match(json.result.content, [{ type: 'text', text: SENTENCE }]);
  }
  t.match(await agent.post('/rpc', { id: 1, method: 'resources/read' }), {
    status: 200,
    json: { id: 1, error: { code: -31_090, message: SENTENCE, data: { code: 'approval_required' } } },
  });
  for (const body of ['{"method":"tools/call"}', '{"id":9007199254740993,"method":"tools/call"}', '{"id":1,']) {
    t.match(await agent.post('/rpc', body), { status: /^40[03]$/, json: { error: { type: 'countersign' } } }, body);
  }
  t.same(w.sent(), []);
});

await t.test('a GraphQL client gets a GraphQL error, while REST on the same host keeps its status', async (t) => {
  const w = await countersign.workspace(t, { skills: { api: { refusal: 'graphql', unlisted: 'ask', gates } } });
  const agent = await w.withKey();
  const errors = [{ message: /^Not sent: .*apr_/, extensions: { countersign: { code: 'approval_required' } } }];
  for (const path of ['/graphql', '/api/2026-10/graphql.json']) {
    t.match(await agent.post(path, { query: 'mutation { a }' }), { status: 200, json: { errors } }, path);
  }
  t.match(await agent.post('/rpc', { method: 'a' }), { status: 403, json: { message: SENTENCE } });
  t.same(w.sent(), []);
});

await t.test("Resend's Python SDK gets the statusCode without which it reports a success", async (t) => {
  const w = await countersign.workspace(t, { skills: { api: { gates } } });
  const agent = await w.withKey();
  t.match(await agent.post('/rpc', { method: 'a' }, { headers: { 'User-Agent': 'resend-python:2.4.0' } }), {
    status: 403,
    json: { statusCode: 403, name: 'approval_required', message: SENTENCE },
  });
  t.same(w.sent(), []);
});

await t.test('git gets text, whatever it sent', async (t) => {
  const push = { requires: 'push', matches: 'POST /r/git-receive-pack', binds: [] };
  const w = await countersign.workspace(t, { skills: { api: { refusal: 'slack', gates: { push } } } });
  const agent = await w.withKey();
  for (const body of ['0000', 'ffff', '-001', '0005']) {
    const answer = await agent.post('/r/git-receive-pack', body, { headers: { 'User-Agent': 'git/2.39.5' } });
    t.match(answer, { status: 400, headers: { 'content-type': 'text/plain; charset=utf-8' }, text: /^Not sent: / });
  }
});

await t.test('a Kubernetes refusal is a Status with the usual code, and kubectl gets one on any host', async (t) => {
  const w = await speaking(t, 'kubernetes');
  const agent = await w.withKey();
  t.match(await agent.post('/rpc', { method: 'a' }), {
    status: 403,
    json: { kind: 'Status', apiVersion: 'v1', status: 'Failure', message: SENTENCE, reason: 'Forbidden', code: 403 },
  });
  t.match(await agent.post('/rpc', '{'), { status: 400, json: { reason: 'BadRequest', code: 400 } });
  const { url } = await startUpstream(t);
  t.match(await agent.with({ url }).get('/', { headers: { 'User-Agent': 'kubectl/v1.34.3 (linux/amd64)' } }), {
    json: { kind: 'Status', countersign: { code: 'host_not_allowed' } },
  });
});
