/** Countersign as it is deployed: on PostgreSQL, as control with proxies in processes of their own, or as `serve`. */
import { readFileSync, rmSync } from 'node:fs';
import { cursorsBehind, LOG } from '#src/control/stream/cursors.js';
import { openPostgres } from '#src/db/postgres.js';
import { signIn } from '../../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../../support/deployment.js';
import { startPostgres } from '../../support/postgres.js';
import { BIN, freePort } from '../../support/processes.js';
import { asProxy } from '../../support/protocol.js';
import { run } from '../../support/script.js';
import { untilSealed } from '../../support/sealing.js';
import { CHARGE } from '../../support/skills.js';
import { eventually } from '../../support/waiting.js';
import { startServer } from './machine.js';

const ROOM = 1_000_000_000;
const AS_IN_THE_IMAGE = { NODE_OPTIONS: '--max-semi-space-size=16' };

export const pathOf = (index) => `/acts/${index}/charges`;
const gateOf = (index) => ({ ...CHARGE, requires: `charge-${index}`, matches: `POST ${pathOf(index)}` });

/** Has control seal what waits, and then waits until it has logged every event. */
async function catchUp(database, admin) {
  const waiting = await database.query(
    'select name from workspaces, lateral (select from unsealed where workspace = name order by seq limit 1) as next',
  );
  for (const { name } of waiting) await admin.in(name).get('/v1/seals/latest');
  await eventually('every event is logged', async () => (await cursorsBehind(database, [LOG])).length === 0, 1_800_000);
}

/**
 * `sizes` gives each workspace's number of gates. Each has one agent, `billing`.
 * With the role `serve`, control's process has the proxy's core, and `ownProxy` is the proxy in it.
 */
export async function startDeployment(host, sizes, role = 'control') {
  const postgres = await startPostgres();
  run.teardown(() => postgres.stop());
  const [controlPort, proxyPort] = [await freePort(), await freePort()];
  const url = `http://127.0.0.1:${controlPort}`;
  const each = (make) => Object.fromEntries(Object.entries(sizes).map(([name, gates]) => [name, make(name, gates)]));
  const files = operatorFiles(
    {
      control: { listen: `127.0.0.1:${controlPort}` },
      proxy: { listen: `127.0.0.1:${proxyPort}` },
      turns: { roll_after: '24h' },
      limits: { drain: '1s', connections_per_agent: 10_000 },
      workspaces: each((name) => ({ agents: { billing: { skills: [name] } } })),
    },
    each((_, length) => ({ hosts: [host], gates: Array.from({ length }, (__, index) => gateOf(index)) })),
  );
  const env = { COUNTERSIGN_DATABASE_URL: postgres.urlFor(), COUNTERSIGN_PROXY_KEY: 'the-key-of-the-benchmark' };
  const control = await startServer([process.execPath, BIN, role, '--config', files.file], {
    port: controlPort,
    env: { ...env, ...ADMIN_VARIABLES, ...AS_IN_THE_IMAGE },
    isProxy: role === 'serve',
  });
  await eventually(`${role} is ready`, () => readFileSync(control.log, 'utf8').includes('"msg":"ready"'));
  const admin = await signIn(url, ADMIN);
  const database = openPostgres(postgres.urlFor(), { name: 'bench', timeoutMs: 0 });
  run.teardown(() => database.close());
  const [{ fsync, commit, folder }] = await database.query(
    `select current_setting('fsync') as fsync, current_setting('synchronous_commit') as commit,
       current_setting('data_directory') as folder`,
  );
  if (fsync !== 'on' || commit !== 'on') throw new Error('PostgreSQL must flush each commit');
  const databasePid = Number.parseInt(readFileSync(`${folder}/postmaster.pid`, 'utf8'));
  const proxyVariables = {
    COUNTERSIGN_PROXY_KEY: env.COUNTERSIGN_PROXY_KEY,
    COUNTERSIGN_CONTROL_URL: url,
    ...AS_IN_THE_IMAGE,
  };
  const asOurs = (server) => ({ name: 'Countersign', ...server, databasePid, ca: files.ca() });

  return {
    files,
    proxyVariables,
    database,
    control: { pid: control.pid, databasePid, api: asProxy(url, env.COUNTERSIGN_PROXY_KEY) },
    ownProxy: role === 'serve' ? asOurs({ ...control, port: proxyPort }) : undefined,
    catchUp: () => catchUp(database, admin),
    admin,
    keyFor: async (workspace, agent = 'billing') => (await admin.in(workspace).post(`/v1/agents/${agent}/keys`)).key,

    /** A policy with every kind of cap, each too roomy to be met. */
    policy: (workspace, index) =>
      admin.in(workspace).post('/v1/approval-policies', {
        selector: 'act',
        requires: gateOf(index).requires,
        conditions: [{ field: 'pence', op: '<=', value: 5000 }],
        per_turn: ROOM,
        per_day: ROOM,
        daily_totals: { GBP: ROOM * 1000 },
        mode: 'on',
      }),

    forgetAuthority: () => rmSync(files.dataDir, { recursive: true, force: true }),

    async startProxy(nodeFlags = []) {
      const port = await freePort();
      files.settings.proxy.listen = `127.0.0.1:${port}`;
      files.write();
      const server = await startServer([process.execPath, ...nodeFlags, BIN, 'proxy', '--config', files.file], {
        port,
        env: proxyVariables,
      });
      return asOurs({ ...server, controlPid: control.pid });
    },
  };
}

/** Fills a policy's day with what `count` charges of £1.00 would have left, running totals included. */
export async function fillDay(database, policyId, count) {
  await database.query(
    `with written as (
       insert into records (id, request_id, at, workspace, agent_id, turn_id, gate_key, requires, method, host, path,
         bound, amount, currency, minor_units, person_id, policy_id, policy_version, totals, turn_count)
       select 'rec_' || key, 'req_' || key, clock() - ($2 - n) * interval '23 hours' / $2, workspace, agent_id,
         'trn_earlier', gate_key, 'charge-0', 'POST', 'localhost', '/acts/0/charges', '{"account":"acct_1","pence":100}',
         100, 'GBP', 2, author_id, policy_id, policy_version,
         (select jsonb_object_agg(meter, case meter when 'count' then n else n * 100 end)
          from jsonb_to_recordset(caps) as (meter text) where meter is not null), n
       from commitments join current_manifests using (workspace), generate_series(1, $2::integer) as n,
         lateral (select lpad(to_hex(n), 12, '0') || left(md5(n::text), 12) as key) as made
       where policy_id = $1 returning request_id)
     insert into outcomes (request_id, outcome, upstream_status) select request_id, 'sent', 200 from written`,
    [policyId, count],
  );
  await untilSealed(database);
  await database.query('vacuum analyze');
  await database.query('checkpoint');
}
