import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { apiClient, signIn, withCookieOf } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { writeFiles } from '../support/folders.js';
import { watchLoading } from '../support/loaded-packages.js';
import { runCommand, startProcess } from '../support/processes.js';
import { CHARGE, REFUND } from '../support/skills.js';
import { startUpstream } from '../support/upstream.js';
import { deferred, eventually } from '../support/waiting.js';
import { workspaceActions } from '../support/workspace.js';

// A start takes seconds, so these tests follow one deployment through its life, in order.
const upstream = await startUpstream(t);
const files = operatorFiles(
  { workspaces: { main: { agents: { billing: { skills: ['payments'] } } } } },
  { payments: { hosts: [upstream.host], gates: { charge: CHARGE } } },
);
await copyEmbeddedStore(files.dataDir);

const start = (variables) => startProcess(t, 'serve', files.file, variables);
const actionsOf = (admin) => workspaceActions({ name: 'main', admin, ...serve.urls, ca: files.ca(), upstream });
const monitor = (path) => apiClient(serve.urls.metrics).call('GET', path);
const CALL = { account: 'acc_1', pence: 100 };

const loading = watchLoading();
let serve = await start();
let w;
let agent;

await t.test('serve logs JSON lines, and "ready" with the URLs that it listens at', async (t) => {
  const url = /^http:\/\/127\.0\.0\.1:[1-9]\d*$/;
  t.match(serve.urls, { level: 30, msg: 'ready', proxy: url, control: url, metrics: url });
  t.notOk(
    serve.logs().some(({ level }) => level >= 40),
    'with nothing to warn of',
  );
  t.has(await monitor('/healthz'), { status: 200, text: 'ok\n' });
  t.has(await monitor('/readyz'), { status: 200, text: 'ready\n' });
  t.equal((await monitor('/other')).status, 404);
});

await t.test('a first start prints a sign-in link that works once and is not in the log', async (t) => {
  const link = new URL(await eventually('the link is printed', () => /(http\S+)\n/.exec(serve.stderr)?.[1]));
  t.equal(link.origin, serve.urls.control);
  t.match(serve.stderr, 'the first admin, admin@localhost,');
  const follow = () => apiClient(link.origin).call('GET', link.pathname + link.search);
  w = actionsOf(withCookieOf(link.origin, await follow()));
  t.equal((await follow()).status, 401);

  agent = await w.withKey();
  t.equal((await agent.get('/balance')).status, 200, 'the link gave an admin, who gave the agent a key');
  await eventually('a later request is logged', () => serve.lines.some((line) => line.includes('ungated')));
  t.notMatch(serve.lines.join('\n'), link.searchParams.get('token'));
  t.notMatch(serve.lines.join('\n'), agent.credential);
});

await t.test("/metrics counts requests, beside Node's own figures", async (t) => {
  const { text } = await monitor('/metrics');
  t.match(text, /^countersign_requests_total\{decision="ungated".*\} 1$/m);
  t.match(text, /^process_cpu_seconds_total /m);
});

await t.test('SIGHUP takes a new gate, also inside an open tunnel', async (t) => {
  const socket = await agent.tunnel();
  t.teardown(() => socket.destroy());
  const refund = () => agent.post('/charges/ch_1/refunds', { pence: 1 }, { socket });
  t.equal((await refund()).status, 200);

  files.skills.payments.gates.refund = REFUND;
  files.write();
  serve.child.kill('SIGHUP');
  await serve.logged('reloaded');
  const before = w.sent();
  t.equal((await refund()).code, 'approval_required');
  t.strictSame(w.sent(), before);
});

await t.test('SIGHUP keeps the old configuration on a fault, and logs where it is', async (t) => {
  const path = 'skills/payments/refund.md';
  writeFiles(files.folder, { [path]: readFileSync(join(files.folder, path), 'utf8').replace('approval', 'aproval') });
  t.teardown(() => files.write());
  serve.child.kill('SIGHUP');
  const { faults } = await serve.logged('not reloaded; the old configuration stays');
  t.match(faults, [/refund\.md:2: "aproval" looks like a misspelling/]);
  t.equal((await (await w.withKey()).post('/charges/ch_1/refunds', { pence: 1 })).code, 'approval_required');
});

await t.test('SIGHUP warns of a change that it cannot take', async (t) => {
  files.settings.trust_dir = 'elsewhere';
  files.write();
  t.teardown(() => {
    delete files.settings.trust_dir;
    files.write();
  });
  serve.child.kill('SIGHUP');
  const warning =
    'a change to data_dir, trust_dir, seal_key_file, control.tls, control.ca_file or a listen address takes a restart';
  t.match(await serve.logged(warning), { level: 40 });
});

await t.test('a second serve on the same embedded store is refused, and the first goes on', async (t) => {
  const second = await runCommand(t, ['serve', '--config', files.file]);
  t.match(second, { code: 1, stderr: /^The embedded store in .* is in use by another process.*\n$/ });
  t.equal((await monitor('/readyz')).status, 200);
});

await t.test('a port in use is named, with its setting', async (t) => {
  const listen = new URL(serve.urls.metrics).host;
  const other = await runCommand(t, ['serve', '--config', operatorFiles({ metrics: { listen } }).file]);
  t.match(other, { code: 1, stderr: `metrics.listen: cannot listen on ${listen}: another program is using it.` });
});

await t.test('after SIGKILL in the middle of a request, serve starts again with its record intact', async (t) => {
  await w.approve(await agent.post('/charges', CALL));
  const ca = files.ca();
  upstream.respond = () => serve.child.kill('SIGKILL');
  await t.rejects(agent.post('/charges', CALL));
  t.equal((await serve.exited).signal, 'SIGKILL');

  serve = await start({ ...ADMIN_VARIABLES, ...loading.variables });
  w = actionsOf(await signIn(serve.urls.control, ADMIN));
  agent = w.client(agent.credential);
  t.match(await w.records(), { length: 1, 0: { via: 'person', bound: CALL, outcome: 'unknown' } });
  t.equal((await agent.post('/charges', CALL)).code, 'approval_required', 'the key stands, and the grant is spent');
  t.equal(files.ca(), ca);
  t.equal(serve.stderr, '', 'an admin with a password gets no link');
});

await t.test('SIGTERM lets a request under way finish, and exits 0', async (t) => {
  const [arrived, released] = [deferred(), deferred()];
  upstream.respond = async (_request, response) => {
    arrived.resolve();
    await released.promise;
    response.end('charged');
  };
  await w.approve(await agent.post('/charges', CALL));
  const underWay = agent.post('/charges', CALL);
  await arrived.promise;

  serve.child.kill('SIGTERM');
  await serve.logged('draining');
  t.has(await monitor('/readyz'), { status: 503, text: 'draining\n' });
  released.resolve();
  t.has(await underWay, { status: 200, text: 'charged' });
  t.equal((await serve.exited).code, 0);
  t.match(loading.loaded(), 'llhttp-wasm.js', 'what is not packed is seen to load');
  t.notMatch(loading.loaded(), /@opentelemetry\/(?!api\/)/, "OpenTelemetry's SDK is not loaded while it is off");
  t.equal(serve.logs().at(-1).msg, 'stopped');
});
