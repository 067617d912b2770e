import { decodeJwt, UnsecuredJWT } from 'jose';
import t from 'tap';
import { seal } from '#src/engine/manifest/manifest.js';
import { PROTOCOL_HEADER, PROTOCOL_VERSION } from '#src/protocol/version.js';
import { withKey } from '../support/api.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { PROXY_KEY, startControlRelay, startSeparateProxy } from '../support/protocol.js';

const CHARGE = { account: 'a', pence: 100 };
const UNKNOWN_TEST = { field: 'account', op: '=', value: 'a', if_weekday: true };
const [OURS, NEXT] = [PROTOCOL_VERSION, PROTOCOL_VERSION + 1];

const countersign = await startCountersign(t, { store: QUICK_STORE, variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });

async function behindRelay(t) {
  const w = await countersign.workspace(t);
  await w.policy();
  const relay = await startControlRelay(t, countersign.control);
  const agent = (await w.withKey()).with(await startSeparateProxy(t, countersign.files.file, relay.url));
  return { w, relay, agent };
}

await t.test('control refuses a proxy of another version, and says which of them to upgrade', async (t) => {
  const { credential } = await (await countersign.workspace(t)).withKey();
  for (const [headers, cause] of [
    [{}, `the proxy speaks protocol version 1, and control speaks version ${OURS}. Upgrade the proxy`],
    [{ [PROTOCOL_HEADER]: `${NEXT}` }, `version ${NEXT}, and control speaks version ${OURS}. Upgrade control`],
  ]) {
    const answer = await withKey(countersign.control, PROXY_KEY).call(
      'POST',
      '/proxy/v1/trade-in',
      { credential },
      headers,
    );
    t.match(answer, { status: 426, json: { error: { code: 'protocol_mismatch', message: cause } } });
    t.match(countersign.logs.at(-1), { msg: 'a proxy was refused', cause });
  }
});

await t.test('a proxy sends nothing for a control of another version, and tells the agent why', async (t) => {
  const { w, relay, agent } = await behindRelay(t);
  const older = async (call) => ({ ...(await relay.forward(call)), version: undefined });
  const newer = async (call) => ({
    ...(await relay.forward({ ...call, headers: { ...call.headers, [PROTOCOL_HEADER]: '0' } })),
    version: NEXT,
  });
  for (const [pass, message] of [
    [older, `the proxy speaks protocol version ${OURS}, and control speaks version 1. Upgrade control`],
    [newer, `control speaks version ${NEXT}. Upgrade the proxy`],
  ]) {
    relay.pass = pass;
    for (const reply of [await agent.get('/balance'), await agent.post('/charges', CHARGE)])
      t.match(reply, { status: 503, json: { error: { code: 'control_unavailable', message } } });
  }
  t.strictSame(w.sent(), []);
  relay.pass = relay.forward;
  t.equal((await agent.post('/charges', CHARGE)).status, 200, 'it needs no restart once the versions agree');
});

await t.test('a proxy refuses a manifest with a restriction that it does not understand', async (t) => {
  const { w, relay, agent } = await behindRelay(t);
  const firstGate = (manifest) => manifest.skills[0].gates.find(({ coverage }) => coverage.live.length > 0);
  for (const [change, place] of [
    [(manifest) => (manifest.version += 1), '(version)'],
    [(manifest) => (manifest.paused = true), '(paused)'],
    [(manifest) => (manifest.skills[0].unlisted = 'quorum'), '(skills[0].unlisted)'],
    [(manifest) => manifest.skills[0].allow.push({ matches: 'PUT /a', hours: [9] }), '.allow[0].hours)'],
    [(manifest) => (manifest.rules = { rules: [{ kind: 'mcc_block', on: 'mon' }] }), '(rules.rules[0].on)'],
    [(manifest) => (firstGate(manifest).gate.body = ['protobuf']), '.gate.body[0])'],
    [(manifest) => (firstGate(manifest).coverage.live[0].hours = [9, 17]), '.coverage.live[0].hours)'],
    [(manifest) => firstGate(manifest).coverage.live[0].conditions.push(UNKNOWN_TEST), '.conditions[0].if_weekday)'],
  ]) {
    let sealed;
    relay.pass = async (call) => {
      if (call.method === 'GET') return { status: 200, version: OURS, body: sealed.text };
      const answer = await relay.forward(call);
      const turn = JSON.parse(answer.body);
      const claims = decodeJwt(turn.token);
      const path = `/proxy/v1/manifests/${claims.root}`;
      const { authorization } = call.headers;
      const headers = { authorization, [PROTOCOL_HEADER]: `${OURS}` };
      const manifest = JSON.parse((await relay.forward({ method: 'GET', path, headers })).body);
      change(manifest);
      sealed = seal(manifest);
      const token = new UnsecuredJWT({ ...claims, root: sealed.root }).encode();
      return { ...answer, body: JSON.stringify({ ...turn, token }) };
    };
    t.match(await agent.get('/balance'), { status: 503, json: { error: { message: `${place}. Upgrade the proxy` } } });
  }
  t.strictSame(w.sent(), []);
});

await t.test("the schema's version is nothing to a proxy", async (t) => {
  await countersign.sql.query('insert into schema_version (version) values (999)');
  const { agent } = await behindRelay(t);
  t.equal((await agent.post('/charges', CHARGE)).status, 200);
});
