import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync } from 'node:fs';
import t from 'tap';
import { signIn } from '../support/api.js';
import { needs } from '../support/needs.js';
import { ADMIN, operatorFiles } from '../support/deployment.js';
import { folderWith } from '../support/folders.js';
import { startInProcess } from '../support/lived-in.js';
import { charges, outcomeOf, outcomes } from '../support/outcomes.js';
import { needsPostgres, serverUser, startPostgres } from '../support/postgres.js';
import { freePort } from '../support/processes.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';
import { workspaceActions } from '../support/workspace.js';

// Debian puts it where only root's PATH looks.
const env = { PATH: `${process.env.PATH}:/usr/sbin` };
const isInstalled = spawnSync('pgbouncer', ['--version'], { env }).error === undefined;
const needed = {
  ...needsPostgres(),
  ...needs(isInstalled, 'install PgBouncer (on Debian: apt-get install pgbouncer)'),
};

async function pooler(postgres) {
  const port = await freePort();
  const folder = folderWith({
    'users.txt': '"postgres" ""\n',
    'pgbouncer.ini': `[databases]
postgres = host=127.0.0.1 port=${postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
admin_users = postgres
pool_mode = transaction
default_pool_size = 2
; Whatever a transaction leaves on its connection is gone before the next.
server_reset_query_always = 1
`,
  });
  const user = serverUser();
  if (user.uid) chownSync(folder, user.uid, user.gid);
  let child;
  process.once('exit', () => child.kill('SIGKILL'));
  return {
    urlFor: (role, database = 'postgres') => `postgres://${role}@127.0.0.1:${port}/${database}`,
    async start() {
      child = spawn('pgbouncer', ['pgbouncer.ini'], { ...user, env, cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
      let log = '';
      child.stderr.on('data', (chunk) => (log += chunk));
      await eventually('PgBouncer is up', () => log.includes('process up'));
      child.unref();
      child.stderr.unref();
    },
    async kill() {
      child.ref();
      child.kill('SIGKILL');
      await once(child, 'exit');
    },
  };
}

await t.test('control and three proxies behind PgBouncer in transaction mode', needed, async (t) => {
  const [postgres, upstream] = await Promise.all([startPostgres(), startUpstream(t)]);
  const bouncer = await pooler(postgres);
  await bouncer.start();
  const files = operatorFiles(
    { workspaces: { main: { agents: { billing: { skills: ['payments'] } } } } },
    { payments: { hosts: [upstream.host] } },
  );
  const COUNTERSIGN_PROXY_KEY = 'the-key-that-proxies-and-control-share';
  const { control } = await startInProcess(t, 'control', files, {
    COUNTERSIGN_PROXY_KEY,
    COUNTERSIGN_DATABASE_URL: bouncer.urlFor('postgres'),
  });
  const direct = postgres.connect(t);
  const proxies = await Promise.all(
    [1, 2, 3].map(() =>
      startInProcess(t, 'proxy', files, {
        COUNTERSIGN_PROXY_KEY,
        COUNTERSIGN_CONTROL_URL: control,
      }),
    ),
  );
  const admin = await signIn(control, ADMIN);
  const w = workspaceActions({ name: 'main', admin, control, proxy: proxies[0].proxy, ca: files.ca(), upstream });
  const agent = await w.withKey();
  const [call] = charges(100);
  const sentOf = async (count) => {
    const sending = Array.from({ length: count }, (_, n) => agent.with(proxies[n % 3]).post('/charges', call));
    return (await Promise.all(sending)).filter((reply) => outcomeOf(reply) === 'sent').length;
  };
  const poolersConsole = postgres.connect(t, bouncer.urlFor('postgres', 'pgbouncer'));
  const held = async () =>
    (await poolersConsole.query('show clients')).filter((client) => client.application_name === 'countersign ledger')
      .length;

  await t.test('the ledger holds no connection before the first gated request', async (t) => {
    t.equal((await agent.get('/balance')).status, 200);
    t.equal(await held(), 0);
  });

  await t.test('a grant lets out one request, and a cap exactly its number, over two server connections', async (t) => {
    await w.approve(await agent.post('/charges', call));
    t.equal(await sentOf(12), 1);
    const policy = await w.policy({ per_day: 20 });
    await Promise.all(proxies.map((proxy) => agent.with(proxy).post('/charges', call)));
    t.equal(await sentOf(45), 17);
    t.equal(upstream.received.filter(({ method }) => method === 'POST').length, 21);
    await eventually('each has an outcome', async () => (await direct.query('select from outcomes')).length === 21);
    t.equal((await w.records()).length, 21);
    t.ok((await poolersConsole.query('show servers')).length <= 2);
    await w.edit(policy, { per_day: 100 });
  });

  await t.test(
    'while the pooler is unavailable a gated request is refused, and afterwards it needs no restart',
    async (t) => {
      t.strictSame(await outcomes(agent, [call]), ['sent']);
      await bouncer.kill();
      t.strictSame(await outcomes(agent, [call]), ['ledger_unavailable']);
      t.equal((await agent.get('/balance')).status, 200);
      await bouncer.start();
      t.equal(await sentOf(3), 3);
    },
  );

  await t.test('the ledger gives up its connections when it falls idle', async (t) => {
    t.ok((await held()) >= 1);
    await eventually('the ledger holds no connection', async () => (await held()) === 0);
    t.equal(await sentOf(3), 3);
  });
});
