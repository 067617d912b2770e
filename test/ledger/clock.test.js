import t from 'tap';
import { pullInFutureDates } from '#src/control/storage/clock-steps.js';
import { sweep } from '#src/control/sweep.js';
import { rotateSigningKey } from '#src/control/turns/key-rotation.js';
import { withKey } from '../support/api.js';
import { onEachStore } from '../support/countersign.js';
import { contentsOf } from '../support/lived-in.js';
import { charges, outcomes } from '../support/outcomes.js';

const FULL = 'over_per_day';

/** A proxy that already knows refuses the tunnel. Otherwise the ledger refuses the request. */
const hasEnded = (agent) =>
  agent.post('/charges', charges(1)[0]).then(
    ({ code }) => code === 'proxy_auth_required',
    ({ status }) => status === 407,
  );

await onEachStore(t, async (t, countersign) => {
  const { sql, shiftClock } = countersign;

  /** Sets the clock, and sends so many charges in a new turn. */
  async function chargeAt(t, w, shift, count) {
    await shiftClock(t, shift);
    return outcomes(await w.inTurn(), charges(...Array.from({ length: count }, (_, index) => index + 1)));
  }
  async function withCap(t, per_day) {
    const w = await countersign.workspace(t);
    return { w, policy: await w.policy({ per_day }) };
  }

  await t.test('after one request with the clock 30 days ahead, times and room are right again', async (t) => {
    const { w, policy } = await withCap(t, 3);
    await chargeAt(t, w, '0', 1);
    await chargeAt(t, w, '29 days 23 hours', 1);
    t.strictSame(await chargeAt(t, w, '0', 2), ['sent', FULL], 'all three were within one real day');
    t.ok(Math.abs(Date.parse((await w.records())[0].at) - Date.now()) < 3_600_000);
    t.strictSame(await sql.query(`select used_today($1)->>'count' as used`, [policy.id]), [{ used: '3' }]);

    t.strictSame(await chargeAt(t, w, '23 hours', 1), [FULL]);
    t.strictSame(await chargeAt(t, w, '25 hours', 4), ['sent', 'sent', 'sent', FULL]);
    await sweep(sql);
    t.strictSame(
      await chargeAt(t, w, '29 days 23 hours 30 minutes', 4),
      ['sent', 'sent', 'sent', FULL],
      'on that date too',
    );
  });

  await t.test('a cap that was filled while the clock was ahead has room a day later', async (t) => {
    const { w } = await withCap(t, 1);
    await chargeAt(t, w, '20 days', 1);
    t.strictSame(await chargeAt(t, w, '0', 1), [FULL]);
    t.strictSame(await chargeAt(t, w, '25 hours', 2), ['sent', FULL]);
  });

  await t.test('a clock that is far behind gives no room, and nor does its correction', async (t) => {
    const { w } = await withCap(t, 3);
    await chargeAt(t, w, '0', 1);
    await shiftClock(t, '-30 days');
    t.strictSame(await outcomes(await w.withKey(), charges(1)), ['sent']);
    await sweep(sql);
    t.strictSame(await chargeAt(t, w, '0', 2), ['sent', FULL]);
    t.strictSame(await chargeAt(t, w, '25 hours', 4), ['sent', 'sent', 'sent', FULL]);
  });

  await t.test(
    'a grant, a turn and an invitation that have run out stay ended when the clock steps back',
    async (t) => {
      const w = await countersign.workspace(t);
      const agent = await w.inTurn();
      await w.approve(await agent.post('/charges', charges(1)[0]));
      const invited = await w.admin.post('/v1/people', {
        email: 'late@example.com',
        name: 'Late',
        role_ids: ['approver'],
      });
      await shiftClock(t, '8 days');
      await sweep(sql);
      t.strictSame(await chargeAt(t, w, '0', 1), ['no_policy']);
      t.ok(await hasEnded(agent));
      t.not((await w.admin.list('/v1/people')).find(({ id }) => id === invited.id).status, 'invited');
    },
  );

  for (const [how, end] of Object.entries({
    'a suspension': async (w) => {
      for (const step of ['suspend', 'resume']) await w.admin.post(`/v1/agents/billing/${step}`, {});
    },
    'a withdrawal': (w, { approvalIds: [id] }) => w.admin.call('POST', `/v1/approvals/${id}/withdraw`, {}),
  })) {
    await t.test(`a grant that ${how} ends while the clock is ahead stays ended when it is corrected`, async (t) => {
      const w = await countersign.workspace(t);
      const agent = await w.withKey();
      const granted = await agent.post('/charges', charges(1)[0]);
      await w.approve(granted);
      await shiftClock(t, '2 hours');
      await end(w, granted);
      await shiftClock(t, '0');
      t.strictSame(await outcomes(agent, charges(1)), ['no_policy']);
    });
  }

  await t.test('so do the turns of an API key that is revoked, and every turn after a leak', async (t) => {
    const w = await countersign.workspace(t);
    const { id, key } = await w.admin.post('/v1/keys', { name: 'orchestrator', authorities: ['turns:open'] });
    const ofKey = await withKey(countersign.control, key).post('/v1/turns', { agent_id: 'billing' });
    const other = await w.admin.post('/v1/turns', { agent_id: 'billing' });
    const isEnded = async (turn) =>
      (await sql.query('select from turns where id = $1 and ended_at is null', [turn.id])).length === 0;
    await shiftClock(t, '25 hours');
    await w.admin.delete(`/v1/keys/${id}`);
    t.strictSame([await isEnded(ofKey), await isEnded(other)], [true, false]);
    await rotateSigningKey(sql, true);
    t.ok(await isEnded(other));
  });

  await t.test('what began while the clock was ahead lasts its usual time from the correction', async (t) => {
    const w = await countersign.workspace(t);
    await shiftClock(t, '30 days');
    const agent = await w.inTurn();
    const [granted, open] = [await agent.post('/charges', charges(1)[0]), await agent.post('/charges', charges(2)[0])];
    await w.approve(granted);
    await shiftClock(t, '0');
    await sweep(sql);
    t.strictSame(await sql.query(`select from sessions where expires_at > clock() + '13 hours'`), []);
    t.equal((await w.approvalOf(granted)).grant, 'unused');
    await shiftClock(t, '25 hours');
    t.equal((await w.approvalOf(granted)).grant, 'expired');
    t.equal((await w.approvalOf(open)).status, 'expired');
    t.ok(await hasEnded(agent));
  });

  await t.test("a key's turn that began while the clock was ahead rolls on time", async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ per_turn: 1 });
    const agent = await w.withKey();
    for (const [shift, wanted] of [
      ['20 days', 'sent'],
      ['0', 'over_per_turn'],
      ['25 hours', 'sent'],
    ]) {
      await shiftClock(t, shift);
      await countersign.reload();
      t.strictSame(await outcomes(agent, charges(1)), [wanted], shift);
    }
  });

  await t.test("a vendor's payment from the future counts, and leaves its window on time", async (t) => {
    await sql.query(
      `insert into payments (workspace, vendor, at, request_id) values ('w', 'v', clock() + '30 days', 'r')`,
    );
    for (const [shift, count] of [
      ['0', 1],
      ['2 days', 1],
      ['8 days', 0],
    ]) {
      await shiftClock(t, shift);
      await sweep(sql);
      const [{ found }] = await sql.query(`select vendor_window('w', 'v', clock(), 7) as found`);
      t.equal(found.length, count, shift);
    }
  });

  await t.test('under a right clock, no deadline is cut short', async (t) => {
    await pullInFutureDates(sql);
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    await w.approve(await agent.post('/wallets/w1/payouts', { invoice: 'i1', cents: 5 }), { extent: 'unit' });
    await agent.post('/wallets/w1/payouts', { invoice: 'i1', cents: 5 });
    await agent.post('/charges', charges(1)[0]);
    await w.person('approver');
    await w.admin.post('/v1/people', { email: 'new@example.com', name: 'New', role_ids: ['approver'] });
    const deadlines = async () => {
      const { turns, approvals, sessions, invitations, sign_in_attempts } = await contentsOf(sql);
      return { turns, approvals, sessions, invitations, sign_in_attempts };
    };
    const before = await deadlines();
    await pullInFutureDates(sql);
    t.strictSame(await deadlines(), before);
  });
});
