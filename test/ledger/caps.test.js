import t from 'tap';
import { onEachStore } from '../support/countersign.js';

/** Sends each amount in turn, and gives what became of each. */
async function charge(agent, ...amounts) {
  const results = [];
  for (const pence of amounts) results.push((await agent.post('/charges', { account: 'a', pence })).reason ?? 'sent');
  return results;
}

await onEachStore(t, async (t, countersign) => {
  await t.test("a policy's yes is recorded with its version and its author", async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy();
    t.strictSame(await charge(await w.withKey(), 4999), ['sent']);
    t.match(await w.admin.list(`/v1/records?policy_id=${policy.id}&agent_id=billing`), [
      {
        via: 'policy',
        policy_version: 1,
        approval_id: null,
        by: { email: 'admin@example.com' },
        money: { display: '£49.99' },
      },
    ]);
    t.strictSame(await w.admin.list('/v1/records?agent_id=other'), []);
    t.strictSame(await w.admin.list('/v1/approvals'), []);
  });

  await t.test('the count a turn is for each turn, and the count a day is shared by turns and agents', async (t) => {
    const w = await countersign.workspace(t, { agents: { other: {} } });
    await w.policy({ per_turn: 2, per_day: 5 });
    t.strictSame(await charge(await w.inTurn(), 1, 2, 3), ['sent', 'sent', 'over_per_turn']);
    t.strictSame(await charge(await w.inTurn(), 4, 5), ['sent', 'sent']);
    t.strictSame(await charge(await w.withKey('other'), 6, 7), ['sent', 'over_per_day']);
    t.equal(w.sent().length, 5);
  });

  await t.test('a sum may be reached but not passed, and a refused request adds nothing to it', async (t) => {
    const w = await countersign.workspace(t);
    const { id } = await w.policy({ sum_per_day: { field: 'pence', max: 1000 } });
    const results = await charge(await w.withKey(), 600, 401, 400, 1, 0);
    t.strictSame(results, ['sent', 'over_sum_per_day', 'sent', 'over_sum_per_day', 'sent']);
    t.match((await w.admin.get(`/v1/approval-policies/${id}`)).usage, [
      { cap: 'per_day', used: 3 },
      { cap: 'sum_per_day', used: 1000, max: 1000 },
    ]);
    const metrics = await (await fetch(`${countersign.metrics}/metrics`)).text();
    t.match(
      metrics,
      `countersign_policy_cap_used_ratio{workspace="${w.name}",policy_id="${id}",cap="sum_per_day"} 1\n`,
    );
    t.match(metrics, `countersign_approvals_open{workspace="${w.name}"} 2\n`);
  });

  await t.test('a negative value counts by its magnitude, and one that cannot be summed is not covered', async (t) => {
    const adjust = { requires: 'charge', matches: 'POST /charges', binds: ['account', 'pence'], numbers: ['pence'] };
    const w = await countersign.workspace(t, { skills: { payments: { gates: { adjust } } } });
    const policy = await w.policy({ sum_per_day: { field: 'pence', max: 9 } });
    t.strictSame(await charge(await w.withKey(), undefined), ['conditions_not_met']);
    await w.edit(policy, { conditions: [{ field: 'pence', op: '>=', value: -100 }] });
    t.strictSame(await charge(await w.withKey(), -6, 4, 3), ['sent', 'over_sum_per_day', 'sent']);
  });

  await t.test('a sum stays exact past 64 bits', async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy();
    const agent = await w.withKey();
    for (let each = 0; each < 3; each++) await agent.post('/charges', '{"account":"a","pence":9223372036854775807}');
    await w.edit(policy, { sum_per_day: { field: 'pence', max: 100 } });
    t.match((await w.admin.call('GET', `/v1/approval-policies/${policy.id}`)).text, '"used":27670116110564327421');
    t.match((await w.admin.call('GET', '/v1/records')).text, '"pence":9223372036854775807}');
    t.strictSame(await charge(agent, 1), ['over_sum_per_day']);
  });

  await t.test('an edit does not reset a cap, and a cap that it adds finds the day already counted', async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy({ per_day: 2 });
    const agent = await w.withKey();
    await charge(agent, 100, 100);
    await w.edit(policy, { per_day: 4, daily_totals: { GBP: 250 } });
    t.strictSame(await charge(agent, 51, 50, 0, 0), ['over_daily_total', 'sent', 'sent', 'over_per_day']);
  });

  await t.test("a day is the last 24 hours on the database's clock", async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ per_day: 3, sum_per_day: { field: 'pence', max: 100 } });
    const agent = await w.withKey();
    await charge(agent, 60);
    await countersign.shiftClock(t, '12 hours');
    await charge(agent, 30);

    await countersign.shiftClock(t, '23 hours 59 minutes');
    t.strictSame(await charge(agent, 11), ['over_sum_per_day']);
    await countersign.shiftClock(t, '24 hours');
    t.strictSame(await charge(agent, 71, 70, 0, 0), ['over_sum_per_day', 'sent', 'sent', 'over_per_day']);
    await countersign.shiftClock(t, '36 hours');
    t.strictSame(await charge(agent, 31, 30), ['over_sum_per_day', 'sent']);
  });

  await t.test('a clock that steps back gives no room', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ per_day: 3 });
    const agent = await w.withKey();
    await charge(agent, 1);
    await countersign.shiftClock(t, '-10 minutes');
    t.strictSame(await charge(agent, 2, 3, 4), ['sent', 'sent', 'over_per_day']);
  });

  await t.test('simultaneous requests never pass a cap', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ sum_per_day: { field: 'pence', max: 1050 } });
    const agent = await w.withKey();
    await Promise.all(Array.from({ length: 40 }, () => charge(agent, 100)));
    t.equal(w.sent().length, 10);
    t.equal((await w.records()).length, 10);
  });

  await t.test('counting reads a few rows of a long record, even before the table has statistics', async (t) => {
    const w = await countersign.workspace(t);
    const { id } = await w.policy();
    await charge(await w.withKey(), 1);
    const undo = new Error('the copies are not kept');
    const counting = countersign.sql.transaction(async (sql) => {
      const rowsRead = async () =>
        (
          await sql.query(`select idx_tup_fetch::integer as n from pg_stat_xact_user_tables where relname = 'records'`)
        )[0].n;
      const columns = `at, workspace, agent_id, turn_id, gate_key, requires, method, host, path, bound, person_id, policy_id, totals, turn_count`;
      await sql.script('set local session_replication_role = replica');
      await sql.query(
        `insert into records (id, request_id, ${columns})
         select id || n, request_id || n, ${columns} from records, generate_series(1, 3000) as n where policy_id = $1`,
        [id],
      );
      // As ledger_spend plans on a new connection.
      await sql.script('discard plans; set local plan_cache_mode = force_generic_plan; set local enable_seqscan = off');
      const before = await rowsRead();
      await sql.query(
        `select count_call(c, t, '{"count": "1"}') from commitments c join turns t using (workspace) where policy_id = $1`,
        [id],
      );
      const read = (await rowsRead()) - before;
      t.ok(read > 0 && read < 20, `it read ${read} rows`);
      throw undo;
    });
    await t.rejects(counting, undo);
  });
});
