import { signIn } from './api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from './deployment.js';
import { startPostgres } from './postgres.js';
import { freePort, runCommand, startProcess } from './processes.js';
import { PROXY_KEY } from './protocol.js';
import { startUpstream } from './upstream.js';
import { workspaceActions } from './workspace.js';

/** Control on PostgreSQL and two proxies, each in a process of its own. */
export async function startFleet(t, workspaceNames, gates) {
  const [postgres, upstream] = await Promise.all([startPostgres(), startUpstream(t)]);
  const workspaces = Object.fromEntries(
    workspaceNames.map((name) => [name, { agents: { billing: { skills: ['payments'] } } }]),
  );
  const control = { listen: `127.0.0.1:${await freePort()}` };
  const files = operatorFiles({ workspaces, control }, { payments: { hosts: [upstream.host], gates } });

  const owner = { COUNTERSIGN_DATABASE_URL: postgres.urlFor(), COUNTERSIGN_PROXY_KEY: PROXY_KEY };
  const migrated = await runCommand(t, ['db', 'migrate'], { env: owner });
  if (migrated.code !== 0) throw new Error(migrated.stderr);

  const controlUrl = `http://${control.listen}`;
  const fleet = {
    postgres,
    upstream,
    startControl: async () =>
      (fleet.control = await startProcess(t, 'control', files.file, { ...owner, ...ADMIN_VARIABLES })),
    startProxy: (subtest, variables) =>
      startProcess(subtest, 'proxy', files.file, {
        COUNTERSIGN_PROXY_KEY: PROXY_KEY,
        COUNTERSIGN_CONTROL_URL: controlUrl,
        ...variables,
      }),
  };
  const [, ...proxies] = await Promise.all([fleet.startControl(), fleet.startProxy(t), fleet.startProxy(t)]);
  const admin = await signIn(controlUrl, ADMIN);

  return Object.assign(fleet, {
    proxies,
    /** The same agent at each proxy. */
    atEach: (agent) => proxies.map(({ urls }) => agent.with({ proxy: urls.proxy })),
    workspace(name) {
      upstream.received.length = 0;
      return workspaceActions({
        name,
        admin: admin.in(name),
        control: controlUrl,
        proxy: proxies[0].urls.proxy,
        ca: files.ca(),
        upstream,
      });
    },
  });
}
