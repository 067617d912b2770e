import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { openEmbedded } from '#src/db/embedded.js';
import { ADMIN_VARIABLES } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { BIN, runCommand } from '../support/processes.js';
import { PROXY_KEY } from '../support/protocol.js';
import { listenUntilEnd } from '../support/upstream.js';
import { memberOf } from './member.js';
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

/** Three proxies, and two controls that reach one PostgreSQL through the relay. */
async function startServerRig(scope, { file }, sabotage) {
  const postgres = await startKillablePostgres(scope);
  const migrated = await runCommand(scope, ['db', 'migrate', '--config', file], {
    env: { COUNTERSIGN_DATABASE_URL: postgres.urlFor() },
  });
  if (migrated.code !== 0) throw new Error(migrated.stderr);
  await sabotage.inDatabase?.(postgres.sql);
  const relay = createRelay(scope, postgres);

  const memberWith = (name, command, bin, env) =>
    memberOf(scope, { name, bin, command, file, env: { COUNTERSIGN_PROXY_KEY: PROXY_KEY, ...env } });
  const controlBin = sabotage.controlBin?.() ?? BIN;
  const controls = [];
  for (const name of ['control 1', 'control 2']) {
    const env = { ...ADMIN_VARIABLES, COUNTERSIGN_DATABASE_URL: await relay.urlFor(name) };
    controls.push(memberWith(name, 'control', controlBin, env));
  }
  const balancer = await startBalancer(scope, controls);
  const proxies = ['proxy 1', 'proxy 2', 'proxy 3'].map((name) =>
    memberWith(name, 'proxy', BIN, { COUNTERSIGN_CONTROL_URL: balancer.controlUrl }),
  );
  const members = [...controls, ...proxies];
  await Promise.all(members.map((member) => member.start()));
  return { members, proxies, controls, ...balancer, postgres, relay, readStore: (read) => read(postgres.sql) };
}

/** One `serve`. Only one process can open its store, so reading that takes a last SIGKILL. */
async function startEmbeddedRig(scope, { file, dataDir }) {
  await copyEmbeddedStore(dataDir);
  const serve = memberOf(scope, { name: 'serve', bin: BIN, command: 'serve', file, env: ADMIN_VARIABLES });
  await serve.start();
  const members = [serve];
  return {
    members,
    proxies: members,
    controls: members,
    ...(await startBalancer(scope, members)),
    async readStore(read) {
      await serve.kill();
      const store = await openEmbedded(dataDir);
      return read(store).finally(() => store.close());
    },
  };
}

export const RIGS = { postgres: startServerRig, embedded: startEmbeddedRig };
