import t from 'tap';
import { apiClient } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { eventually } from '../../support/waiting.js';
import { chunk, rawWorkspace, TRANSPORTS } from '../../support/wire.js';

const countersign = await startCountersign(t);
const w = await countersign.workspace(t);
await w.policy({ per_turn: 1 });
const agent = await w.inTurn();

const headers = { Authorization: 'Bearer secret-header', Cookie: 'secret-cookie' };
const charge = () => agent.post('/charges', { account: 'secret-account', pence: 1, note: 'secret-note' }, { headers });

await agent.get('/hooks/secret-in-a-long-path-segment/x?token=secret-query', { headers });
await charge();
const held = await charge();
await w.approve(held);
await charge();
await agent.post('/charges', '{"secret-key":1,"secret-key":"secret-value"}');
await agent.get('/', { headers: { Host: 'secret-host.test' } });
w.upstream.respond = (_request, response) => response.socket.end('HTTP/1.1 200 OK\r\nsecret answer\r\n\r\n');
await agent.get('/broken?secret-query', { headers });
await t.rejects(agent.with({ credential: 'secret-credential' }).tunnel(), { status: 407 });

await t.test('each decision is one log line, which says who, where, which gates, the verdict and why', async (t) => {
  const lines = countersign.logs.filter(({ msg }) => msg === 'decision');
  const recordIds = async (via) => (await w.records()).filter((record) => record.via === via).map(({ id }) => id);
  const who = { workspace: w.name, agent_id: 'billing', turn_id: agent.turnId };
  const gated = { ...who, method: 'POST', host: w.upstream.host, path: '/charges', gates: ['charge'] };
  const expected = [
    { ...who, decision: 'ungated', method: 'GET', host: w.upstream.host, path: '/hooks/…/x', status: 200 },
    { ...gated, decision: 'policy', status: 200, record_ids: await recordIds('policy') },
    {
      ...gated,
      decision: 'refused',
      code: 'approval_required',
      reason: 'over_per_turn',
      approval_ids: held.approvalIds,
    },
    { ...gated, decision: 'person', status: 200, record_ids: await recordIds('person') },
    { ...who, decision: 'refused', code: 'request_ambiguous', reason: 'duplicate_key', status: 400 },
    { ...who, decision: 'refused', code: 'request_ambiguous', reason: 'host_mismatch', status: 400 },
    { ...who, decision: 'ungated', code: 'upstream_unreachable', status: 502 },
    { decision: 'refused', code: 'proxy_auth_required', status: 407 },
  ];
  t.hasStrict(lines, expected);
  t.equal(lines.length, expected.length);
});

await t.test('no log line holds a credential, or a value from a query, header or body', async (t) => {
  const log = JSON.stringify(countersign.logs);
  t.notMatch(log, /secret/);
  t.notOk(log.includes(agent.credential));
});

await t.test('/metrics counts each decision and times decisions and commits', async (t) => {
  const lines = (await apiClient(countersign.metrics).call('GET', '/metrics')).text.split('\n');
  const named = (prefix) => lines.filter((line) => line.startsWith(prefix)).map((line) => line.slice(prefix.length));
  const counted = named('countersign_requests_total').filter((line) => !line.endsWith(' 0'));
  t.strictSame(counted.toSorted(), [
    '{decision="person",code=""} 1',
    '{decision="policy",code=""} 1',
    '{decision="refused",code="approval_required"} 1',
    '{decision="refused",code="proxy_auth_required"} 1',
    '{decision="refused",code="request_ambiguous"} 2',
    '{decision="ungated",code=""} 1',
    '{decision="ungated",code="upstream_unreachable"} 1',
  ]);
  t.strictSame(named('countersign_decision_duration_seconds_bucket{le="+Inf"} '), ['7'], 'all but the refused CONNECT');
  t.strictSame(named('countersign_ledger_commit_duration_seconds_bucket{le="+Inf"} '), ['3']);
});

await t.test('a client that leaves before its answer is never counted as a fault of upstream', async (t) => {
  const CALL = '{"account":"a","pence":1}';
  const skills = { payments: { allow: ['GET /socket'] } };
  const counted = async () => {
    const { text } = await apiClient(countersign.metrics).call('GET', '/metrics');
    return text.match(/^countersign_requests_total.*code="(upstream_|client_).* [1-9]\d*$/gm).toSorted();
  };

  for (const [transport, options] of TRANSPORTS) {
    const { workspace, open, start } = await rawWorkspace(t, countersign, { ...options, skills });
    await workspace.policy();
    const leaves = async (what, client, how, decision) => {
      const from = countersign.logs.length;
      const line = () => countersign.logs.slice(from).find(({ msg }) => msg === 'decision');
      client.leave(how);
      await eventually('it is logged', line);
      t.hasStrict(line(), { decision, code: 'client_left', status: 499 }, `${transport}: ${what}, by ${how}`);
      t.notOk(line().cause);
    };
    for (const how of ['destroy', 'end']) {
      for (const [what, decision, ...request] of [
        ['waiting', 'ungated', 'GET', '/'],
        ['uploading', 'ungated', 'PUT', '/upload', ['Content-Length: 2'], 'x'],
        ['uploading in chunks', 'ungated', 'PUT', '/upload', ['Transfer-Encoding: chunked'], chunk('x')],
        ['in a handshake', 'ungated', 'GET', '/socket', ['Connection: Upgrade', 'Upgrade: websocket']],
        ['gated', 'policy', 'POST', '/charges', [`Content-Length: ${CALL.length}`], CALL],
      ]) {
        await leaves(what, (await start(...request)).client, how, decision);
      }
      const client = await open();
      client.ask('POST', '/charges', ['Expect: 100-continue', 'Content-Length: 2']);
      await client.until('100 Continue');
      await leaves('while its body is held', client, how, 'refused');
    }
    const outcomes = (await workspace.records()).map(({ outcome }) => outcome);
    t.strictSame(outcomes, ['unknown', 'unknown'], 'upstream may still have acted');
  }
  t.strictSame(await counted(), [
    'countersign_requests_total{decision="policy",code="client_left"} 4',
    'countersign_requests_total{decision="refused",code="client_left"} 4',
    'countersign_requests_total{decision="ungated",code="client_left"} 16',
    'countersign_requests_total{decision="ungated",code="upstream_unreachable"} 1',
  ]);
});
