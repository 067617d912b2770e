import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { trustIn } from '#src/cli/run/trust.js';
import { createAuthority, openAuthority } from '#src/proxy/certificates.js';
import { folderWith } from '../support/folders.js';

const certificateOf = async (name) => `${(await openAuthority(await createAuthority(name))).certificate.trim()}\n`;
const [root, ours, next] = await Promise.all(['A root', 'Countersign CA', 'Countersign CA'].map(certificateOf));
const trust = (bundle, env) => trustIn(folderWith(), bundle, { KUBECONFIG: join(folderWith(), 'none'), ...env });

/** The clusters that kubectl is given ahead of this one's, if any. */
function clustersAheadOf(cluster, files) {
  const config = JSON.stringify({ clusters: [{ name: 'main', cluster }] });
  const { KUBECONFIG } = trust(ours, { KUBECONFIG: join(folderWith({ config, ...files }), 'config') });
  return KUBECONFIG && JSON.parse(readFileSync(KUBECONFIG.split(':')[0], 'utf8')).clusters;
}

await t.test("a client that pins its CA is given the proxy's CAs, and no other root", async (t) => {
  const added = (bundle) => readFileSync(trust(bundle).PROXY_CA_FILE, 'utf8');
  t.equal(added(root + ours), ours);
  t.equal(added(root + ours + next), ours + next, 'during a rotation');
});

await t.test("the user's roots are kept, and a variable that names no file is passed over", async (t) => {
  const folder = folderWith({ 'root.pem': root });
  const { SSL_CERT_FILE } = trust(ours, { SSL_CERT_FILE: folder, CURL_CA_BUNDLE: join(folder, 'root.pem') });
  t.ok(readFileSync(SSL_CERT_FILE, 'utf8').endsWith(root + ours));
});

await t.test('of the file that a kubeconfig names as its CA, only the certificates are copied', async (t) => {
  const cluster = { 'certificate-authority': 'ca.pem' };
  t.same(clustersAheadOf(cluster, { 'ca.pem': `a secret\n${root}` }), [
    { name: 'main', cluster: { 'certificate-authority-data': btoa(root + ours) } },
  ]);
  t.equal(clustersAheadOf(cluster, { 'ca.pem': 'a secret' }), undefined);
});

await t.test('KUBECONFIG is left alone when no cluster names a CA', async (t) => {
  t.equal(clustersAheadOf({ server: 'https://cluster.test' }), undefined);
});
