import { decodeJwt } from 'jose';
import t from 'tap';
import { sweep } from '#src/control/sweep.js';
import { startCountersign } from '../support/countersign.js';
import { charges, outcomes } from '../support/outcomes.js';

const countersign = await startCountersign(t);
const { sql } = countersign;

const isStored = async (root) => (await sql.query('select from manifests where root = $1', [root])).length === 1;
const rootOf = ({ credential }) => decodeJwt(credential).root;

async function sweepAfter(t, days) {
  await countersign.shiftClock(t, `${days} days`);
  await sweep(sql);
}

await t.test('an old turn goes, and then its manifest, unless a record or an approval names it', async (t) => {
  const w = await countersign.workspace(t);
  const [asked, askedAgain, granted] = [await w.inTurn(), await w.inTurn(), await w.inTurn()];
  await outcomes(asked, charges(1));
  await w.approve(await askedAgain.post('/charges', charges(1)[0]));
  await outcomes(granted, charges(1));
  const policy = await w.policy();
  const recorded = await w.inTurn();
  await outcomes(recorded, charges(2));
  await w.edit(policy, { per_day: 7 });
  const idle = await w.inTurn();
  const keyed = await w.withKey();
  await keyed.get('/balance');
  await w.edit(policy, { per_day: 8 });
  const turns = async () => (await w.admin.list('/v1/turns')).map(({ id }) => id);

  await sweepAfter(t, 30);
  t.equal((await turns()).length, 6);
  await sweepAfter(t, 32);
  t.strictSame(await turns(), [recorded.turnId, granted.turnId, askedAgain.turnId, asked.turnId]);
  t.ok(await isStored(rootOf(idle)));
  await sweepAfter(t, 35);
  t.notOk(await isStored(rootOf(idle)));
  t.ok(await isStored(rootOf(recorded)));
  t.equal((await w.records()).length, 2);

  await countersign.reload();
  t.equal((await keyed.get('/balance')).status, 200, 'a key whose turn has gone gets a new one');
});

await t.test('a manifest that comes back into use is kept, and its wait starts again', async (t) => {
  const w = await countersign.workspace(t);
  const [{ root, tail }] = await sql.query('select root, tail from current_manifests where workspace = $1', [w.name]);
  const policy = await w.policy();
  await sweep(sql);
  await w.revoke(policy);
  await sweepAfter(t, 3);
  await w.policy();
  await sweep(sql);
  t.ok(await isStored(root));
  await sweepAfter(t, 6);
  t.notOk(await isStored(root));
  t.strictSame(await sql.query('select from manifest_tails where id = $1', [tail]), [], 'its tail goes with it');
});

await t.test('the sweep knows everything that refers to a turn or a manifest', async (t) => {
  // Another reference needs a line in prune.ts, or one row that it holds on to would fail every sweep.
  const keys = await sql.query(`select conname from pg_constraint
    where confrelid in ('turns'::regclass, 'manifests'::regclass) order by 1`);
  t.strictSame(
    keys.map(({ conname }) => conname),
    ['approvals_last_turn_id_fkey', 'approvals_turn_id_fkey', 'current_manifests_root_fkey', 'turns_root_fkey'],
  );
});
