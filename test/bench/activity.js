/** What counting adds to an ungated request, what a report costs, and what a million invented paths leave behind. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { LINES_PER_KIND } from '#src/engine/activity.js';
import { PROXY_ROUTES } from '#src/protocol/messages.js';
import { activityOf, reported, totalOf, whenCounted, wordFor } from '../support/activity.js';
import { run, tearDown } from '../support/script.js';
import { startDeployment } from './rig/countersign.js';
import { converse, inParallel, metered, openTunnel, post } from './rig/load.js';
import { hardware } from './rig/machine.js';
import { startNginx } from './rig/peers.js';
import { target } from './rig/rounds.js';

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '600' }, paths: { type: 'string', default: '1000000' } },
});
const [ROUNDS, PATHS] = [Number(values.rounds), Number(values.paths)];
const SLICE = 500;
const WARM_UP = 30_000;
const REPORTS = 2000;

const mean = (all) => all.reduce((sum, each) => sum + each, 0) / all.length;
/** Half the width of the mean's 95% confidence interval. */
const marginOf = (all) => 1.96 * Math.sqrt(mean(all.map((each) => (each - mean(all)) ** 2)) / (all.length - 1));

console.log(hardware());
const host = await startNginx();
const deployment = await startDeployment(host, { steady: 1, flood: 1 });
const { files, proxyVariables } = deployment;
const child = fork(new URL('rig/switched-proxy.js', import.meta.url), [files.file], {
  env: proxyVariables,
  execArgv: ['--expose-gc'],
  stdio: ['ignore', openSync(join(files.folder, 'log'), 'a'), 'inherit', 'ipc'],
});
run.teardown(() => child.kill());
const [urls] = await once(child, 'message');
const ask = async (message) => child.send(message) && (await once(child, 'message'))[0];

/** Gives a function that sends `length` requests as the workspace's agent, each to the path that `pathOf` gives. */
async function senderFor(workspace) {
  const proxy = { port: new URL(urls.proxy).port, ca: files.ca(), credential: await deployment.keyFor(workspace) };
  const sockets = await inParallel(() => openTunnel(proxy, host));
  for (const socket of sockets) socket.setMaxListeners(0);
  run.teardown(() => sockets.forEach((socket) => socket.destroy()));
  let sent = 0;
  return (length, pathOf) => {
    const end = sent + length;
    return Promise.all(sockets.map((socket) => converse(socket, () => sent < end && post(host, pathOf(sent++)))));
  };
}

/** No path repeats, so nothing is gained by remembering one. */
const ORDINARY = [
  (n) => `/v1/customers/cus_Nf${n.toString(36)}7Hib/balance_transactions`,
  (n) => `/repos/acme/shop/issues/${n}/comments`,
  (n) => `/api/v2/tickets/550e8400-e29b-41d4-a716-${String(n).padStart(12, '0')}`,
  (n) => `/2010-04-01/Accounts/AC${n.toString(16).padStart(32, '0')}/Messages.json`,
];
const ordinary = (n) => ORDINARY[n % ORDINARY.length](n);

async function measureCounting() {
  const send = await senderFor('steady');
  await send(WARM_UP, ordinary);
  const cpuOf = async (counts) => {
    const before = await ask({ counts });
    await send(SLICE, ordinary);
    return ((await ask({ counts: true })).cpuUs - before.cpuUs) / SLICE;
  };
  const [off, added] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    // In this order, a machine that is speeding up or slowing down favours neither.
    const [first, second, third, fourth] = [
      await cpuOf(false),
      await cpuOf(true),
      await cpuOf(true),
      await cpuOf(false),
    ];
    off.push((first + fourth) / 2);
    added.push((second + third - first - fourth) / 2);
  }
  console.log(`\nwithout counting: ${mean(off).toFixed(0)} µs of the proxy's CPU a request`);
  console.log(`counting adds ${mean(added).toFixed(1)} ± ${marginOf(added).toFixed(1)} µs`);
  target('CPU that counting adds, %', (100 * mean(added)) / mean(off), { atMost: 3 });
}

async function measureReports() {
  const lines = Array.from({ length: 10 }, (_, n) => reported({ name: 'steady' }, { path: `/${wordFor(n)}` }));
  const { pid, databasePid, api } = deployment.control;
  const report = async () => {
    for (let sent = 0; sent < REPORTS; sent++) await api.post(PROXY_ROUTES.activity, { lines });
    return REPORTS;
  };
  await report();
  const { cpuUs, databaseUs } = await metered({ pid, databasePid }, report);
  console.log(
    `\na report of ten lines: ${cpuUs.toFixed(0)} µs of control's CPU, and ${databaseUs.toFixed(0)} µs of PostgreSQL's`,
  );
}

async function measureFlood() {
  const [send, w] = [await senderFor('flood'), { admin: deployment.admin.in('flood') }];
  const real = (when) => (n) => `/${when}/${wordFor(n % 20)}`;
  await send(20, real('before'));
  console.log('\n| invented paths | lines stored | table and indexes, kB | proxy heap, MB |\n|---|---|---|---|');
  for (let quarter = 1; quarter <= 4; quarter++) {
    await send(PATHS / 4, (n) => `/invented/${wordFor(n)}`);
    const { heapMb } = await ask({ collects: true });
    const [{ bytes }] = await deployment.database.query(`select pg_total_relation_size('activity') as bytes`);
    const row = [(quarter * PATHS) / 4, (await activityOf(w)).length, Math.round(bytes / 1000), heapMb.toFixed(1)];
    console.log(`| ${row.join(' | ')} |`);
  }
  await send(20, real('after'));
  const lines = await whenCounted(w, PATHS + 40);
  target('lines stored', lines.length, { atMost: LINES_PER_KIND + 1 });
  target('real lines kept, of 40', lines.filter(({ path }) => /^\/(before|after)/.test(path)).length, { atLeast: 40 });
  target('requests miscounted', Math.abs(totalOf(lines) - PATHS - 40), { atMost: 0 });
}

try {
  if (ROUNDS > 0) await measureCounting();
  await measureReports();
  if (PATHS > 0) await measureFlood();
} finally {
  await tearDown();
}
