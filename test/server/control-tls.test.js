import { once } from 'node:events';
import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { connect } from 'node:tls';
import t from 'tap';
import { Agent, request } from 'undici';
import { createAuthority, openAuthority } from '#src/proxy/tls/certificates.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith, writeFiles } from '../support/folders.js';
import { freePort, runCommand, startProcess } from '../support/processes.js';
import { PROXY_KEY, startSeparateProxy } from '../support/protocol.js';
import { upstreamAuthority } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';

const CHARGE = { account: 'a', pence: 100 };

const authority = await openAuthority(await createAuthority("Test control's CA"));
const pairIn = async (issuer) => {
  const { cert, key } = await issuer.issue('localhost');
  return { 'tls.key': key, 'tls.crt': cert };
};
const folder = folderWith({ ...(await pairIn(authority)), 'ca.crt': authority.certificate });
const tls = { cert_file: join(folder, 'tls.crt'), key_file: join(folder, 'tls.key') };

await t.test('with control.tls.listen, proxies get a TLS port beside the plain one', async (t) => {
  const port = await freePort();
  const control = {
    listen: '127.0.0.1:0',
    ca_file: join(folder, 'ca.crt'),
    tls: { ...tls, listen: `127.0.0.1:${port}` },
  };
  const variables = { COUNTERSIGN_PROXY_KEY: PROXY_KEY };
  const countersign = await startCountersign(t, { store: QUICK_STORE, settings: { control }, variables });
  const w = await countersign.workspace(t);
  await w.policy();
  const agent = await w.withKey();
  const through = async (file, host) => agent.with(await startSeparateProxy(t, file, `https://${host}:${port}`));

  t.equal((await (await through(countersign.files.file, 'localhost')).post('/charges', CHARGE)).status, 200);
  t.equal((await w.records()).length, 1);

  const otherCa = operatorFiles({ data_dir: countersign.files.dataDir, control: { ca_file: 'upstream-ca.pem' } });
  const noCa = operatorFiles({ data_dir: countersign.files.dataDir });
  for (const [file, host, what] of [
    [otherCa.file, 'localhost', 'a certificate from another CA'],
    [noCa.file, 'localhost', "one that only upstream's CAs or none vouch for"],
    [countersign.files.file, '127.0.0.1', 'one for another name'],
  ]) {
    t.equal((await (await through(file, host)).get('/balance')).code, 'control_unavailable', what);
  }
  t.equal(w.sent().length, 1);

  const env = { COUNTERSIGN_API_KEY: 'unknown', COUNTERSIGN_CONTROL_URL: `https://localhost:${port}` };
  const runWith = (more) =>
    runCommand(t, ['run', '--uncontained', '--agent', 'billing', '--', 'true'], { env: { ...env, ...more } });
  t.match(await runWith(), { code: 1, stderr: /is not trusted .* Set NODE_EXTRA_CA_CERTS/ }, 'run names the remedy');
  t.match(await runWith({ NODE_EXTRA_CA_CERTS: control.ca_file }), { stderr: /answered 401/ }, 'which reaches control');

  writeFiles(folder, await pairIn(upstreamAuthority));
  await eventually('the renewal is noticed', () => countersign.logs.some(({ msg }) => msg === 'certificate renewed'));
  const socket = connect({ port, host: '127.0.0.1', servername: 'localhost', ca: upstreamAuthority.certificate });
  await once(socket, 'secureConnect');
  t.equal(socket.getPeerX509Certificate().issuer, new X509Certificate(upstreamAuthority.certificate).subject);
  socket.destroy();
  writeFiles(folder, await pairIn(authority));
});

await t.test("without it, control's one port is HTTPS, and serve's own proxy still reaches control", async (t) => {
  const files = operatorFiles({ control: { listen: '127.0.0.1:0', tls } });
  await copyEmbeddedStore(files.dataDir);
  const { urls } = await startProcess(t, 'serve', files.file, ADMIN_VARIABLES);
  const dispatcher = new Agent({ connect: { ca: authority.certificate, servername: 'localhost' } });
  t.teardown(() => dispatcher.destroy());

  t.match(urls.control, /^https:/);
  t.equal((await request(`${urls.control}/v1/approvals`, { dispatcher })).statusCode, 401);
  await t.rejects(request(urls.control.replace('https', 'http'), { dispatcher }));
  const headers = { 'proxy-authorization': `Basic ${btoa('agent:unknown')}` };
  const { statusCode } = await dispatcher.request({
    origin: urls.proxy,
    path: 'http://localhost:1/',
    method: 'GET',
    headers,
  });
  t.equal(statusCode, 407, 'control has looked at the credential');
});

await t.test("a key that is not the certificate's stops the start, and is named", async (t) => {
  const key_file = join(folderWith(await pairIn(upstreamAuthority)), 'tls.key');
  const { file } = operatorFiles({ control: { listen: '127.0.0.1:0', tls: { ...tls, key_file } } });
  const { code, stderr } = await runCommand(t, ['serve', '--config', file]);
  t.equal(code, 1);
  t.match(stderr, `tls.crt:1: is not a PEM certificate for the key in ${key_file}`);
});
