import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { migrate } from '#src/db/migrate.js';
import { ensureProxyRole, PROXY_ROLE } from '#src/db/proxy-role.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';

await t.test("the proxy role's password works, and never reaches the server's log", needsPostgres(), async (t) => {
  const postgres = await startPostgres();
  const owner = postgres.connect(t);
  const [{ data_directory }] = await owner.query('show data_directory');
  await migrate(owner);
  writeFileSync(
    join(data_directory, 'pg_hba.conf'),
    `host all ${PROXY_ROLE} 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n`,
  );
  await owner.script(`alter system set log_statement = 'all'`);
  await postgres.stop('fast');
  await postgres.start();

  const logIn = (password) =>
    postgres.connect(t, postgres.urlFor('postgres', `${PROXY_ROLE}:${encodeURIComponent(password)}`)).query('select 1');
  for (const password of ["it's a hush $1", 'hush\u00A0cafe\u0301\u00AD']) {
    await ensureProxyRole(postgres.connect(t), password);
    await t.resolves(logIn(password));
  }
  await t.rejects(logIn('another'), { code: '28P01' });
  const log = readFileSync(join(data_directory, '../log'), 'utf8');
  t.match(log, `alter role ${PROXY_ROLE}`);
  t.notMatch(log, 'hush');
});
