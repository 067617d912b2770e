import { spawnSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import tls from 'node:tls';
import t from 'tap';
import { loadAuthority } from '#src/proxy/tls/ca-store.js';
import { trustWith } from '#src/egress/trust.js';
import { folderWith } from '../../support/folders.js';
import { needsProgram } from '../../support/needs.js';
import { listenUntilEnd, upstreamAuthority } from '../../support/upstream.js';

const DAY = 86_400_000;

await t.test(
  'a strict verifier accepts a leaf for its own host, and for no other',
  needsProgram('openssl'),
  async (t) => {
    const folder = folderWith();
    const authority = await loadAuthority(folder, []);
    const strictly = ['verify', '-x509_strict', '-purpose', 'sslserver', '-auth_level', '2', '-CAfile', 'ca.pem'];
    for (const [host, flag, other] of [
      ['api.example.test', '-verify_hostname', 'example.test'],
      [`${'a'.repeat(63)}.${'b'.repeat(63)}.test`, '-verify_hostname', 'a.test'],
      ['127.0.0.1', '-verify_ip', '127.0.0.2'],
      ['::1', '-verify_ip', '::2'],
      ['::ffff:7f00:1', '-verify_ip', '::1'],
    ]) {
      const { cert } = await authority.issue(host);
      const verify = (name) =>
        spawnSync('openssl', [...strictly, flag, name], { cwd: folder, input: cert, encoding: 'utf8' });
      t.has(verify(host), { status: 0, stderr: '' }, host);
      t.match(verify(other).stderr, /mismatch/);
    }
  },
);

await t.test('a leaf is reused, and replaced before it expires', async (t) => {
  const authority = await loadAuthority(folderWith(), []);
  const server = tls.createServer({
    SNICallback: (name, use) => void authority.contextFor(name).then((context) => use(null, context)),
  });
  await listenUntilEnd(t, server);
  const served = async () => {
    const { address: host, port } = server.address();
    const socket = tls.connect({ host, port, servername: 'localhost', rejectUnauthorized: false });
    await once(socket, 'secureConnect');
    const leaf = socket.getPeerX509Certificate();
    socket.destroy();
    return leaf;
  };
  const first = await served();
  t.equal((await served()).serialNumber, first.serialNumber);

  const later = Date.parse(first.validTo) - DAY;
  t.capture(Date, 'now', () => later);
  const renewed = await served();
  t.ok(Date.parse(renewed.validFrom) < later && Date.parse(renewed.validTo) > later + 7 * DAY);
  t.ok(renewed.verify(new X509Certificate(authority.certificate).publicKey));
});

await t.test('proxies that start together on one folder, and later ones, share one CA', async (t) => {
  const folder = join(folderWith(), 'data');
  const together = await Promise.all(Array.from({ length: 6 }, () => loadAuthority(folder, [])));
  const certificates = [...together, await loadAuthority(folder, [])].map(({ certificate }) => certificate);
  t.strictSame([...new Set(certificates)], [readFileSync(join(folder, 'ca.pem'), 'utf8')]);
  t.strictSame(readdirSync(folder).toSorted(), ['ca-bundle.pem', 'ca-key.pem', 'ca.pem', 'wgetrc']);
});

await t.test("only its owner can read the CA's key, and the files for clients hold none of it", async (t) => {
  const folder = folderWith();
  const { certificate } = await loadAuthority(folder, [upstreamAuthority.certificate]);
  t.equal(statSync(join(folder, 'ca-key.pem')).mode & 0o777, 0o600);
  const [alone, bundle] = ['ca.pem', 'ca-bundle.pem'].map((name) => readFileSync(join(folder, name), 'utf8'));
  t.notMatch(alone + bundle, /PRIVATE KEY/);
  t.ok([certificate, upstreamAuthority.certificate, ...tls.rootCertificates].every((each) => bundle.includes(each)));
});

await t.test('a damaged key file is reported, never replaced', async (t) => {
  const folder = folderWith({ 'ca-key.pem': 'damaged' });
  await t.rejects(loadAuthority(folder, []), /ca-key.pem is not a CA that Countersign made/);
  t.equal(readFileSync(join(folder, 'ca-key.pem'), 'utf8'), 'damaged');
});

await t.test('the roots are read again only when the CAs change', async (t) => {
  const trust = trustWith([upstreamAuthority.certificate]);
  t.equal(trustWith([upstreamAuthority.certificate]), trust);
  t.not(trustWith([]), trust);
});
