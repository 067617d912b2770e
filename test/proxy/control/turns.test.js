import { createPrivateKey, generateKeyPairSync } from 'node:crypto';
import { decodeJwt, decodeProtectedHeader, SignJWT, UnsecuredJWT } from 'jose';
import t from 'tap';
import { digest } from '#src/engine/digest.js';
import { withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { ARCHIVE, CHARGE } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';

const countersign = await startCountersign(t);
const CALL = { account: 'a', pence: 100 };

const tradeIn = (agent, id = agent.turnId) =>
  withKey(countersign.control, agent.credential).call('POST', `/v1/turns/${id}/token`);

async function signedByControl(claims) {
  const [{ signing_key }] = await countersign.sql.query('select signing_key from deployment');
  return new SignJWT(claims)
    .setProtectedHeader({ alg: 'EdDSA' })
    .sign(createPrivateKey({ key: signing_key, format: 'jwk' }));
}

await t.test("a token holds its manifest's root, and is the same size however many gates there are", async (t) => {
  const gates = Object.fromEntries(
    Array.from({ length: 200 }, (_, n) => [`g${n}`, { ...CHARGE, matches: `POST /c${n}` }]),
  );
  const many = await (await countersign.workspace(t, { skills: { payments: { gates } } })).inTurn();
  const none = await (await countersign.workspace(t, { skills: {} })).inTurn();

  t.equal(decodeProtectedHeader(many.credential).alg, 'EdDSA');
  t.equal(many.credential.length, none.credential.length);
  t.match(many.credential, /^[\w.-]+$/);
  for (const { root } of [decodeJwt(many.credential), decodeJwt(none.credential)]) {
    const [{ body }] = await countersign.sql.query('select manifest_text($1) as body', [root]);
    t.equal(digest(body), root);
  }
});

await t.test('a token that is forged, expired or without a root opens nothing', async (t) => {
  const w = await countersign.workspace(t);
  const claims = decodeJwt((await w.inTurn()).credential);
  const { key: apiKey } = await w.admin.post('/v1/keys', { name: 'k', authorities: ['turns:open'] });
  const stranger = generateKeyPairSync('ed25519').privateKey;

  for (const [what, credential] of Object.entries({
    'signed by another key': await new SignJWT(claims).setProtectedHeader({ alg: 'EdDSA' }).sign(stranger),
    unsigned: new UnsecuredJWT(claims).encode(),
    'without a root': await signedByControl({ ...claims, root: undefined }),
    expired: await signedByControl({ ...claims, exp: 1 }),
    'an unknown agent key': 'csa_nonsense',
    'an API key': apiKey,
    empty: '',
  })) {
    await t.rejects(w.client(credential).get('/'), { status: 407 }, what);
  }
  t.equal((await w.client(await signedByControl(claims)).get('/')).status, 200, 'the same claims, properly signed, do');
  t.equal(w.upstream.received.length, 1);
});

await t.test('a token that expires is refused inside its open tunnel, though the proxy has refreshed it', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.inTurn({ ttl_seconds: 3 });
  const socket = await agent.tunnel();
  t.teardown(() => socket.destroy());
  const refusal = await eventually('the token expires', async () => {
    const reply = await agent.post('/charges', CALL, { socket });
    return reply.code !== 'approval_required' && reply;
  });
  t.has(refusal, { status: 403, code: 'proxy_auth_required' });
  t.equal((await agent.get('/', { socket })).code, 'proxy_auth_required');
  t.equal((await tradeIn(agent)).status, 401);
  t.strictSame(w.upstream.received, []);
});

