import { readdirSync } from 'node:fs';
import t from 'tap';
import { openEmbedded } from '#src/db/embedded.js';
import { lockSchema, migrate, migrateTo } from '#src/db/migrate.js';
import { operatorFiles } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith } from '../support/folders.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { freePort, runCommand } from '../support/processes.js';

const VERSION = readdirSync(new URL('../../src/db/migrations', import.meta.url)).length;
const NEWER = 'insert into schema_version (version) values (999)';
const REFUSED = { code: 1, stderr: /^The database has schema version 999, .* Nothing was changed\.\n$/ };

await t.test('db migrate leaves a current embedded store alone, and serve refuses a newer one', async (t) => {
  const { file, dataDir } = operatorFiles();
  await copyEmbeddedStore(dataDir);
  const current = await runCommand(t, ['db', 'migrate', '--config', file]);
  t.has(current, { code: 0, stdout: `The schema is at version ${VERSION}; nothing to apply.` });

  const store = await openEmbedded(dataDir);
  await store.query(NEWER);
  await store.close();
  t.match(await runCommand(t, ['serve', '--config', file]), REFUSED);
});

await t.test('a database that is unavailable is reported without its password', async (t) => {
  const env = { COUNTERSIGN_DATABASE_URL: `postgres://user:hunter2@127.0.0.1:${await freePort()}/none` };
  const { code, stdout, stderr } = await runCommand(t, ['db', 'migrate'], { env });
  t.equal(code, 1);
  t.match(stderr, /^The database could not be used: .*\n$/);
  t.notMatch(stdout + stderr, 'hunter2');
});

await t.test('on PostgreSQL', needsPostgres(), async (t) => {
  const postgres = await startPostgres();
  const owner = postgres.connect(t);
  const env = { COUNTERSIGN_DATABASE_URL: postgres.urlFor() };
  const dbMigrate = () => runCommand(t, ['db', 'migrate'], { env, cwd: folderWith() });

  await t.test('db migrate needs no file, and makes no role', async (t) => {
    t.match(await dbMigrate(), { code: 0, stdout: `The schema is at version ${VERSION}; applied ${VERSION}.` });
    t.strictSame(await owner.query(`select from pg_roles where rolname = 'countersign_proxy'`), []);
  });

  await t.test(
    'an upgrade leaves the role that proxies once had with no right, so that its password is worthless',
    async (t) => {
      await owner.script('create database with_role');
      const store = postgres.connect(t, postgres.urlFor('with_role'));
      await store.transaction((sql) => lockSchema(sql).then(() => migrateTo(sql, 8)));
      await store.script(`create role countersign_proxy login;
      grant execute on function ledger_spend, ledger_settle, ledger_schema_version to countersign_proxy`);
      await migrate(store);
      const proxy = postgres.connect(t, postgres.urlFor('with_role', 'countersign_proxy'));
      const functions = await proxy.query(`select proname from pg_proc
      where pronamespace = 'public'::regnamespace and has_function_privilege(oid, 'execute')`);
      const tables = await proxy.query(`select relname from pg_class where relnamespace = 'public'::regnamespace
      and relkind in ('r', 'v') and has_table_privilege(oid, 'select, insert, update, delete, truncate')`);
      t.strictSame([functions, tables], [[], []]);
      await t.resolves(store.script('drop role countersign_proxy'));
    },
  );

  await t.test('replicas that start together apply each migration once', async (t) => {
    await owner.script('create database together');
    const replicas = [1, 2, 3].map(() => postgres.connect(t, postgres.urlFor('together')));
    const applied = (await Promise.all(replicas.map(migrate))).map((result) => result.applied);
    t.strictSame(
      applied.toSorted((a, b) => a - b),
      [0, 0, VERSION],
    );
  });

  await t.test('an upgrade drops only the tallies that a late `not_sent` may have made wrong', async (t) => {
    await owner.script('create database earlier');
    const store = postgres.connect(t, postgres.urlFor('earlier'));
    await store.transaction((sql) => lockSchema(sql).then(() => migrateTo(sql, 14)));
    await store.script(`
      create table cases (name, outcome, delay) as values
        ('late', 'not_sent', interval '1 hour'), ('prompt', 'not_sent', '1 second'), ('slow', 'sent', '1 hour');
      insert into records (id, request_id, at, workspace, agent_id, turn_id, gate_key, requires, method, host, path,
          bound, person_id, approval_id)
        select name, name, now(), name, 'a', 't', 'g', 'charge', 'POST', 'pay.example', '/', '{}', 'p', 'y' from cases;
      insert into outcomes select name, now() + delay, outcome from cases;
      insert into tallied select workspace, seq from records;
      insert into tallies (workspace, agent_id, gates, day, via, requests, first_seq, last_seq, first_at, last_at)
        select workspace, agent_id, '[]', at, 'approval', 1, seq, seq, at, at from records`);
    await store.transaction((sql) => lockSchema(sql).then(() => migrateTo(sql, 15)));
    const workspacesIn = async (table) =>
      (await store.query(`select workspace from ${table} order by 1`)).map(({ workspace }) => workspace);
    for (const table of ['tallied', 'tallies']) t.strictSame(await workspacesIn(table), ['prompt', 'slow'], table);
    await migrate(store);
    t.strictSame(await workspacesIn('tallied'), [], 'a later one has them all built again, by result');
    t.strictSame(await workspacesIn('records'), ['late', 'prompt', 'slow']);
  });

  await t.test('a newer schema is refused by every command that opens the database', async (t) => {
    const { file, folder } = operatorFiles();
    const run = (command) => runCommand(t, [...command.split(' '), '--config', file], { env, cwd: folder });
    await run('db export before.gz');
    await owner.query(NEWER);
    for (const command of [
      'db migrate',
      'db export after.gz',
      'db import before.gz',
      'control',
      'sign-in-link admin@example.com',
      'rotate signing-key',
    ]) {
      t.match(await run(command), REFUSED, command);
    }
  });
});
