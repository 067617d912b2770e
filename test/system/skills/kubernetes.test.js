/** The Kubernetes skill, between a real API server and kubectl or the Node client. Only the proxy has the token. */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import t from 'tap';
import { createAuthority } from '#src/proxy/tls/certificates.js';
import { KUBECTL } from '../../support/clients.js';
import { startApiServer } from '../../support/cluster/api-server.js';
import { startPodStreams } from '../../support/cluster/pod-streams.js';
import { startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import { needs } from '../../support/needs.js';
import { spawnProgram } from '../../support/processes.js';
import { approvalIdIn, documentedPolicies, inBrief, workspaceWith } from '../../support/ready-skills.js';
import { behindRun } from '../../support/run.js';
import { upstreamAuthority } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';
import { wireOf } from '../../support/wire.js';

const TOKEN = randomUUID();
const VALUE = 'tangerine-marmalade';
const CORE = '/api/v1/namespaces/shop';
const WEB = '/apis/apps/v1/namespaces/shop/deployments/web';

const configMap = (name, data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const SECRET = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'mail' }, stringData: { smtp: VALUE } };
const POD = { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'web', image: 'web' }] } };

const SPDY_ONLY = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false', KUBECTL_PORT_FORWARD_WEBSOCKETS: 'false' };
const COMMAND = ['sh', '-c', 'cat; true', '', '-c'];

/** An agent's kubeconfig, as docs/skills/kubernetes.md gives it. */
const kubeconfig = (cluster) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'agent',
    clusters: [{ name: 'main', cluster }],
    users: [{ name: 'agent', user: { token: 'placeholder' } }],
    contexts: [{ name: 'agent', context: { cluster: 'main', user: 'agent', namespace: 'shop' } }],
  });

// It is self-signed, so it is its own CA.
const certificate = await createAuthority('robot');
const variables = { COUNTERSIGN_SECRET_CLUSTER: TOKEN, COUNTERSIGN_SECRET_ROBOT: certificate };
const countersign = await startCountersign(t, { variables });

