import t from 'tap';
import { createAuthority, openAuthority } from '#src/proxy/tls/certificates.js';
import { basic } from '../../support/agent.js';
import { startCountersign } from '../../support/countersign.js';
import { startUpstream, upstreamAuthority } from '../../support/upstream.js';
import { message, parse, rawWorkspace, wireOf } from '../../support/wire.js';

const countersign = await startCountersign(t);
const portOf = (url) => new URL(url).port;
const allowing = (t, upstream, hosts) => countersign.workspace(t, { upstream, skills: {}, agent: { hosts } });

/** Sends one head as written, in a tunnel if one is given. */
async function ask(agent, tunnel, target, ...headers) {
  const client = wireOf(await (tunnel ?? agent.connect()));
  const credential = `Proxy-Authorization: ${basic(agent.credential)}`;
  client.write(message([`GET ${target} HTTP/1.1`, ...headers, credential, 'Connection: close']));
  const answer = parse(await client.closed);
  return { ...answer, reason: answer.code && JSON.parse(answer.body).error.reason };
}

await t.test('an allow list opens the names and ports that it gives, and no others', async (t) => {
  const [upstream, other] = [await startUpstream(t), await startUpstream(t)];
  const port = portOf(upstream.url);
  for (const [pattern, code] of [
    [`localhost:${port}`],
    [`LocalHost.:${port}`],
    [`*:${port}`],
    ['localhost', 'host_not_allowed'],
    ['*', 'host_not_allowed'],
    [other.host, 'host_not_allowed'],
    [`*.localhost:${port}`, 'host_not_allowed'],
    [`127.0.0.1:${port}`, 'host_not_allowed'],
  ]) {
    const agent = await (await allowing(t, upstream, [pattern])).withKey();
    t.has(await agent.get('/'), { status: code ? 403 : 200, code }, pattern);
  }
  t.equal(upstream.received.length, 3);
});

await t.test('a host in another case or with a trailing dot is the same host, gates included', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  const spellings = ['LOCALHOST', 'localhost.'].map((name) => `${name}:${portOf(w.upstream.url)}`);
  for (const host of spellings) {
    const options = { socket: await agent.tunnel(host), headers: { Host: host } };
    t.equal((await agent.get('/', options)).status, 200, host);
    t.equal((await agent.send('DELETE', '/messages/m1', options)).code, 'approval_required');
    options.socket.destroy();
  }
  t.strictSame(
    w.upstream.received.map(({ headers }) => headers.host),
    spellings,
  );
});

await t.test('a refusal comes inside the tunnel, which obeys a changed list at its next request', async (t) => {
  const upstream = await startUpstream(t);
  const w = await allowing(t, upstream, []);
  const agent = await w.withKey();
  const socket = await agent.tunnel();
  t.teardown(() => socket.destroy());
  t.match(await agent.get('/', { socket }), {
    status: 403,
    phrase: 'Host not allowed',
    headers: { 'countersign-refusal': 'host_not_allowed' },
    json: { message: `may not reach ${upstream.host}` },
  });
  t.equal(upstream.server.sockets.size, 0, 'upstream was not even dialled');

  for (const [hosts, status] of [
    [[upstream.host], 200],
    [[], 403],
  ]) {
    w.settings.agents.billing.hosts = hosts;
    await countersign.reload();
    t.equal((await agent.get('/', { socket })).status, status);
  }
  t.equal(upstream.received.length, 1);
});

await t.test('after a 407, the credential is taken on the same connection', async (t) => {
  const w = await countersign.workspace(t, { upstream: await startUpstream(t, { tls: false }) });
  const agent = await w.withKey();
  const { host, url } = w.upstream;
  const warnings = [];
  process.on('warning', (warning) => warnings.push(warning.message));

  const client = wireOf(await agent.connect());
  const say = (lines, endsWith) => {
    client.text = '';
    client.write(message([...lines, `Host: ${host}`]));
    return client.until(endsWith);
  };
  const [connect, credential] = [`CONNECT ${host} HTTP/1.1`, `Proxy-Authorization: ${basic(agent.credential)}`];
  const challenge = /^HTTP\/1.1 407 .*Proxy-Authenticate: Basic realm=/s;
  t.match(await say([`GET ${url}/without HTTP/1.1`], '}}'), challenge);
  t.match(await say([`GET ${url}/with HTTP/1.1`, credential], '"ok"'), /^HTTP\/1.1 200/);
  t.match(await say([`GET ${url}/without HTTP/1.1`], '}}'), challenge, 'a connection remembers no credential');
  for (let round = 0; round < 12; round++) await say([connect], '}}');
  t.match(await say([connect, `Proxy-Authorization: ${basic('wrong')}`], '}}'), challenge);
  t.match(await say([connect, credential], '\r\n\r\n'), /^HTTP\/1.1 200/);
  await say(['GET /inside HTTP/1.1'], '"ok"');
  t.equal(parse(await say([connect, credential], '}}')).code, 'operation_not_allowed', 'tunnels do not nest');
  t.strictSame(
    w.upstream.received.map(({ url }) => url),
    ['/with', '/inside'],
  );
  t.strictSame(warnings, [], 'no listeners pile up on the connection');
});

