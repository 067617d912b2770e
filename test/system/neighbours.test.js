/** An agent whose requests are stuck, in DNS or in the database, holds up no other agent. */
import '../support/cluster/own-namespaces.js';
import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { AddressGuard } from '#src/proxy/upstream/address-guard.js';
import { startCountersign } from '../support/countersign.js';
import { folderWith } from '../support/folders.js';
import { needsPostgres } from '../support/postgres.js';
import { startUpstream } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';
import { dial } from '../support/wire.js';

const SHARE = 60;
const CALL = { account: 'a', pence: 1 };

execFileSync('ip', ['link', 'set', 'lo', 'up']);
const etc = folderWith({
  'resolv.conf': 'nameserver 127.0.0.1\noptions timeout:30 attempts:5\n',
  hosts:
    '127.0.0.1 localhost quick.example.test own.example.test\n10.1.2.3 private.example.test\n93.184.216.34 public.example.test\n',
});
for (const file of ['resolv.conf', 'hosts']) execFileSync('mount', ['-n', '--bind', join(etc, file), `/etc/${file}`]);

/** A name server that answers nothing until `answer`, and from then on that there is no such name. */
async function silentNameServer(t) {
  const socket = createSocket('udp4').bind(53, '127.0.0.1').unref();
  await once(socket, 'listening');
  const queries = [];
  let isAnswering = false;
  const reply = ([query, { port, address }]) =>
    socket.send(Buffer.concat([query.subarray(0, 2), Buffer.from([0x81, 0x83]), query.subarray(4)]), port, address);
  socket.on('message', (...query) => (isAnswering ? reply(query) : queries.push(query)));
  const answer = () => {
    isAnswering = true;
    queries.splice(0).forEach(reply);
  };
  t.teardown(() => {
    answer();
    return new Promise((resolve) => setImmediate(() => socket.close(resolve)));
  });
  return { queries, answer };
}

await t.test('beside a stuck agent', needsPostgres(), async (t) => {
  const settings = { limits: { drain: '100ms', connections_per_agent: SHARE } };
  const countersign = await startCountersign(t, { store: 'postgres', settings });

  await t.test("another's names are resolved, and hanging up gives the stuck one no more room", async (t) => {
    const names = await silentNameServer(t);
    const upstream = await startUpstream(t, { tls: false });
    const { port } = new URL(upstream.url);
    const agent = { hosts: [`*.example.test:${port}`] };
    const w = await countersign.workspace(t, { upstream, agent, agents: { other: agent } });
    const [stuck, other] = [await w.withKey(), await w.withKey('other')];
    await stuck.get('/');
    const quick = `http://quick.example.test:${port}`;
    for (let sent = 0; sent < SHARE; sent++) {
      const client = await dial(stuck, sent === 30 ? quick : `http://slow-${sent}.example.test:${port}`);
      client.ask('GET', '/');
      // By the time that the proxy has answered a later request, it has read this one.
      await other.get('/');
      client.socket.resetAndDestroy();
      await client.closed;
    }
    await eventually('a name is asked for', () => names.queries.length > 0);
    await eventually('its share is used up', async () => /requests under way/.test((await stuck.get('/')).text));

    const client = await dial(other, quick);
    client.ask('GET', '/', ['Connection: close']);
    t.match(await client.closed, /^HTTP.1.1 200/);
    const underWay = () => new Set(names.queries.map(([query]) => /slow-\d+/.exec(query)[0])).size;
    await eventually('it has its share of look-ups under way', () => underWay() >= 17);
    t.equal(underWay(), 17);

    names.answer();
    await eventually('the stuck agent is served again', async () => (await stuck.get('/')).status === 200);
  });

  await t.test('its own other names are resolved', async (t) => {
    const names = await silentNameServer(t);
    const upstream = await startUpstream(t, { tls: false });
    const { port } = new URL(upstream.url);
    const w = await countersign.workspace(t, { upstream, agent: { hosts: [`*.example.test:${port}`] } });
    const agent = await w.withKey();
    const slow = await dial(agent, `http://slow.example.test:${port}`);
    slow.ask('GET', '/', ['Connection: close']);
    await eventually('the slow name is asked for', () => names.queries.length > 0);

    const client = await dial(agent, `http://own.example.test:${port}`);
    client.ask('GET', '/', ['Connection: close']);
    t.match(await client.closed, /^HTTP.1.1 200/);

    const guard = new AddressGuard({ allowPrivate: [], own: async () => [] }, () => true);
    await t.rejects(
      guard.addressesOf({ scheme: 'https', hostname: 'private.example.test', port: 443 }, 'billing'),
      { code: 'address_not_allowed' },
      'and judged, behind a corporate proxy',
    );

    const cutShort = guard.addressesOf({ scheme: 'https', hostname: 'cut.example.test', port: 443 }, 'billing');
    await eventually('it is asked for', () => names.queries.some(([query]) => query.includes('cut')));
    const children = readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, 'utf8').match(/\d+/g);
    const resolver = children.find((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('resolver-process'));
    process.kill(Number(resolver), 'SIGKILL');
    await t.rejects(cutShort, { code: 'upstream_unreachable' }, 'a name is not passed on because the resolver died');
    await t.resolveMatch(
      guard.addressesOf({ scheme: 'https', hostname: 'public.example.test', port: 443 }, 'billing'),
      [{ address: '93.184.216.34' }],
      'and it starts again',
    );
    names.answer();
    t.match(await slow.closed, /^HTTP.1.1 502/);
  });

  await t.test('another can raise an approval', async (t) => {
    const w = await countersign.workspace(t, { agents: { other: {} } });
    const [stuck, other] = [await w.withKey(), await w.withKey('other')];
    const sockets = await Promise.all(Array.from({ length: 50 }, () => stuck.tunnel()));
    t.teardown(() => sockets.forEach((socket) => socket.destroy()));
    const waiting = async () =>
      (await countersign.sql.query(`select from pg_locks where locktype = 'advisory' and not granted`)).length;

    await countersign.postgres.connect(t).transaction(async (sql) => {
      await sql.query(`select pg_advisory_xact_lock(hashtext($1), hashtext('billing'))`, [w.name]);
      const replies = Promise.all(sockets.map((socket) => stuck.post('/charges', CALL, { socket })));
      await eventually('its approval waits for the lock', waiting);
      t.equal((await other.post('/charges', CALL)).code, 'approval_required');
      t.equal(await waiting(), 1, "it holds one of control's connections to the database");
      const codes = new Set((await replies).map(({ code }) => code));
      t.strictSame(codes, new Set(['control_unavailable']), 'its own fail when the first times out');
    });
    t.equal((await stuck.post('/charges', CALL)).code, 'approval_required');
  });
});
