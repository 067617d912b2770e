/** Real ssh, git and psql reach an agent's TCP hosts: in the sandbox by themselves, and elsewhere by `connect`. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { connectThrough } from '#src/sandbox/connect-through.js';
import { startCountersign } from '../support/countersign.js';
import { answerNames } from '../support/dns-table.js';
import { folderWith } from '../support/folders.js';
import { needs } from '../support/needs.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { BIN, freePort, runCommand, spawnProgram } from '../support/processes.js';
import { behindRun } from '../support/run.js';
import { listenUntilEnd } from '../support/upstream.js';
import { eventually } from '../support/waiting.js';

const SSHD = '/usr/sbin/sshd';

answerNames({ 'git.corp.test': ['127.0.0.1'], 'db.corp.test': ['127.0.0.1'] });
const countersign = await startCountersign(t);
const reaching = (t, tcp_hosts) => countersign.workspace(t, { skills: {}, agent: { tcp_hosts } });
const proxyFor = async (w) => countersign.proxy.replace('//', `//agent:${(await w.withKey()).credential}@`);

/** Starts sshd with keys of its own. Gives its port, and a folder with a client's `config` and a repository. */
async function startSshd(t) {
  const [cwd, port] = [folderWith(), await freePort()];
  const sh = (script) => execFileSync('sh', ['-ec', script], { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
  sh(`for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
    git init -q -b main origin && git -C origin -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first`);
  writeFileSync(`${cwd}/known`, `* ${readFileSync(`${cwd}/host.pub`)}`);
  const client = [`Port ${port}`, `User ${userInfo().username}`, 'BatchMode yes', 'IdentitiesOnly yes'];
  writeFileSync(`${cwd}/config`, [...client, `IdentityFile ${cwd}/user`, `UserKnownHostsFile ${cwd}/known`].join('\n'));
  // Started by root, sshd needs this folder, which its service would have made.
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  const own = [`ListenAddress=127.0.0.1:${port}`, `HostKey=${cwd}/host`, `AuthorizedKeysFile=${cwd}/user.pub`];
  const rest = ['StrictModes=no', 'PidFile=none', 'PasswordAuthentication=no', 'PermitUserRC=no', `SetEnv=HOME=${cwd}`];
  const sshd = spawnProgram(t, SSHD, ['-De', '-f', '/dev/null', ...[...own, ...rest].flatMap((each) => ['-o', each])]);
  await eventually('sshd listens', () => {
    if (sshd.isOver) throw new Error(`sshd exited: ${sshd.stderr}`);
    return sshd.stderr.includes('listening');
  });
  return { cwd, port };
}

await t.test('SSH', needs(existsSync(SSHD), 'install openssh-server'), async (t) => {
  const { cwd, port } = await startSshd(t);
  const w = await reaching(t, [`git.corp.test:${port}`]);
  const clone = (into) => `git clone -q git.corp.test:${cwd}/origin ${into} && git -C ${into} log --format=%s`;

  await t.test('ssh and git need no set-up in the sandbox, and no other host or port opens', async (t) => {
    const script = `echo typed | ssh -F config git.corp.test cat; ${clone('one')}
      for other in db.corp.test 127.0.0.1 '-p 22 git.corp.test'; do ssh -F config $other true; done 2>&1`;
    const env = { GIT_SSH_COMMAND: `ssh -F ${cwd}/config` };
    const { stdout } = await behindRun(t, countersign, w, ['sh', '-c', script], { cwd, env });
    t.match(stdout.split('\n'), ['typed', 'first', ...Array(3).fill(/Connection refused/)]);
  });

  await t.test('with no transparent network, git is given a ProxyCommand', async (t) => {
    const script = `GIT_SSH_COMMAND="$GIT_SSH_COMMAND -F ${cwd}/config"; ${clone('two')}`;
    const ran = await behindRun(t, countersign, w, ['sh', '-c', script], { cwd, flags: ['--uncontained'] });
    t.has(ran, { code: 0, stdout: 'first' });
  });
});

await t.test('PostgreSQL', needsPostgres(), async (t) => {
  const { port } = await startPostgres();
  const psql = (host, at = port) => `psql -h ${host} -p ${at} -U postgres -Atc "select 'by ${host}'"`;

  await t.test('psql needs no set-up in the sandbox, by a name or on loopback', async (t) => {
    for (const entry of ['localhost', '127.0.0.1']) {
      const w = await reaching(t, [`db.corp.test:${port}`, `${entry}:${port}`]);
      const hosts = ['db.corp.test', 'localhost', '127.0.0.1'];
      const { stdout } = await behindRun(t, countersign, w, ['sh', '-c', hosts.map((host) => psql(host)).join('\n')]);
      t.equal(stdout, hosts.map((host) => `by ${host}`).join('\n'), entry);
    }
  });

  await t.test('connect --listen serves it on a port or a Unix socket', async (t) => {
    const env = { HTTPS_PROXY: await proxyFor(await reaching(t, [`db.corp.test:${port}`])) };
    const [folder, local] = [folderWith(), await freePort()];
    for (const [listen, host] of [
      [local, '127.0.0.1'],
      [`${folder}/.s.PGSQL.${local}`, folder],
    ]) {
      const args = [BIN, 'connect', 'db.corp.test', port, '--listen', listen];
      const relay = spawnProgram(t, process.execPath, args, { env });
      await eventually('it listens', () => relay.stderr.includes('listening'));
      t.equal((await spawnProgram(t, 'sh', ['-c', psql(host, local)]).exited).stdout, `by ${host}`);
    }
  });
});

await t.test('in the sandbox, a server on loopback may speak first, and a refusal is explained', async (t) => {
  const greeter = createServer((socket) => socket.end('hello\n'));
  const [host, closed] = [await listenUntilEnd(t, greeter), await freePort()];
  const w = await reaching(t, [host, `localhost:${closed}`]);
  const script = `cat </dev/tcp/127.0.0.1/${greeter.address().port}; cat </dev/tcp/127.0.0.1/${closed}`;
  t.match(await behindRun(t, countersign, w, ['bash', '-c', script]), {
    stdout: 'hello',
    stderr: `no connection could be made to localhost:${closed}`,
  });
});

await t.test('beside a gated host, a wildcard allows only reading, so a connection waits for a yes', async (t) => {
  const greeter = createServer((socket) => socket.end('hello'));
  await listenUntilEnd(t, greeter);
  const { port } = greeter.address();
  const skills = { payments: { hosts: ['corp.test'] } };
  const w = await countersign.workspace(t, { skills, agent: { tcp_hosts: [`*.corp.test:${port}`] } });
  const proxy = new URL(await proxyFor(w));
  await t.rejects(connectThrough(proxy, `db.corp.test:${port}`), /403 .* needs a person's approval/);
  await w.approve({ approvalIds: (await w.admin.list('/v1/approvals')).map(({ id }) => id) });
  t.equal(await text(await connectThrough(proxy, `db.corp.test:${port}`)), 'hello');
});

await t.test('connect says why it failed', async (t) => {
  const closed = String(await freePort());
  const HTTPS_PROXY = await proxyFor(await reaching(t, [`localhost:${closed}`]));
  for (const [env, port, stderr] of [
    [{ HTTPS_PROXY }, closed, /502 .* no connection could be made/],
    [{ HTTPS_PROXY: countersign.proxy }, closed, /407 .* needs a turn token or an agent key/],
    [{ HTTPS_PROXY }, String(await freePort()), /403 .* localhost:\d+ is not among the tcp_hosts/],
    [{}, closed, /Set HTTPS_PROXY/],
    [{ HTTPS_PROXY }, 'ssh', /takes a host and a port/],
  ]) {
    t.match(await runCommand(t, ['connect', 'localhost', port], { env }), { code: 1, stderr });
  }
});

await t.test("a banner that comes together with a corporate proxy's answer reaches the client", async (t) => {
  const corporate = createServer((socket) => socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\n\r\nSSH-2.0')));
  countersign.files.settings.egress = { upstream_proxy: `http://${await listenUntilEnd(t, corporate)}` };
  t.teardown(() => delete countersign.files.settings.egress);
  const proxy = new URL(await proxyFor(await reaching(t, ['git.outside.test:22'])));
  t.equal(await text(await connectThrough(proxy, 'git.outside.test:22')), 'SSH-2.0');
});
