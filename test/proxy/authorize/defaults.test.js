/** With default settings, no write finds a way round a gate. */
import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { skillFiles } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';

const CALL = { account: 'a', pence: 100 };
const BY_DEFAULT = { unlisted: undefined };
const asks = ({ status, json }) => json?.error?.approvals?.map(({ requires }) => requires).join('+') ?? status;
const variables = { COUNTERSIGN_SECRET_MAIL: 'a secret for the mail' };

async function define(t, countersign) {
  await t.test('a skill with a gate is closed, unless it opts out', async (t) => {
    for (const [skill, expected] of [
      [BY_DEFAULT, 'unlisted'],
      [{ unlisted: 'allow' }, 200],
      [{ ...BY_DEFAULT, gates: {} }, 200],
    ]) {
      const agent = await (await countersign.workspace(t, { skills: { payments: skill } })).withKey();
      t.strictSame(
        [asks(await agent.post('/v2/charges', CALL)), asks(await agent.get('/v2/charges'))],
        [expected, 200],
      );
    }
  });

  await t.test('a skill with a credential is closed, though it has no gate', async (t) => {
    const w = await countersign.workspace(t, { skills: { mail: { ...BY_DEFAULT, gates: {} } } });
    countersign.files.settings.credentials = { mail: { skill: w.skillIds.mail } };
    t.teardown(() => delete countersign.files.settings.credentials);
    w.settings.agents.billing.credentials = ['mail'];
    await countersign.reload();
    t.equal(asks(await (await w.withKey()).post('/emails', {})), 'unlisted');
  });

  await t.test(
    "an agent that reaches a host meets the operator's gates for it, unless the operator chose",
    async (t) => {
      const upstream = await startUpstream(t);
      const { host } = upstream;
      const w = await countersign.workspace(t, {
        upstream,
        skills: { payments: BY_DEFAULT, open: { gates: {} } },
        agents: { bare: { skills: [], hosts: [host] }, wild: { skills: [], hosts: [host.replace('localhost', '*')] } },
      });
      w.settings.agents.billing.skills = [w.skillIds.open];
      await countersign.reload();
      await w.admin.post('/v1/skills', { files: skillFiles({ name: 'own', hosts: [host], gates: {} }) });
      await w.admin.post('/v1/agents', { id: 'made', hosts: [host] });
      await w.admin.post('/v1/agents', { id: 'made-own', skills: ['own'] });
      await w.admin.post('/v1/agents', { id: 'made-open', skills: [w.skillIds.open] });

      for (const id of ['bare', 'wild', 'made', 'made-own', 'made-open']) {
        const agent = await w.withKey(id);
        const answers = [
          await agent.post('/charges', CALL),
          await agent.post('/v2/charges', CALL),
          await agent.get('/'),
        ];
        t.strictSame(answers.map(asks), ['charge', 'unlisted', 200], id);
      }
      t.equal(asks(await (await w.withKey()).post('/charges', CALL)), 200);
    },
  );

  await t.test('a wildcard allows reading, and a yes to writing is kept until it is withdrawn', async (t) => {
    const upstream = await startUpstream(t, { tls: false });
    const hosts = [upstream.host.replace('localhost', '*')];
    const w = await countersign.workspace(t, { upstream, agent: { hosts }, agents: { other: { hosts } } });
    const address = upstream.host.replace('localhost', '127.0.0.1');
    const at = async (making) => (await making).with({ url: `http://${address}` });
    const agent = await at(w.withKey());

    t.equal(asks(await agent.get('/charges')), 200);
    t.equal(asks(await agent.get('/charges?_method=POST')), 'write');
    const refusal = await agent.post('/charges', CALL);
    t.equal(asks(refusal), 'write');
    t.equal(upstream.received.length, 1);
    const [{ id }] = await w.approve(refusal);
    t.equal(asks(await agent.post('/notes', {})), 200);
    t.equal(asks(await (await at(w.withKey('other'))).post('/notes', {})), 'write', 'it is for one agent');

    await countersign.shiftClock(t, '40 days');
    const later = await at(w.withKey());
    t.equal(asks(await later.send('DELETE', '/notes')), 200);
    t.has((await w.admin.get('/v1/agents/billing')).kept_grants, [{ approval_id: id, host: address }]);
    t.has(await w.records(), [{ requires: 'write' }, { requires: 'write' }]);

    t.has(await w.admin.post(`/v1/approvals/${id}/withdraw`, {}), { grant: 'expired', can_withdraw: false });
    t.equal(asks(await later.post('/notes', {})), 'write');
    t.strictSame((await w.admin.get('/v1/agents/billing')).kept_grants, []);
  });

  await t.test('a kept yes ends with its agent', async (t) => {
    const upstream = await startUpstream(t);
    const w = await countersign.workspace(t, { upstream, skills: {} });
    const make = async () => {
      await w.admin.post('/v1/agents', { id: 'made', hosts: [upstream.host.replace('localhost', '*')] });
      return w.withKey('made');
    };
    await w.approve(await (await make()).post('/notes', {}));
    await w.admin.delete('/v1/agents/made');
    t.equal(asks(await (await make()).post('/notes', {})), 'write');
  });

  await t.test('a new agent gets none of the approvals of a removed one with its name', async (t) => {
    const w = await countersign.workspace(t);
    const make = async () => {
      await w.admin.post('/v1/agents', { id: 'made', skills: [w.skillIds.payments] });
      return w.withKey('made');
    };
    const first = await make();
    await w.approve(await first.post('/charges', CALL));
    const open = await first.post('/charges', { ...CALL, pence: 2 });
    await w.admin.delete('/v1/agents/made');
    t.equal((await w.approvalOf(open)).status, 'expired');
    t.equal(asks(await (await make()).post('/charges', CALL)), 'charge');
  });

  await t.test('a skill for any host does not open it to writing', async (t) => {
    const upstream = await startUpstream(t);
    const any = { hosts: [upstream.host.replace('localhost', '*')], gates: {}, unlisted: 'ask', allow: ['ANY /open'] };
    const agent = await (await countersign.workspace(t, { upstream, skills: { any } })).withKey();
    t.strictSame([asks(await agent.post('/open', {})), asks(await agent.post('/other', {}))], ['write', 'unlisted']);
  });

  await t.test('an unused yes can be withdrawn by an approver, and a used one cannot', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const withdraw = (who, { id }) => who.call('POST', `/v1/approvals/${id}/withdraw`, {});
    const [first] = await w.approve(await agent.post('/charges', CALL));
    t.equal((await withdraw(await w.person('auditor'), first)).status, 403);
    t.equal((await withdraw(await w.person('approver'), first)).status, 200);

    const [second] = await w.approve(await agent.post('/charges', CALL));
    t.equal(asks(await agent.post('/charges', CALL)), 200);
    t.equal((await withdraw(w.admin, second)).status, 409);
    t.equal(w.sent().length, 1);
  });

  await t.test('a change through the API holds from the very next request', async (t) => {
    const upstream = await startUpstream(t);
    const w = await countersign.workspace(t, { upstream, skills: {} });
    const skill = (more) => ({ files: skillFiles({ name: 'own', hosts: [upstream.host], ...more }) });
    await w.admin.post('/v1/skills', skill({ gates: {} }));
    await w.admin.post('/v1/agents', { id: 'made', skills: ['own'] });
    const agents = [await w.withKey('made'), await w.inTurn({ agent_id: 'made' })];
    const tries = async (send) => (await Promise.all(agents.map(send))).map(asks);

    t.strictSame(await tries((agent) => agent.post('/charges', CALL)), [200, 200]);
    await w.admin.put('/v1/skills/own', skill());
    t.strictSame(await tries((agent) => agent.post('/charges', CALL)), ['charge', 'charge']);
    await w.admin.put('/v1/agents/made', { skills: [] });
    t.strictSame(await tries((agent) => agent.get('/')), [403, 403]);
  });
}

await onEachStore(t, define, { variables });
