import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { openPostgres } from '#src/db/postgres.js';
import { createAuthority, openAuthority } from '#src/proxy/tls/certificates.js';
import { folderWith } from '../support/folders.js';
import { needsPostgres, serverUser, startPostgres } from '../support/postgres.js';

await t.test('sslmode means what it does to libpq', needsPostgres(), async (t) => {
  const postgres = await startPostgres();
  const [own, other] = await Promise.all(
    ['Own', 'Other'].map(async (name) => openAuthority(await createAuthority(name))),
  );
  const folder = folderWith({ own: own.certificate, other: other.certificate });
  const [{ data_directory }] = await postgres.connect(t).query('show data_directory');

  async function restartWith(files) {
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(data_directory, name), text, { mode: 0o600 });
      chownSync(join(data_directory, name), serverUser().uid ?? -1, -1);
    }
    await postgres.stop('fast');
    await postgres.start();
  }

  async function expect(cases) {
    for (const [query, wanted, host = '127.0.0.1'] of cases) {
      const url = `${postgres.urlFor().replace('127.0.0.1', host)}?${query.replace('=@', `=${folder}/`)}`;
      const database = openPostgres(url, { name: 'test', timeoutMs: 30_000 });
      const got = await database.query('select ssl from pg_stat_ssl where pid = pg_backend_pid()').then(
        ([{ ssl }]) => (ssl ? 'encrypted' : 'plain'),
        ({ message }) => message,
      );
      await database.close();
      t.match(got, wanted, `${host} ${query}`);
    }
  }

  await expect([
    ['', /^plain/],
    ['sslmode=prefer', /^plain/],
    ['sslmode=allow', /^plain/],
    ['sslmode=require', /does not support SSL/],
  ]);

  const { key, cert } = await own.issue('localhost');
  await restartWith({ 'server.key': key, 'server.crt': cert, 'postgresql.auto.conf': 'ssl = on' });
  await expect([
    ['', /^encrypted/],
    ['sslmode=disable', /^plain/],
    ['sslmode=allow', /^plain/],
    ['sslmode=require', /^encrypted/],
    ['ssl=true', /^encrypted/],
    ['sslmode=require&sslrootcert=@own', /^encrypted/],
    ['sslmode=require&sslrootcert=@other', /certificate/],
    ['sslmode=verify-ca&sslrootcert=@own', /^encrypted/],
    ['sslmode=verify-ca&sslrootcert=@other', /certificate/],
    ['sslmode=verify-full&sslrootcert=@own', /altnames/],
    ['sslmode=verify-full&sslrootcert=@own', /^encrypted/, 'localhost'],
    ['sslmode=verify-full&sslrootcert=@missing', /no such file/, 'localhost'],
    ['sslmode=verify-full', /certificate/, 'localhost'],
    ['sslrootcert=system', /certificate/, 'localhost'],
  ]);

  await restartWith({ 'pg_hba.conf': 'hostssl all all 127.0.0.1/32 trust' });
  await expect([
    ['sslmode=allow', /^encrypted/],
    ['sslmode=disable', /no pg_hba.conf entry/],
  ]);
  await restartWith({ 'pg_hba.conf': 'hostnossl all all 127.0.0.1/32 trust' });
  await expect([
    ['sslmode=prefer', /^plain/],
    ['sslmode=require', /no pg_hba.conf entry/],
  ]);
});

await t.test('a mode that libpq would refuse is refused by name, without the password', async (t) => {
  for (const [query, why] of [
    ['sslmode=requir', /^COUNTERSIGN_DATABASE_URL: sslmode must be one of [a-z, -]+\.$/],
    ['sslmode=verify-ca', /needs sslrootcert/],
    ['sslmode=require&sslrootcert=system', /needs sslmode=verify-full/],
  ]) {
    t.throws(() => openPostgres(`postgres://a:secret@127.0.0.1/a?${query}`, { name: 'test', timeoutMs: 1 }), why);
  }
});