// The real server has no nodes, so streams go to a stand-in whose pod echoes.
for (const [handshake, env] of [
  ['GET websocket', {}],
  ['POST SPDY/3.1', SPDY_ONLY],
]) {
  await t.test(`kubectl, by ${handshake}`, needs(existsSync(KUBECTL), 'run .ci/install-kubernetes'), async (t) => {
    const cluster = await startPodStreams(t);
    const w = await workspaceWith(t, countersign, 'kubernetes', cluster);
    const HOME = await homeBehindProxy(w, cluster);
    function kubectl(...args) {
      const running = spawnProgram(t, KUBECTL, args, { env: { HOME, ...env }, stdin: 'pipe' });
      running.child.stdin.on('error', () => {}).end('typed');
      return running;
    }

    /** Runs a command that must be refused, and gives the one approval that it raised. */
    async function refused(t, ...args) {
      const before = (await w.admin.list('/v1/approvals')).length;
      const { code, stderr } = await kubectl(...args).exited;
      t.match([code, stderr], [1, /Not sent: this request to [a-z ]+ needs a person's approval \(apr_/]);
      t.equal((await w.admin.list('/v1/approvals')).length, before + 1, 'one approval, whichever protocols it tried');
      t.strictSame(cluster.handshakes.splice(0), []);
      return w.admin.get(`/v1/approvals/${approvalIdIn(stderr)}`);
    }

    await t.test('exec shows its command, and a yes runs that command once', async (t) => {
      const exec = (command) => ['exec', '-i', 'web', '--', ...command];
      const approval = await refused(t, ...exec(COMMAND));
      t.strictSame([approval.requires, approval.undeclared], ['exec', {}]);
      t.strictSame(approval.bound['query:command[]'], COMMAND);
      t.has(approval.bound, { namespace: 'shop', name: 'web', 'query:container': 'app', 'query:stdin': 'true' });
      t.match(approval.labels['query:stdin'], 'Input is open and unread, unless this is false or 0');
      await w.yes(approval);
      await refused(t, ...exec(COMMAND.toReversed()));
      t.match(await kubectl(...exec(COMMAND)).exited, { code: 0, stdout: 'typed' });
      t.strictSame(cluster.handshakes.splice(0), [handshake]);
      await refused(t, ...exec(COMMAND));
    });

    await t.test('attach waits for a yes', async (t) => {
      const approval = await refused(t, 'attach', '-i', 'web');
      t.strictSame([approval.requires, approval.undeclared], ['attach', {}]);
      await w.yes(approval);
      t.match(await kubectl('attach', '-i', 'web').exited, { code: 0, stdout: 'typed' });
      t.strictSame(cluster.handshakes.splice(0), [handshake]);
    });

    await t.test('port-forward waits for a yes, and then carries a connection', async (t) => {
      const args = ['port-forward', '--address=127.0.0.1', 'web', ':5432'];
      const approval = await refused(t, ...args);
      t.strictSame([approval.requires, approval.undeclared], ['port-forward', {}]);
      await w.yes(approval);
      const { lines } = kubectl(...args);
      const [, port] = await eventually('kubectl listens', () => /127\.0\.0\.1:(\d+)/.exec(lines[0]));
      const client = wireOf(connect(port, '127.0.0.1'));
      client.end('select 1');
      t.equal(await client.closed, 'select 1');
      t.strictSame(cluster.handshakes, [handshake]);
    });
  });
}

/** A home folder whose kubeconfig names the proxy, with a new key, and its CA. */
async function homeBehindProxy(w, cluster) {
  const { credential } = await w.withKey();
  return folderWith({
    '.kube/config': kubeconfig({
      server: cluster.url,
      'proxy-url': countersign.proxy.replace('//', `//agent:${credential}@`),
      'certificate-authority': `${countersign.files.dataDir}/ca.pem`,
    }),
  });
}

await t.test("the Node client's Exec waits for a yes", async (t) => {
  const cluster = await startPodStreams(t);
  const folder = folderWith({ config: kubeconfig({ server: cluster.url }) });
  const w = await workspaceWith(t, countersign, 'kubernetes', cluster, { env: { KUBECONFIG: `${folder}/config` } });
  const outcomes = w.sdk(...['echoByExec', 'echoOnceApproved'].map((name) => [name, 'shop', 'web', 'app', COMMAND]));
  const { id } = await eventually('it asks', async () => (await w.admin.list('/v1/approvals'))[0]);
  const approval = await w.admin.get(`/v1/approvals/${id}`);
  t.strictSame([approval.requires, approval.undeclared, approval.bound['query:command[]']], ['exec', {}, COMMAND]);
  t.strictSame(cluster.handshakes, []);
  await w.yes(approval);
  t.strictSame(await outcomes, ['Unexpected server response: 403', 'sent'], 'its WebSocket library drops the refusal');
});

await t.test('Kubernetes', needs(existsSync(KUBECTL), 'run .ci/install-kubernetes'), async (t) => {
  const clientCa = certificate.slice(certificate.indexOf('-----BEGIN CERT'));
  const cluster = await startApiServer(t, { token: TOKEN, clientCa });
  const { api } = cluster;
  await api('POST', '/api/v1/namespaces', { metadata: { name: 'shop' } });
  await api('POST', `${CORE}/serviceaccounts`, { metadata: { name: 'default' } });
  await api('POST', `${CORE}/pods`, { ...POD, metadata: { name: 'web' } });
  await api('POST', `${CORE}/secrets`, { metadata: { name: 'db' }, stringData: { url: VALUE } });
  const spec = { selector: { matchLabels: POD.metadata.labels }, template: POD };
  await api('POST', dirname(WEB), { metadata: { name: 'web' }, spec });

  const cwd = folderWith({
    'cluster-ca.pem': upstreamAuthority.certificate,
    'agent.kubeconfig': kubeconfig({ server: cluster.url, 'certificate-authority': 'cluster-ca.pem' }),
    'first.json': JSON.stringify(configMap('settings', { colour: 'red' })),
    'second.json': JSON.stringify(configMap('settings', { colour: 'green' })),
    'third.json': JSON.stringify(configMap('applied', { colour: 'blue' })),
    'secret.json': JSON.stringify(SECRET),
  });
  const env = { KUBECONFIG: `${cwd}/agent.kubeconfig`, PATH: `${dirname(KUBECTL)}:${process.env.PATH}` };
  countersign.files.settings.credentials = { cluster: { skill: 'kubernetes', prefix: 'Bearer ' } };
  const agent = { skills: ['kubernetes'], credentials: ['cluster'] };
  const w = await workspaceWith(t, countersign, 'kubernetes', cluster, { env, agent });
  for (const policy of documentedPolicies('kubernetes')) await w.policy(policy);

  /** Runs the commands in one `countersign run`. Gives what each printed, or the approval that its error named. */
  async function kubectl(...commands) {
    const script = commands.map((command) => `kubectl ${command} 2>&1; printf '\\f'`).join('\n');
    const { stdout } = await behindRun(t, countersign, w, ['sh', '-c', script], { cwd, env });
    const approvals = await w.admin.list('/v1/approvals');
    const approvalIn = (text) =>
      /needs a person's approval/.test(text) && approvals.find(({ id }) => id === approvalIdIn(text));
    return stdout.split('\f', commands.length).map((text) => approvalIn(text) || text.trim());
  }

  await t.test('ordinary reading asks nobody', async (t) => {
    const printed = await kubectl(
      'get pods',
      'describe deploy/web pod/web',
      'logs web',
      'auth can-i get pods',
      'auth whoami',
    );
    t.match(printed, [/web +0\/1 +Pending/, /^Name: +web/, /^$/, /^yes$/, /Username +admin/]);
    t.strictSame(await w.admin.list('/v1/approvals'), []);
  });

  await t.test('policies scale up to 10 and apply ConfigMaps, in one namespace', async (t) => {
    const printed = await kubectl(
      'scale deploy/web --replicas=4',
      'scale deploy/web --current-replicas=4 --replicas=10',
      'scale deploy/web --replicas=11',
      `patch deploy/web -p '{"spec":{"replicas":11}}'`,
      'apply -f first.json',
      'apply -f second.json',
      'apply --server-side -f third.json',
      'replace -f first.json',
      `patch cm/settings --type=merge -p '{"data":{"size":"large"}}'`,
      'apply -n default -f first.json',
    );
    t.strictSame(inBrief(printed), [
      ...Array(2).fill('deployment.apps/web scaled'),
      'scale: conditions_not_met',
      'apply: conditions_not_met',
      'configmap/settings created',
      'configmap/settings configured',
      'configmap/applied serverside-applied',
      'configmap/settings replaced',
      'configmap/settings patched',
      'apply: conditions_not_met',
    ]);
    t.equal((await api('GET', WEB)).spec.replicas, 10);
    t.strictSame((await api('GET', `${CORE}/configmaps/settings`)).data, { colour: 'red', size: 'large' });
  });

  await t.test('the rest waits for a person, and goes out when it is run again', async (t) => {
    const cases = [
      ['create configmap proto --from-literal=a=b', 'apply: undeclared_field', /created$/],
      [
        `patch cm/settings --type=json -p '[{"op":"remove","path":"/data/size"}]'`,
        'apply: undeclared_field',
        /patched$/,
      ],
      ['delete cm/applied', 'delete: no_policy', /deleted/],
      [
        `patch deploy/web --subresource=status --type=merge -p '{"status":{"replicas":1}}'`,
        'unlisted: never_automatic',
        /patched$/,
      ],
      ['get secret db -o yaml', 'read-secret: never_automatic', btoa(VALUE)],
      [`create secret generic api --from-literal=key=${VALUE}`, 'write-secret: never_automatic', /created$/],
      ['apply --server-side -f secret.json', 'write-secret: never_automatic', /serverside-applied$/],
      ['create token default', 'create-token: never_automatic', /^ey/],
      ['create rolebinding all --clusterrole=admin --user=eve', 'grant-access: never_automatic', /created$/],
      ['get pods --as=eve --as-group=system:masters', 'unlisted: never_automatic', /Pending/],
    ];
    const commands = cases.map(([command]) => command);
    const waiting = await kubectl(...commands);
    t.strictSame(
      inBrief(waiting),
      cases.map(([, asked]) => asked),
    );
    t.match(waiting[0].undeclared, { 'body:type': 'application/vnd.kubernetes.protobuf' });
    t.match(
      waiting.at(-2).undeclared['body:protobuf'],
      /^rbac\S+ \| RoleBinding \| all .* User .* eve .* ClusterRole \| admin$/,
    );
    for (const approval of waiting) await w.yes(approval);
    t.match(
      await kubectl(...commands),
      cases.map(([, , printed]) => printed),
    );
    t.strictSame((await api('GET', `${CORE}/secrets/mail`)).data, { smtp: btoa(VALUE) });

    const stored = JSON.stringify([await w.admin.list('/v1/approvals'), await w.records(), countersign.logs]);
    for (const secret of [VALUE, btoa(VALUE), TOKEN]) t.notOk(stored.includes(secret), 'no secret is stored or logged');
  });

  await t.test('the Node client meets the same gates', async (t) => {
    const namespace = 'shop';
    const outcomes = await w.sdk(
      ['core.listNamespacedPod', { namespace }],
      ['scale', { namespace, name: 'web', body: { spec: { replicas: 2 } } }],
      ['core.createNamespacedConfigMap', { namespace, body: configMap('node', { a: 'b' }) }],
      ['apply', { namespace, name: 'ssa', fieldManager: 'node', body: configMap('ssa', { a: 'b' }) }],
      ['core.deleteCollectionNamespacedConfigMap', { namespace }],
      ['core.listSecretForAllNamespaces', {}],
      ['core.connectGetNamespacedPodExec', { namespace, name: 'web', command: 'id' }],
    );
    t.strictSame(inBrief(outcomes), [
      ...Array(4).fill('sent'),
      ...['delete-collection', 'read-secret', 'exec'].map((act) => `${act}: never_automatic`),
    ]);
  });

  await t.test('without `run`, a kubeconfig names the proxy and its CA', async (t) => {
    const HOME = await homeBehindProxy(w, cluster);
    const run = (...args) => spawnProgram(t, KUBECTL, args, { env: { HOME } }).exited;
    t.match(await run('get', 'pods'), { code: 0, stdout: /Pending/ });
    t.match(await run('exec', 'web', '--', 'id'), { code: 1, stderr: /Not sent: .* needs a person's approval \(apr_/ });
    const upgrade = countersign.logs.filter(({ path, method }) => path?.endsWith('/exec') && method === 'GET').at(-1);
    t.has(upgrade, { code: 'approval_required' }, 'kubectl tried a WebSocket first');
  });

  await t.test('the proxy can hold a client certificate instead', async (t) => {
    countersign.files.settings.credentials.robot = { skill: 'kubernetes', kind: 'client_certificate' };
    w.settings.agents.billing.credentials = ['robot'];
    await countersign.reload();
    t.match(await kubectl('auth whoami'), [/Username +robot/]);
  });
});
