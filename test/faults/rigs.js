/** The processes that a run puts its faults on: a fleet on PostgreSQL, or one `serve` on the embedded store. */
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { openEmbedded } from '#src/db/embedded.js';
import { ADMIN, ADMIN_VARIABLES } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { setQuickPassword } from '../support/passwords.js';
import { BRIEF_RUN } from '../support/processes.js';
import { PROXY_KEY } from '../support/protocol.js';
import { listenUntilEnd } from '../support/upstream.js';
import { diskAt } from './disk.js';
import { memberOf } from './member.js';
import { ANN } from './operator.js';
import { startKillablePostgres } from './postgres.js';
import { createRelay } from './relay.js';

/** Gives each new connection to the next control that is up, as a Kubernetes Service would. */
async function startBalancer(scope, controls) {
  let turn = 0;
  const clients = new Set();
  const listener = createServer({ noDelay: true }, (client) => {
    const up = controls.filter(({ urls }) => urls);
    if (up.length === 0) return void client.resetAndDestroy();
    clients.add(client.once('close', () => clients.delete(client)));
    const { hostname: host, port } = new URL(up[turn++ % up.length].urls.control);
    pipeline(client, connect({ host, port, noDelay: true }), client, () => {});
  });
  await listenUntilEnd(scope, listener);
  return {
    controlUrl: `http://127.0.0.1:${listener.address().port}`,
    cutOffControl: () => clients.forEach((client) => client.resetAndDestroy()),
  };
}

/** People sign in again after each jump of the clock, so their passwords are made cheap to check. */
async function addPeople(sql) {
  await sql.query(`insert into people (id, email) values ('per_ann', $1)`, [ANN.email]);
  await sql.query(`insert into members (workspace, person_id, name, role_ids)
    select name, 'per_ann', 'Ann', '{approver}' from workspaces`);
  for (const person of [ADMIN, ANN]) await setQuickPassword(sql, person);
}

/** Three proxies, and two controls that reach one PostgreSQL through the relay. */
async function startFleetRig(scope, { file }, bin) {
  const postgres = await startKillablePostgres(scope);
  const relay = createRelay(scope, postgres);
  const memberWith = (name, command, env) =>
    memberOf(scope, { name, bin, command, file, env: { COUNTERSIGN_PROXY_KEY: PROXY_KEY, ...env } });
  const controls = [];
  for (const name of ['control 1', 'control 2']) {
    const env = { COUNTERSIGN_ADMIN_EMAIL: ADMIN.email, COUNTERSIGN_DATABASE_URL: await relay.urlFor(name) };
    controls.push(memberWith(name, 'control', env));
  }
  const balancer = await startBalancer(scope, controls);
  const proxies = ['proxy 1', 'proxy 2', 'proxy 3'].map((name) =>
    memberWith(name, 'proxy', { COUNTERSIGN_CONTROL_URL: balancer.controlUrl }),
  );
  const members = [...controls, ...proxies];
  await Promise.all(members.map((member) => member.start()));
  await addPeople(postgres.sql);
  return {
    members,
    proxies,
    controls,
    ...balancer,
    postgres,
    relay,
    storeVariables: { COUNTERSIGN_DATABASE_URL: postgres.urlFor() },
    readStore: (read) => read(postgres.sql),
  };
}

/** One `serve`. Only one process can open its store, so it must have stopped before that is read. */
async function startEmbeddedRig(scope, { file, dataDir }, bin) {
  const disk = diskAt(scope, dataDir);
  await copyEmbeddedStore(dataDir);
  const serve = memberOf(scope, { name: 'serve', bin, command: 'serve', file, env: ADMIN_VARIABLES, flags: BRIEF_RUN });
  await serve.start();
  const members = [serve];
  return {
    members,
    proxies: members,
    controls: members,
    disk,
    storeVariables: {},
    async readStore(read) {
      const store = await openEmbedded(dataDir);
      return read(store).finally(() => store.close());
    },
  };
}

export const RIGS = { postgres: startFleetRig, embedded: startEmbeddedRig };
