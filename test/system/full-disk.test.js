import '../support/cluster/own-namespaces.js';
import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { openEmbedded } from '#src/db/embedded.js';
import { signIn } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { SKILLS, workspacesFor } from '../support/lived-in.js';
import { runCommand, startProcess } from '../support/processes.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';
import { workspaceActions } from '../support/workspace.js';

execFileSync('ip', ['link', 'set', 'lo', 'up']);

/** Puts `dataDir` on a small disk. `fill` leaves only so many bytes free. */
function smallDisk(t, dataDir, size) {
  mkdirSync(dataDir);
  execFileSync('mount', ['-n', '-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', dataDir]);
  t.teardown(() => execFileSync('umount', ['-n', '--lazy', dataDir]));
  const filler = join(dataDir, 'filler');
  function fill(left) {
    spawnSync('dd', ['if=/dev/zero', `of=${filler}`, 'bs=1M']);
    truncateSync(filler, statSync(filler).size - left);
  }
  return { fill, clear: () => rmSync(filler) };
}

/** `serve` on a small disk. With `isSegmentDue`, its log has little room left in the last segment. */
async function serve(t, { isSegmentDue }) {
  const upstream = await startUpstream(t);
  const files = operatorFiles({ workspaces: workspacesFor(upstream) }, SKILLS);
  const disk = smallDisk(t, files.dataDir, '96m');
  await copyEmbeddedStore(files.dataDir);
  if (isSegmentDue) {
    const store = await openEmbedded(files.dataDir);
    await store.query(`select pg_logical_emit_message(true, '',
      repeat('x', (13.5 * 2 ^ 20 - (pg_walfile_name_offset(pg_current_wal_insert_lsn())).file_offset)::integer))`);
    await store.close();
  }
  const server = await startProcess(t, 'serve', files.file, ADMIN_VARIABLES);
  // PostgreSQL makes the next segment ahead of time when it starts. One that has run for a while has none.
  const log = join(files.dataDir, 'store/pg_wal');
  if (isSegmentDue)
    rmSync(
      join(
        log,
        readdirSync(log)
          .filter((name) => name.startsWith('0'))
          .toSorted()[1],
      ),
    );
  const admin = await signIn(server.urls.control, ADMIN);
  const w = workspaceActions({ name: 'main', admin, ...server.urls, ca: files.ca(), upstream });
  await w.policy({ agent_id: 'billing', per_turn: 5000, per_day: 5000 });
  const agent = await w.withKey();
  const charge = () => agent.post('/charges', { account: randomBytes(2000).toString('hex'), pence: 1 });
  const health = async () => {
    const reply = await fetch(`${server.urls.metrics}/healthz`);
    return { status: reply.status, text: await reply.text() };
  };
  const chargeUntilRefused = () =>
    eventually('a charge is refused', async () =>
      (await Promise.all(Array.from({ length: 20 }, charge))).find(({ status }) => status !== 200),
    );
  return { ...w, files, disk, server, agent, charge, chargeUntilRefused, health };
}

for (const [when, isSegmentDue, left] of [
  ['a new segment of the log is due', true, 2 ** 23],
  ['a table must grow', false, 0],
]) {
  await t.test(`a disk that is full as ${when} gives 503, and nothing is lost once there is room`, async (t) => {
    const w = await serve(t, { isSegmentDue });
    t.equal((await w.charge()).status, 200);
    w.disk.fill(left);
    t.match(await w.chargeUntilRefused(), { status: 503, code: 'ledger_unavailable' });
    const { cause } = await w.server.logged('the embedded store has failed');
    t.match(cause, isSegmentDue ? /pg_wal.*No space left on device/ : /No space left on device/);
    t.match(await w.health(), { status: 503, text: /No space left on device/ });
    t.equal((await w.agent.get('/ordinary')).status, 200, 'ungated traffic flows on');

    w.disk.clear();
    await w.server.logged('the embedded store has recovered');
    t.match(await w.health(), { status: 200 });
    t.equal((await w.charge()).status, 200);
    const recorded = new Set((await w.records()).map(({ bound }) => bound.account));
    const sent = w.sent().filter(Boolean);
    t.strictSame(
      sent.filter((body) => !recorded.has(JSON.parse(body).account)),
      [],
    );
  });
}

await t.test('SIGTERM ends a server whose disk is full, and its store opens again', async (t) => {
  const w = await serve(t, { isSegmentDue: true });
  w.disk.fill(2 ** 23);
  await w.chargeUntilRefused();
  w.server.child.kill('SIGTERM');
  t.match(await w.server.exited, { code: 0 });
  w.disk.clear();
  const store = await openEmbedded(w.files.dataDir);
  const [{ count }] = await store.query('select count(*)::integer from records');
  await store.close();
  t.ok(count >= w.sent().length && count > 0, `${count} records`);
});

await t.test('a first start on a disk that is too small names the disk, and makes no store', async (t) => {
  const files = operatorFiles();
  smallDisk(t, files.dataDir, '10m');
  t.match(await runCommand(t, ['serve', '--config', files.file]), { code: 1, stderr: /the disk is full/ });
  t.notOk(existsSync(join(files.dataDir, 'store')));
});
