import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { openEmbedded } from '#src/db/embedded.js';
import { ADMIN_VARIABLES } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { BIN, runCommand } from '../support/processes.js';
import { listenUntilEnd } from '../support/upstream.js';
import { memberOf } from './member.js';
import { startKillablePostgres } from './postgres.js';
import { startRelay } from './relay.js';

/** Gives each new connection to the next control that is up, as a Kubernetes Service would. */
async function startBalancer(scope, controls) {
  let turn = 0;
  const listener = createServer({ noDelay: true }, (client) => {
    const up = controls.filter(({ urls }) => urls);
    if (up.length === 0) return void client.resetAndDestroy();
    const { hostname: host, port } = new URL(up[turn++ % up.length].urls.control);
    pipeline(client, connect({ host, port, noDelay: true }), client, () => {});
  });
  await listenUntilEnd(scope, listener);
  return `http://127.0.0.1:${listener.address().port}`;
}

/** Three proxies and two controls. All reach one PostgreSQL through the relay, the proxies on their own role. */
async function startServerRig(scope, { file }, sabotage) {
  const postgres = await startKillablePostgres(scope);
  const migrated = await runCommand(scope, ['db', 'migrate', '--config', file], {
    env: { COUNTERSIGN_DATABASE_URL: postgres.urlFor(), COUNTERSIGN_PROXY_DATABASE_PASSWORD: 'not asked for' },
  });
  if (migrated.code !== 0) throw new Error(migrated.stderr);
  await sabotage.inDatabase?.(postgres.sql);
  const relay = await startRelay(scope, postgres);

  const shared = { COUNTERSIGN_PROXY_KEY: 'the-key-that-proxies-and-control-share' };
  const several = (count, command, bin, env) =>
    Array.from({ length: count }, (_, index) =>
      memberOf(scope, { name: `${command} ${index + 1}`, bin, command, file, env: { ...shared, ...env } }),
    );
  const controls = several(2, 'control', BIN, {
    ...ADMIN_VARIABLES,
    COUNTERSIGN_DATABASE_URL: relay.urlFor('postgres'),
  });
  const controlUrl = await startBalancer(scope, controls);
  const proxies = several(3, 'proxy', sabotage.proxyBin?.() ?? BIN, {
    COUNTERSIGN_DATABASE_URL: relay.urlFor('countersign_proxy'),
    COUNTERSIGN_CONTROL_URL: controlUrl,
  });
  const members = [...controls, ...proxies];
  await Promise.all(members.map((member) => member.start()));
  return { members, proxies, controls, controlUrl, postgres, relay, readStore: (read) => read(postgres.sql) };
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
    controlUrl: await startBalancer(scope, members),
    async readStore(read) {
      await serve.kill();
      const store = await openEmbedded(dataDir);
      return read(store).finally(() => store.close());
    },
  };
}

export const RIGS = { postgres: startServerRig, embedded: startEmbeddedRig };
