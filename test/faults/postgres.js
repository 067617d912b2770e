import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from '../support/folders.js';
import { serverUser, startPostgres } from '../support/postgres.js';
import { eventually } from '../support/waiting.js';
import { diskAt } from './disk.js';

/** A process may end between being listed and being looked at. */
function unlessGone(look) {
  try {
    return look();
  } catch (error) {
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
    return undefined;
  }
}

const stateOf = (pid) => unlessGone(() => /\) (\S)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'))[1]);

/** A PostgreSQL that can be killed outright, backends and all, so that only its write-ahead log brings it back. */
export async function startKillablePostgres(scope) {
  const folder = folderWith();
  const data = join(folder, 'data');
  let postgres;
  const disk = diskAt({ teardown: (unmount) => scope.teardown(() => stop().finally(unmount)) }, data, serverUser());
  const stop = async () => postgres?.stop().catch(() => {});
  postgres = await startPostgres({ folder });
  const sql = postgres.connect(scope);
  const [{ isDurable }] = await sql.query(`select
    current_setting('fsync') = 'on' and current_setting('synchronous_commit') = 'on' as "isDurable"`);
  if (!isDurable) throw new Error('PostgreSQL must run with fsync and synchronous_commit on');
  // Each segment of the log is then a new file, which a full disk can refuse.
  await sql.query('alter system set wal_recycle = off');
  await sql.query('select pg_reload_conf()');
  const log = () => readFileSync(join(folder, 'log'), 'utf8');
  const pidFile = join(data, 'postmaster.pid');

  return Object.assign(postgres, {
    sql,
    isDown: false,
    disk,
    log,
    hasExited: () => !existsSync(pidFile),
    deadlocks: () => log().match(/^.*deadlock detected.*$/gm) ?? [],

    async kill() {
      const postmaster = parseInt(readFileSync(pidFile, 'utf8'));
      postgres.isDown = true;
      // Stopped first, so that it starts no backend that the list would miss.
      process.kill(postmaster, 'SIGSTOP');
      await eventually('the postmaster stops', () => stateOf(postmaster) === 'T');
      const backends = readFileSync(`/proc/${postmaster}/task/${postmaster}/children`, 'utf8').match(/\d+/g);
      const all = [...backends.map(Number), postmaster];
      for (const pid of all) unlessGone(() => process.kill(pid, 'SIGKILL'));
      await eventually('PostgreSQL is dead', () => all.every((pid) => [undefined, 'Z'].includes(stateOf(pid))));
      // In a container whose first process reaps nothing, a dead postmaster would seem to hold it still.
      rmSync(pidFile);
    },

    async revive() {
      await postgres.start();
      postgres.isDown = false;
    },
  });
}
