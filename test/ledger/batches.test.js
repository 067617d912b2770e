import t from 'tap';
import { DatabaseError } from '#src/db/database.js';
import { Batcher } from '#src/ledger/batcher.js';
import { startCountersign } from '../support/countersign.js';
import { needsPostgres } from '../support/postgres.js';
import { deferred } from '../support/waiting.js';

await t.test('a batch whose fate is unknown is never sent again', async (t) => {
  for (const code of [undefined, '57P01', '08006', 'XX000']) {
    const sent = [];
    const batcher = new Batcher(
      async (items) => {
        sent.push(items);
        throw new DatabaseError('gone', code);
      },
      { isUndone: (error) => error.isUndone },
    );
    t.match(await Promise.allSettled([batcher.add(1), batcher.add(2)]), [
      { status: 'rejected' },
      { status: 'rejected' },
    ]);
    t.strictSame(sent, [[1, 2]], String(code));
  }
});

await t.test('a batch that hangs does not hold up the next', async (t) => {
  const [begun, stuck] = [deferred(), deferred()];
  const batcher = new Batcher(async (items) => (items[0] === 'slow' ? (begun.resolve() ?? stuck.promise) : items));
  const slow = batcher.add('slow');
  await begun.promise;
  t.equal(await batcher.add('quick'), 'quick');
  stuck.resolve(['done']);
  t.equal(await slow, 'done');
});

await t.test("an agent's backlog does not go before another agent's one request", async (t) => {
  const sent = [];
  const batcher = new Batcher(async (items) => (sent.push(items), items));
  const backlog = (name, count, size) => Array.from({ length: count }, () => batcher.add(name, name, size));
  await Promise.all([...backlog('large', 3, 100), ...backlog('many', 120, 1), batcher.add('one', 'one')]);
  t.strictSame(sent[0], ['large'], 'a request with many calls fills a batch');
  t.strictSame(sent[1], ['many', 'one']);
  t.ok(sent.every(({ length }) => length <= 50));
  t.equal(sent.flat().length, 124);
});

await t.test('requests that share a commit', needsPostgres(), async (t) => {
  const countersign = await startCountersign(t, { store: 'postgres' });
  async function together(agents, bodies) {
    const sockets = await Promise.all(bodies.map((_, index) => agents[index % agents.length].tunnel()));
    await Promise.all(sockets.map((socket) => agents[0].get('/', { socket })));
    const replies = await Promise.all(
      bodies.map((body, index) => agents[0].post('/charges', body, { socket: sockets[index] })),
    );
    for (const socket of sockets) socket.destroy();
    return replies.map(({ status, code, reason }) => reason ?? code ?? status);
  }
  const charges = (count) => Array.from({ length: count }, (_, index) => ({ account: `a${index}`, pence: 100 }));

  await t.test('are each decided on their own', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ per_day: 5 });
    const [standing, ended] = [await w.inTurn(), await w.inTurn()];
    await ended.get('/');
    // As another control would end it, so that only the ledger knows.
    await countersign.sql.query('update turns set ended_at = clock() where id = $1', [ended.turnId]);
    const replies = await together([standing, ended], charges(16));
    t.strictSame(
      replies
        .filter((_, index) => index % 2 === 0)
        .map(String)
        .toSorted(),
      [...Array(5).fill('200'), ...Array(3).fill('over_per_day')],
    );
    t.strictSame(new Set(replies.filter((_, index) => index % 2 === 1)), new Set(['proxy_auth_required']));
    t.equal((await w.records()).length, 5);
  });

  await t.test('do not fail for one that the database refuses', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy();
    await countersign.sql.script(
      `alter table records add constraint unlucky check (bound not like '%"a13"%') not valid`,
    );
    const replies = await together([await w.withKey()], charges(16));
    t.strictSame(replies, Array(16).fill(200).with(13, 'ledger_unavailable'));
    t.equal((await w.records()).length, 15);
  });
});
