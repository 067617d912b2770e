/** The chart, installed as docs/deployment.md says, with control running and a payments API outside the cluster. */
import { NODE, OUTSIDE } from './network.js';
import { once } from 'node:events';
import https from 'node:https';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { signIn } from '../api.js';
import { ADMIN, ADMIN_VARIABLES } from '../deployment.js';
import { startPostgres } from '../postgres.js';
import { CHARGE, skillFiles } from '../skills.js';
import { upstreamAuthority } from '../upstream.js';
import { startCluster } from './cluster.js';
import { schedule } from './kubelet.js';

const SECRET = 'the-key-that-no-agent-holds';

async function serve(t, server, port, address) {
  await once(server.listen(port, address).unref(), 'listening');
  t.teardown(() => void server.close());
}

function valuesWith(more) {
  const skill = skillFiles({ name: 'payments', hosts: [OUTSIDE.name], gates: { charge: CHARGE } });
  return {
    agentNamespaces: ['payments'],
    config: {
      limits: { drain: '100ms' },
      egress: { allow_private: [OUTSIDE.address], ca_files: ['upstream-ca.pem'] },
      credentials: { stripe: { skill: 'payments', prefix: 'Bearer ' } },
      workspaces: {
        main: {
          agents: {
            billing: { skills: ['payments'], credentials: ['stripe'], service_accounts: ['payments/billing'] },
          },
        },
      },
    },
    files: {
      'upstream-ca.pem': upstreamAuthority.certificate,
      ...Object.fromEntries(Object.entries(skill).map(([name, page]) => [`skills/payments/${name}`, page])),
    },
    ...more,
  };
}

export async function installRelease(t, moreValues, moreVariables) {
  const [cluster, postgres] = await Promise.all([startCluster(t), startPostgres()]);
  const relay = createServer((socket) => pipeline(socket, connect(postgres.port, '127.0.0.1'), socket, () => {}));
  await serve(t, relay, 5432, NODE.v4);

  const received = [];
  const answer = async (request, response) => {
    received.push(`${request.method} ${request.url} ${await text(request)}`.trim());
    response.end(request.headers.authorization === `Bearer ${SECRET}` ? 'from outside' : 'not signed in');
  };
  await serve(
    t,
    https.createServer(await upstreamAuthority.issue(OUTSIDE.name), (...pair) => void answer(...pair)),
    443,
    OUTSIDE.address,
  );

  // The API server itself then holds the chart's pods to the Restricted standard.
  const own = await cluster.namespace('countersign', { 'pod-security.kubernetes.io/enforce': 'restricted' });
  const payments = await cluster.namespace('payments');
  await own.secret('countersign-control', {
    ...ADMIN_VARIABLES,
    ...moreVariables,
    COUNTERSIGN_DATABASE_URL: `postgres://postgres@${NODE.v4}/postgres`,
  });

  await (moreValues.mode === 'deployment' ? own : payments).secret('countersign-credentials', { stripe: SECRET });

  /** Runs one of a component's pods. */
  async function run(component) {
    const [pod] = await own.pods(`app.kubernetes.io/component=${component}`);
    const scheduled = await schedule(t, cluster, pod);
    return { ...scheduled, pod, process: await scheduled.start(component) };
  }
  async function migrate() {
    const { pod } = await run('migrate');
    await own.patch(`pods/${pod.metadata.name}/status`, { status: { phase: 'Succeeded' } });
  }
  const values = valuesWith(moreValues);
  await Promise.all([cluster.helm('install', values), migrate()]);

  const server = values.mode === 'deployment' ? 'proxy' : 'injector';
  const [control, other] = await Promise.all([run('control'), run(server)]);
  const admin = await signIn(`http://${control.address}:7481`, ADMIN);
  return { cluster, own, payments, values, received, admin, [server]: other };
}

/** Has curl, with only the container's variables to guide it, send a GET, or a POST of `json`. */
export async function curlIn(pod, path, json) {
  const body = json ? ['--json', JSON.stringify(json)] : [];
  const { stdout, stderr } = await pod.exec('agent', 'curl', '-sS', ...body, `https://${OUTSIDE.name}${path}`);
  return stdout || stderr;
}
