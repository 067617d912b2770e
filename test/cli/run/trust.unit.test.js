import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { trustIn, trustSubstitutes } from '#src/cli/run/trust.js';
import { createAuthority, openAuthority } from '#src/proxy/tls/certificates.js';
import { folderWith } from '../../support/folders.js';

const certificateOf = async (name) => `${(await openAuthority(await createAuthority(name))).certificate.trim()}\n`;
const [root, ours, next] = await Promise.all(['A root', 'Countersign CA', 'Countersign CA'].map(certificateOf));
const trust = (bundle, env = {}) => trustIn(folderWith(), bundle, env);

/** The kubeconfig that the agent reads in place of one with this cluster, if any. */
function substituteFor(cluster, files, mayRead = true) {
  const config = JSON.stringify({ clusters: [{ name: 'main', cluster }], users: [{ name: 'ann' }] });
  const [folder, KUBECONFIG] = [folderWith(), join(folderWith({ config, ...files }), 'config')];
  trustIn(folder, ours, {});
  const substitutes = trustSubstitutes(folder, { KUBECONFIG }, (file) => file === KUBECONFIG && mayRead);
  const { source } = substitutes.find(({ path }) => path === KUBECONFIG) ?? {};
  return source && JSON.parse(readFileSync(source, 'utf8'));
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
  t.same(substituteFor(cluster, { 'ca.pem': `a secret\n${root}` }), {
    clusters: [{ name: 'main', cluster: { 'certificate-authority-data': btoa(root + ours) } }],
    users: [{ name: 'ann' }],
  });
  t.equal(substituteFor(cluster, { 'ca.pem': 'a secret' }), undefined);
});

await t.test('a kubeconfig is not copied if it names no CA, or is hidden from the agent', async (t) => {
  t.equal(substituteFor({ server: 'https://cluster.test' }), undefined);
  t.equal(substituteFor({ 'certificate-authority-data': btoa(root) }, {}, false), undefined);
});