await t.test('a request that names two places, or none, is rejected', async (t) => {
  const [upstream, other] = [await startUpstream(t), await startUpstream(t)];
  const { host, url } = upstream;
  const port = portOf(url);
  const agent = await (await allowing(t, upstream, [host, other.host, `127.0.0.1:${port}`])).withKey();
  for (const [what, isTunnelled, target, ...hosts] of [
    ['another name', true, '/', `127.0.0.1:${port}`],
    ['another port', true, '/', other.host],
    ['no port', true, '/', 'localhost'],
    ['an empty Host', true, '/', ''],
    ['two Hosts', true, '/', host, other.host],
    ['the same Host twice', true, '/', host, host],
    ['a list in Host', true, '/', `${host}, ${other.host}`],
    ['a letter that only folds to the name', true, '/', `loc\xaalhost:${port}`],
    ['a URL for another place', true, `${other.url}/`, other.host],
    ['a URL with another scheme', true, `http://${host}/`, host],
    ['a Host that is not the URL', false, `${url}/`, other.host],
    ['a user name in the URL', false, `https://${other.host}@${host}/`, host],
    ['a path with no tunnel', false, '/', host],
  ]) {
    const answer = await ask(
      agent,
      isTunnelled ? agent.tunnel() : undefined,
      target,
      ...hosts.map((each) => `Host: ${each}`),
    );
    t.has(answer, { status: 400, code: 'request_ambiguous', reason: 'host_mismatch' }, what);
  }
  t.equal(upstream.server.sockets.size + other.server.sockets.size, 0);
});

await t.test('a private address is refused, in any spelling, unless the operator lists it', async (t) => {
  const upstream = await startUpstream(t, { tls: false });
  const port = portOf(upstream.url);
  const agent = await (await allowing(t, upstream, [`*:${port}`])).withKey();
  const { egress } = countersign.files.settings;
  const listed = egress.allow_private;

  for (const [ranges, expected] of [
    [[], { status: 403, code: 'address_not_allowed' }],
    [listed, { status: 200 }],
  ]) {
    t.strictSame(upstream.received, []);
    egress.allow_private = ranges;
    await countersign.reload();
    for (const name of ['localhost', '127.0.0.1', '127.1', '0x7f.1', '2130706433', '[::ffff:127.0.0.1]']) {
      t.has(await ask(agent, undefined, `http://${name}:${port}/`, `Host: ${name}:${port}`), expected, name);
    }
  }
});

await t.test("Countersign's own listeners are refused although their address is listed", async (t) => {
  const ports = [countersign.proxy, countersign.control, countersign.metrics].map(portOf);
  const hosts = ports.map((port) => `*:${port}`);
  const agent = await (await allowing(t, undefined, hosts)).withKey();
  for (const host of ports.flatMap((port) =>
    ['localhost', '127.0.0.1', '[::ffff:7f00:1]'].map((name) => `${name}:${port}`),
  )) {
    const refused = { code: 'address_not_allowed', body: /is Countersign itself/ };
    t.match(await ask(agent, undefined, `http://${host}/healthz`, `Host: ${host}`), refused, host);
    const upgrade = ['Connection: Upgrade', 'Upgrade: websocket'];
    t.match(await ask(agent, agent.tunnel(host, { secure: false }), '/', `Host: ${host}`, ...upgrade), refused);
  }
});

await t.test('nothing goes to an upstream whose certificate does not verify, and the grant is kept', async (t) => {
  const stranger = await openAuthority(await createAuthority('Untrusted CA'));
  for (const [identity, why] of [
    [await stranger.issue('localhost'), /Not sent.*UNABLE_TO_VERIFY_LEAF_SIGNATURE/],
    [await upstreamAuthority.issue('other.test'), /Not sent.*ERR_TLS_CERT_ALTNAME_INVALID/],
  ]) {
    const skills = { payments: { allow: ['GET /live'] } };
    const { workspace, upstream, agent } = await rawWorkspace(t, countersign, { identity, skills });
    const refused = { status: 502, code: 'upstream_unreachable', text: why };
    t.match(await agent.get('/'), refused);
    t.match(await agent.get('/live', { headers: { Connection: 'Upgrade', Upgrade: 'websocket' } }), refused);
    await workspace.approve(await agent.send('DELETE', '/messages/m1'));
    t.match(await agent.send('DELETE', '/messages/m1'), refused);
    t.match(await agent.send('DELETE', '/messages/m1'), refused);
    t.strictSame(upstream.wires, []);
  }
});