await t.test('a refresh brings new gates and drops what is withdrawn, but never a new policy or host', async (t) => {
  const [kept, added] = [await startUpstream(t), await startUpstream(t)];
  const w = await countersign.workspace(t, {
    skills: { payments: { gates: { CHARGE } } },
    agent: { hosts: [kept.host] },
  });
  const before = await w.inTurn();
  await w.policy();
  w.settings.agents.billing.hosts = [added.host];
  countersign.files.skills[w.skillIds.payments].gates = { CHARGE, ARCHIVE };
  await countersign.reload();

  const { status, json } = await tradeIn(before);
  t.has({ status, id: json.id }, { status: 200, id: before.turnId });
  for (const agent of [before, w.client(json.token)]) {
    t.equal((await agent.send('DELETE', '/messages/1')).code, 'approval_required', "today's gate");
    t.equal((await agent.post('/charges', CALL)).reason, 'no_policy', 'no new policy');
    t.equal((await agent.with({ url: added.url }).get('/')).code, 'host_not_allowed', 'no new host');
    t.equal((await agent.with({ url: kept.url }).get('/')).code, 'host_not_allowed', 'no withdrawn host');
  }

  w.settings.agents.billing.hosts = [kept.host];
  await countersign.reload();
  t.equal(
    (await before.with({ url: kept.url }).get('/')).code,
    'host_not_allowed',
    'the old token brings nothing back',
  );
  t.equal((await (await w.inTurn()).post('/charges', CALL)).status, 200, 'the next turn has the policy');
  t.strictSame([...kept.received, ...added.received], []);
});

await t.test('an agent refreshes its token through the proxy, for the same turn and the same caps', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ per_turn: 1 });
  const [agent, other] = [await w.inTurn(), await w.inTurn()];
  await agent.post('/charges', CALL);

  const { json } = await agent.with({ url: 'http://countersign.internal' }).post('/token');
  t.equal(json.id, agent.turnId);
  t.equal((await w.client(json.token).post('/charges', CALL)).reason, 'over_per_turn');
  t.equal((await tradeIn(agent, other.turnId)).status, 403, "a token does not refresh another's turn");
  t.equal((await (await w.withKey()).with({ url: 'http://countersign.internal' }).post('/token')).status, 403);
});

await t.test('a turn lasts a day at most, however often it is refreshed', async (t) => {
  const w = await countersign.workspace(t);
  t.equal((await w.admin.call('POST', '/v1/turns', { agent_id: 'billing', ttl_seconds: 86_401 })).status, 400);
  t.equal((await w.admin.call('POST', '/v1/turns', { agent_id: 'nobody' })).status, 404);
  await w.policy();
  const agent = await w.inTurn({ ttl_seconds: 86_400 });
  await agent.get('/');
  await countersign.shiftClock(t, '24 hours 1 second');
  t.equal((await tradeIn(agent)).status, 401);
  t.equal((await agent.post('/charges', CALL)).code, 'proxy_auth_required');
  t.strictSame(w.sent(), ['']);
});

await t.test("a key's turn rolls by the clock alone, and a new policy reaches it at once", async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  t.equal((await agent.post('/charges', CALL)).reason, 'no_policy');
  const policy = await w.policy({ per_turn: 1 });
  t.equal((await agent.post('/charges', CALL)).status, 200);
  t.equal((await agent.post('/charges', CALL)).reason, 'over_per_turn');
  await w.edit(policy, { per_day: 999 });
  await countersign.reload();
  t.equal((await agent.post('/charges', CALL)).reason, 'over_per_turn', 'a change does not start a turn');

  await countersign.shiftClock(t, '61 minutes');
  const replies = await Promise.all(Array.from({ length: 5 }, () => agent.post('/charges', CALL)));
  t.equal(replies.filter(({ status }) => status === 200).length, 1);
  t.equal((await w.admin.list('/v1/turns')).length, 2);
});

await t.test('ending a turn or revoking a key stops requests at once, and open streams soon after', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  const ways = {
    turn: { agent: await w.inTurn(), end: ({ turnId }) => w.admin.post(`/v1/turns/${turnId}/end`) },
    key: { agent: await w.withKey(), end: ({ keyId }) => w.admin.delete(`/v1/agents/billing/keys/${keyId}`) },
    'a key that makes no further request': {
      agent: await w.withKey(),
      end: ({ keyId }) => w.admin.delete(`/v1/agents/billing/keys/${keyId}`),
      silent: true,
    },
  };

  const streams = [];
  for (const [what, { agent, end, silent }] of Object.entries(ways)) {
    const opened = deferred();
    w.upstream.respond = (_request, response) => response.writeHead(200).write('data: 1\n\n', opened.resolve);
    streams.push(t.rejects(agent.get('/events'), `the stream of ${what} is cut`));
    await opened.promise;
    await end(agent);
    if (silent) continue;
    await t.rejects(agent.post('/charges', CALL), { status: 407 }, what);
    await t.rejects(agent.get('/'), { status: 407 });
  }
  await Promise.all(streams);
  t.strictSame(w.sent(), ['', '', '']);
});
