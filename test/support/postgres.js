import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { migrate } from '#src/db/migrate.js';
import { openPostgres } from '#src/db/postgres.js';
import { needs } from './needs.js';
import { folderWith } from './folders.js';
import { freePort } from './processes.js';

const BIN = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim() ?? '';

export const hasPostgres = BIN !== '' && existsSync(join(BIN, 'initdb'));

export const needsPostgres = () =>
  needs(hasPostgres, 'install PostgreSQL 15 or later, with pg_config on PATH (on Debian: apt-get install postgresql)');

/** PostgreSQL and PgBouncer refuse to run as root. */
export function serverUser() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

const open = (url) => openPostgres(url, { name: 'test', timeoutMs: 30_000 });

/** A connection of its own, closed when the test ends. */
function connect(t, url) {
  const database = open(url);
  t.teardown(() => database.close());
  return database;
}

async function withConnection(url, work) {
  const database = open(url);
  await work(database).finally(() => database.close());
}

/** A server of the test's own, on loopback, with `data` and `log` in `folder`. It is stopped when the process exits. */
export async function startPostgres({ port: fixedPort, folder = folderWith() } = {}) {
  const options = { ...serverUser(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const run = (program, ...args) => promisify(execFile)(join(BIN, program), ['-D', 'data', ...args], options);
  const port = fixedPort ?? (await freePort());
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''`;

  const postgres = {
    port,
    urlFor: (database = 'postgres', user = 'postgres') => `postgres://${user}@127.0.0.1:${port}/${database}`,
    start: () => run('pg_ctl', '-w', '-l', 'log', '-o', settings, 'start'),
    stop: (mode = 'immediate') => run('pg_ctl', '-w', '-m', mode, 'stop'),
    connect: (t, url = postgres.urlFor()) => connect(t, url),
  };
  await run('initdb', '--no-sync', '--auth=trust', '--username=postgres', '--encoding=UTF8', '--locale=C');
  process.prependOnceListener('exit', () =>
    spawnSync(join(BIN, 'pg_ctl'), ['-D', 'data', '-m', 'immediate', 'stop'], options),
  );
  await postgres.start();
  return postgres;
}

let templateServer;
let clones = 0;

/** A new, migrated database. All those of one process are on one server, so a test must not stop it. */
export async function cloneDatabase() {
  templateServer ??= startPostgres().then(async (server) => {
    await withConnection(server.urlFor('template1'), migrate);
    return server;
  });
  const [server, name] = [await templateServer, `clone_${++clones}`];
  await withConnection(server.urlFor(), (database) => database.script(`create database ${name}`));
  const urlFor = (database = name, user) => server.urlFor(database, user);
  return { port: server.port, urlFor, connect: (t, url = urlFor()) => connect(t, url) };
}
