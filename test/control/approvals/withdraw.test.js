import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { needsPostgres } from '../../support/postgres.js';
import { PROXY_KEY, startControlRelay, startSeparateProxy } from '../../support/protocol.js';
import { deferred } from '../../support/waiting.js';

const ROUNDS = 100;
const CHARGE = { account: 'a', pence: 100 };

await t.test('withdrawing a grant', needsPostgres(), async (t) => {
  const countersign = await startCountersign(t, { store: 'postgres', variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
  const withdraw = (w, { approvalIds: [id] }) => w.admin.call('POST', `/v1/approvals/${id}/withdraw`, {});

  await t.test('a race with the send has one winner, and the answer says which', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const socket = await agent.tunnel();
    t.teardown(() => socket.destroy());
    const wins = { send: 0, withdraw: 0 };
    const faults = [];
    // Whoever wins a round starts later in the next, which keeps the two as close as this machine can get them.
    let sendsLaterMs = 0;
    const after = async (ms, act) => (ms > 0 && (await setTimeout(ms)), act());
    for (let round = 1; round <= ROUNDS; round++) {
      const charge = { ...CHARGE, pence: round };
      const asked = await agent.post('/charges', charge, { socket });
      await w.approve(asked);
      const [reply, answer] = await Promise.all([
        after(sendsLaterMs, () => agent.post('/charges', charge, { socket })),
        after(-sendsLaterMs, () => withdraw(w, asked)),
      ]);
      const left = w.sent().filter((body) => JSON.parse(body).pence === round).length;
      const seen = [left, reply.status, answer.status, answer.json.grant ?? answer.json.error.grant].join();
      if (seen !== '1,200,409,used' && seen !== '0,403,200,expired') faults.push({ round, seen });
      if (left && !/a request has used it, and (was|may have been) sent/.test(answer.json.message))
        faults.push({ round, answer: answer.text });
      wins[left ? 'send' : 'withdraw']++;
      sendsLaterMs += left ? 1 : -1;
      if (reply.approvalIds) await w.decline(reply);
    }
    t.strictSame(faults, []);
    t.ok(wins.send > 0 && wins.withdraw > 0, `each side wins some: ${JSON.stringify(wins)}`);
    t.equal((await w.records()).length, wins.send);
  });

  await t.test('a grant whose withdrawal came too late is not given back when its request is not sent', async (t) => {
    const w = await countersign.workspace(t);
    const relay = await startControlRelay(t, countersign.control);
    const agent = (await w.withKey()).with(await startSeparateProxy(t, countersign.files.file, relay.url));
    const asked = await agent.post('/charges', CHARGE);
    await w.approve(asked);

    // The ledger uses the grant, the withdrawal comes, and then the ledger's answer is lost.
    const [tooLate, settled] = [deferred(), deferred()];
    relay.pass = async (call) => {
      const answer = await relay.forward(call);
      if (call.path.endsWith('/settle')) settled.resolve();
      if (!call.path.endsWith('/spend')) return answer;
      tooLate.resolve(await withdraw(w, asked));
    };
    t.equal((await agent.post('/charges', CHARGE)).code, 'control_unavailable');
    t.match(await tooLate.promise, { status: 409, json: { message: 'may have been sent' } });
    await settled.promise;
    relay.pass = relay.forward;
    t.match(await w.records(), [{ outcome: 'not_sent' }]);
    t.equal((await agent.post('/charges', CHARGE)).code, 'approval_required');
    t.strictSame(w.sent(), []);
  });

  await t.test('an approval that is still open is left open', async (t) => {
    const w = await countersign.workspace(t);
    const asked = await (await w.withKey()).post('/charges', CHARGE);
    t.match(await withdraw(w, asked), { status: 409, json: { message: 'it is still open' } });
    t.has(await w.approvalOf(asked), { status: 'open' });
  });
});
