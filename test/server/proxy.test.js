import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import t from 'tap';
import { ControlClient } from '#src/proxy/control/client.js';
import { agentClient } from '../support/agent.js';
import { startCollector } from '../support/collector.js';
import { startCountersign } from '../support/countersign.js';
import { watchLoading } from '../support/loaded-packages.js';
import { freePort, runCommand, spawnProgram, startProcess } from '../support/processes.js';
import { listenUntilEnd } from '../support/upstream.js';

const KEY = 'the-key-that-control-has';
const NO_CONTROL = 'requests will be refused until control can be used';

const { control, files } = await startCountersign(t, { variables: { COUNTERSIGN_PROXY_KEY: KEY } });
const start = (t, variables) =>
  startProcess(t, 'proxy', files.file, { COUNTERSIGN_CONTROL_URL: control, COUNTERSIGN_PROXY_KEY: KEY, ...variables });

await t.test('no fault is found with the right address and key', async (t) => {
  const client = new ControlClient({ url: control, auth: { key: KEY } });
  t.teardown(() => client.close());
  t.equal(await client.fault(), undefined);
});

await t.test('a key that control refuses is named at the start', async (t) => {
  const proxy = await start(t, { COUNTERSIGN_PROXY_KEY: 'a-key-that-control-lacks' });
  t.equal((await proxy.logged(NO_CONTROL)).cause, 'control refuses COUNTERSIGN_PROXY_KEY');
});

await t.test('so is an address at which something else answers', async (t) => {
  for (const answer of ['{"ok":true}', '<html>']) {
    const host = await listenUntilEnd(
      t,
      createServer((_, response) => response.end(answer)),
    );
    const proxy = await start(t, { COUNTERSIGN_CONTROL_URL: `http://${host}` });
    t.equal((await proxy.logged(NO_CONTROL)).cause, 'COUNTERSIGN_CONTROL_URL does not answer as control');
  }
});

await t.test('a database URL is not used, and the operator is told to remove it', async (t) => {
  const proxy = await start(t, { COUNTERSIGN_DATABASE_URL: `postgres://me:hunter2@127.0.0.1:${await freePort()}/db` });
  t.match(proxy.logs(), [{ msg: /does not use COUNTERSIGN_DATABASE_URL; remove it/ }]);
  t.notMatch(JSON.stringify(proxy.logs()), /hunter2/);
});

await t.test(
  "the bundled proxy loads OpenTelemetry's SDK only to export spans, and exports them as it stops",
  async (t) => {
    const collector = await startCollector(t);
    const lifeWith = async (variables) => {
      const loading = watchLoading();
      const proxy = await start(t, { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...variables, ...loading.variables });
      await agentClient({ proxy: proxy.urls.proxy, credential: null, url: collector.url }).get('/');
      proxy.child.kill('SIGTERM');
      await proxy.exited;
      return { loaded: loading.loaded(), log: proxy.lines.join() };
    };

    const off = await lifeWith({ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' });
    t.match(off.log, 'OpenTelemetry traces are off, because OTEL_EXPORTER_OTLP_PROTOCOL is not');
    t.notMatch(off.loaded, '@opentelemetry');
    t.strictSame(collector.requests, []);

    const on = await lifeWith({ OTEL_BSP_SCHEDULE_DELAY: '600000' });
    t.match(on.loaded, '@opentelemetry/sdk-trace');
    t.match(collector.spans, [{ attributes: { 'countersign.code': 'proxy_auth_required' } }]);
  },
);

const folder = new URL('.', import.meta.resolve('#src/packed/program.js'));
const bundle = readdirSync(folder)
  .filter((name) => name.endsWith('.js'))
  .map((name) => readFileSync(new URL(name, folder), 'utf8'))
  .join('\n');

await t.test('the bundled proxy is all ASCII, so that V8 keeps one byte for each character', async (t) => {
  t.strictSame(
    bundle.split('\n').filter((line) => /\P{ASCII}/u.test(line)),
    [],
  );
});

await t.test('the bundled proxy finds the programs that it starts', async (t) => {
  const programs = [...bundle.matchAll(/import\.meta\.resolve\("(.*?)"\)/g)].map(([, specifier]) => specifier);
  t.equal(programs.length, 2, 'the thread that reads bodies, and the resolver');
  for (const specifier of programs) {
    t.match(specifier, /^#src\//, 'a relative path would start from the bundle');
    t.ok(existsSync(new URL(import.meta.resolve(specifier))), specifier);
  }
});

await t.test('an idle process gives back the memory of its garbage, and can still exit', async (t) => {
  const script = `
    import { getHeapStatistics } from 'node:v8';
    import { releaseMemoryWhenIdle } from '${import.meta.resolve('#src/server/idle-memory.js')}';
    const size = () => getHeapStatistics().total_physical_size;
    Array.from({ length: 300_000 }, (_, index) => ({ index }));
    const before = size();
    releaseMemoryWhenIdle(20);
    const watch = setInterval(() => size() < before / 2 && clearInterval(watch), 100);`;
  const flags = ['--no-memory-reducer', '--input-type=module', '--eval', script];
  t.has(await spawnProgram(t, process.execPath, flags).exited, { code: 0, stderr: '' });
});

await t.test('an idle process that may not use the inspector goes on running', async (t) => {
  const script = `
    import { releaseMemoryWhenIdle } from '${import.meta.resolve('#src/server/idle-memory.js')}';
    releaseMemoryWhenIdle(20);
    const watch = setInterval(() => process.moduleLoadList.includes('NativeModule inspector') && clearInterval(watch), 100);`;
  const permission = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const flags = [permission, '--allow-fs-read=*', '--no-warnings', '--input-type=module', '--eval', script];
  t.has(await spawnProgram(t, process.execPath, flags).exited, { code: 0, stderr: '' });
});

await t.test('only the variable that is missing is asked for', async (t) => {
  const ended = await runCommand(t, ['proxy', '--config', files.file], { env: { COUNTERSIGN_PROXY_KEY: KEY } });
  t.match(ended, { code: 1, stderr: /^A proxy that runs alone needs COUNTERSIGN_CONTROL_URL\.\n$/ });
});
