/** The store's disk fills, and stays full until a gated request has been refused for it. */
import { soon, until } from '../patience.js';
import { aWhile } from './steps.js';

const FULL = 'No space left on device';

/** `hasFailed` says whether the store has logged the full disk. */
async function whileFull({ journal, chance }, disk, hasFailed, provoke) {
  await disk.fill();
  const before = journal.tries.length;
  await provoke?.();
  const isRefused = () => journal.tries.slice(before).some(({ reply }) => reply?.code === 'ledger_unavailable');
  const hasStruck = await soon(() => isRefused() && hasFailed());
  await aWhile(chance);
  await disk.clear();
  return hasStruck;
}

const underPostgres = (times, failure, provoke) => ({
  times,
  holds: ({ rig }) => [rig.postgres],
  async strike(run) {
    const { postgres } = run.rig;
    const { length } = postgres.log();
    const hasFailed = () => failure.test(postgres.log().slice(length));
    const hasStruck = await whileFull(run, postgres.disk, hasFailed, () => provoke?.(postgres.sql).catch(() => {}));
    // A server that could not recover on the full disk has exited, and a supervisor would start it again.
    await until('PostgreSQL is back', async () => {
      if (postgres.hasExited()) await postgres.revive();
      return postgres.sql.query('select').catch(() => false);
    });
    return hasStruck;
  },
});

export const DISKS = {
  "PostgreSQL's disk is full as a table grows": underPostgres(6, new RegExp(`could not extend file.*${FULL}`)),
  "PostgreSQL's disk is full as its log grows": underPostgres(3, new RegExp(`PANIC.*${FULL}`), (sql) =>
    sql.query('select pg_switch_wal()'),
  ),
  "the embedded store's disk is full": {
    store: 'embedded',
    times: 10,
    holds: ({ control }) => [control],
    async strike(run) {
      const logged = run.control.fromNow();
      const hasLogged = (words) => logged().some((line) => line.includes(words));
      const hasStruck = await whileFull(run, run.rig.disk, () => hasLogged(FULL));
      if (hasLogged(FULL)) await until('the store recovers', () => hasLogged('the embedded store has recovered'));
      return hasStruck;
    },
  },
};
