/** The Kubernetes skill's gates on exec, attach and port-forward, between real clients and a stand-in whose pod echoes. */
import { existsSync } from 'node:fs';
import { connect } from 'node:net';
import t from 'tap';
import { KUBECTL } from '../../support/clients.js';
import { kubeconfig } from '../../support/cluster/kubeconfig.js';
import { startPodStreams } from '../../support/cluster/pod-streams.js';
import { startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import { needs } from '../../support/needs.js';
import { spawnProgram } from '../../support/processes.js';
import { approvalIdIn, workspaceWith } from '../../support/ready-skills.js';
import { eventually } from '../../support/waiting.js';
import { wireOf } from '../../support/wire.js';

const SPDY_ONLY = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: 'false', KUBECTL_PORT_FORWARD_WEBSOCKETS: 'false' };
const COMMAND = ['sh', '-c', 'cat; true', '', '-c'];

const countersign = await startCountersign(t);

for (const [handshake, env] of [
  ['GET websocket', {}],
  ['POST SPDY/3.1', SPDY_ONLY],
]) {
  await t.test(`kubectl, by ${handshake}`, needs(existsSync(KUBECTL), 'run .ci/install-kubernetes'), async (t) => {
    const cluster = await startPodStreams(t);
    const w = await workspaceWith(t, countersign, 'kubernetes', cluster);
    const { credential } = await w.withKey();
    const HOME = folderWith({
      '.kube/config': kubeconfig({
        server: cluster.url,
        'proxy-url': countersign.proxy.replace('//', `//agent:${credential}@`),
        'certificate-authority': `${countersign.files.dataDir}/ca.pem`,
      }),
    });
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
