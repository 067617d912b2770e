import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { agentClient, basic } from '../support/agent.js';
import { signIn } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { startProcess } from '../support/processes.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';
import { chunk, message, wireOf } from '../support/wire.js';
import { workspaceActions } from '../support/workspace.js';

const MIB = 2 ** 20;
/** A sidecar's limit, and the heap that Node gives itself in a container of that size. */
const [CAP_MIB, HEAP_MIB] = [512, 256];
const OWN_NAMES = new URL('../support/dns-preload.js', import.meta.url);
const timeout = 600_000;

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

/** The distinct results of `count` runs of `work`, of which `width` are under way at once. */
async function flood(count, width, work) {
  const results = new Set();
  let next = 0;
  await times(width, async () => {
    while (next < count) results.add(await work(next++));
  });
  return [...results];
}

t.setTimeout(timeout);
await t.test(`a proxy with ${CAP_MIB} MiB`, { ...needsPostgres(), timeout }, async (t) => {
  const [postgres, upstream] = await Promise.all([startPostgres(), startUpstream(t, { tls: false })]);
  const { port } = new URL(upstream.url);
  const { file, ca } = operatorFiles(
    { workspaces: { main: { agents: { billing: { skills: ['payments'], hosts: [`*.allowed.test:${port}`] } } } } },
    { payments: { hosts: [upstream.host] } },
  );
  const shared = { COUNTERSIGN_PROXY_KEY: 'the-key-of-proxy-and-control' };
  const ofControl = { ...shared, ...ADMIN_VARIABLES, COUNTERSIGN_DATABASE_URL: postgres.urlFor() };
  const { control } = (await startProcess(t, 'control', file, ofControl)).urls;
  const w = workspaceActions({ admin: await signIn(control, ADMIN), control, upstream });
  await w.policy();
  const { key } = await w.admin.post('/v1/agents/billing/keys');

  let proxy;
  let agent;
  async function startProxy() {
    proxy = await startProcess(t, 'proxy', file, {
      ...shared,
      COUNTERSIGN_CONTROL_URL: control,
      NODE_OPTIONS: `--max-old-space-size=${HEAP_MIB} --import=${OWN_NAMES.href}`,
    });
    agent = agentClient({ proxy: proxy.urls.proxy, ca: ca(), credential: key, url: upstream.url });
  }

  const head = (line, ...headers) =>
    message([
      `${line.replace(' ', ` ${upstream.url}`)} HTTP/1.1`,
      `Host: ${upstream.host}`,
      `Proxy-Authorization: ${basic(agent.credential)}`,
      ...headers,
    ]);
  async function open(subtest, text) {
    const socket = await agent.connect();
    subtest.teardown(() => socket.destroy());
    await new Promise((written) => socket.write(text, written));
    return socket;
  }

  /** `abuse` leaves its connections open, so the honest request meets them. */
  const withstands = (name, abuse) =>
    t.test(name, { timeout }, async (t) => {
      await abuse(t);
      t.notOk(proxy.isOver, 'the proxy lives', { said: proxy.stderr.replace(/^look-up.*\n/gm, '') });
      t.equal((await agent.post('/charges', { account: 'a', pence: 1 })).status, 200, 'and serves a gated request');
      const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${proxy.child.pid}/status`, 'utf8'))[1] / 1024;
      t.ok(peak < CAP_MIB, `and has held at most ${Math.round(peak)} MiB`);
      upstream.received.length = 0;
    });

  await startProxy();
  await withstands('clients that stop in a head, in a handshake or in a gated body', async (t) => {
    await flood(500, 50, () => open(t, `GET ${upstream.url}/ HTTP/1.1\r\nPadding: ${'x'.repeat(60_000)}`));
    await flood(300, 50, () => open(t, `${head('POST /charges', `Content-Length: ${10 * MIB}`)}{"account":"`));
    await flood(300, 50, async () => {
      const socket = await agent.tunnel(upstream.host, { secure: false });
      t.teardown(() => socket.destroy());
      socket.write(Buffer.from([0x16, 3, 1, 0x3f, 0xff, 1]));
    });
  });

  await withstands('clients that ask for endless answers, and read none', async (t) => {
    const { respond } = upstream;
    const block = Buffer.alloc(64 * 1024);
    const answers = [];
    upstream.respond = async (_request, response) => {
      answers.push(response);
      for (;;) if (!response.write(block)) await once(response, 'drain');
    };
    await times(20, () => open(t, head('GET /endless')));
    let before;
    await eventually('upstream can write no more', () => {
      const written = answers.reduce((sum, { socket }) => sum + socket.bytesWritten, 0);
      return answers.length === 20 && before === (before = written);
    });
    upstream.respond = respond;
  });

  await withstands('new host names that are not allowed, none of which is looked up', async (t) => {
    const codeAt = (scheme) => async (index) =>
      (await agent.with({ url: `${scheme}://h${index}.refused.test` }).get('/')).code;
    t.strictSame(await flood(1100, 50, codeAt('http')), ['host_not_allowed']);
    t.strictSame(await flood(100, 50, codeAt('https')), ['host_not_allowed'], 'each with a certificate of its own');
    t.notMatch(proxy.stderr, /refused\.test/);
  });

  await withstands('more allowed host names than any of its caches holds', async (t) => {
    const statusAt = async (index) =>
      (await agent.with({ url: `http://h${index}.allowed.test:${port}` }).get('/')).status;
    t.strictSame(await flood(1100, 50, statusAt), [200]);
    t.match(proxy.stderr, 'look-up: h1.allowed.test');
  });

  await startProxy();
  await withstands('a head, a body and a compressed body that are far too large', async (t) => {
    const answerTo = async (text) => {
      const wire = wireOf(await open(t, ''));
      wire.write(text);
      return (await wire.until('\r\n')).slice(9, 12);
    };
    t.equal(await answerTo(head('GET /', `Padding: ${'x'.repeat(65 * 1024)}`)), '431');
    t.equal(await answerTo(head('POST /charges', `Content-Length: ${2 ** 40}`)), '413');
    const endless = head('POST /charges', 'Transfer-Encoding: chunked') + chunk(' '.repeat(11 * MIB));
    for (const status of new Set(await times(20, () => answerTo(endless)))) t.match(status, /413|503/);
    const bomb = Buffer.concat(Array(1000).fill(gzipSync(Buffer.alloc(MIB, ' '))));
    const gzipped = (body) => agent.post('/charges', body, { headers: { 'Content-Encoding': 'gzip' } });
    t.equal((await gzipped(bomb)).reason, 'malformed_body');
    const oneMember = gzipSync(Buffer.alloc(100 * MIB, ' '));
    for (const { status } of await times(10, () => gzipped(oneMember))) t.equal(status, 413);
    t.strictSame(upstream.received, []);
  });

  const LARGE = `€${'x'.repeat(10 * MIB - 100)}`;
  for (const [field, outcomes] of [
    ['note', /^(200|overloaded)$/],
    ['account', /^(200|overloaded)$/],
    ['undeclared', /^(approval_required|overloaded)$/],
  ]) {
    await withstands(`more of the largest gated bodies than it can hold, their bulk in "${field}"`, async (t) => {
      const body = Buffer.from(JSON.stringify({ account: 'a', pence: 1, [field]: LARGE }));
      const replies = await times(8, () => agent.post('/charges', body));
      for (const outcome of new Set(replies.map(({ code, status }) => code ?? String(status))))
        t.match(outcome, outcomes, outcome);
      t.ok(
        replies.some(({ code }) => code !== 'overloaded'),
        'some were read',
      );
    });
  }
});
