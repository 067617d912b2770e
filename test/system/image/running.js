/** Started by build-image.test.js in a network namespace of its own, where fixed ports are free and nothing else is in reach. */
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse, stringify } from 'yaml';
import { signIn } from '#src/demo/participants.js';
import { COMPOSE, COMPOSE_SECRETS, composeConfig } from '../../support/compose.js';
import { folderWith, writeFiles } from '../../support/folders.js';
import { startPostgres } from '../../support/postgres.js';
import { startUpstream, upstreamAuthority } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';
import { startContainer } from './container.js';

const image = JSON.parse(process.argv[2]);
execFileSync('ip', ['link', 'set', 'lo', 'up']);

const run = (subtest, options) => startContainer(subtest, image, options).exited;

const ready = (container) =>
  eventually(
    'the container is ready',
    () => {
      if (container.isOver) throw new Error(`it exited: ${container.stderr}`);
      return container.lines.some((line) => JSON.parse(line).msg === 'ready');
    },
    300_000,
  );

/** As an engine makes one: with the owner and mode of the image's folder. */
function newVolume(target) {
  const source = folderWith();
  execFileSync('cp', ['--archive', `${join(image.root, target)}/.`, source]);
  return { source, target };
}

/** The Compose file's configuration, which a user changes as `more` does. */
function configurationWith(more, files) {
  const settings = { ...parse(readFileSync(join(COMPOSE, 'config/countersign.yaml'), 'utf8')), ...more };
  const source = folderWith({ 'countersign.yaml': stringify(settings), ...files });
  chmodSync(source, 0o755);
  return { source, target: '/etc/countersign', read_only: true };
}

await t.test('it runs Node 24 as user 7480, and can write neither its own files nor /tmp', async (t) => {
  const script = 'id -u; id -g; node --version; touch /opt/countersign/x /tmp/x';
  const { stdout, stderr } = await run(t, { entrypoint: ['sh', '-c', script] });
  t.match(stdout, /^7480\n7480\nv24\./);
  t.equal(stderr.match(/Read-only file system/g)?.length, 2);
});

await t.test('its nft loads a table, as root', async (t) => {
  const nft = (rules) => run(t, { user: '0:0', entrypoint: ['nft', rules] });
  t.hasStrict(await nft('add table inet probe'), { code: 0, stderr: '' });
  t.hasStrict(await nft('list tables'), { stdout: 'table inet probe' });
});

await t.test('its own command serves the console from an embedded store, and stops on SIGTERM', async (t) => {
  const configuration = configurationWith({ skills_dir: '/opt/countersign/config/skills', trust_dir: undefined });
  const server = startContainer(t, image, { volumes: [configuration, newVolume('/var/lib/countersign')] });
  await ready(server);
  t.match(await (await fetch('http://127.0.0.1:7481/')).text(), '<script type="module"');
  server.child.kill('SIGTERM');
  t.equal((await server.exited).code, 0);
});

await t.test("the Compose file's services hold the agent's request, and send it once it is approved", async (t) => {
  const [postgres, upstream] = await Promise.all([startPostgres({ port: 5432 }), startUpstream(t)]);
  const { services } = composeConfig(COMPOSE_SECRETS);

  // What PostgreSQL's image does with these two variables.
  const { POSTGRES_USER: owner, POSTGRES_PASSWORD: password } = services.database.environment;
  const superuser = postgres.connect(t);
  await superuser.query(`create role ${owner} superuser login password '${password}'`);
  await superuser.query(`create database ${owner} owner ${owner}`);
  const [{ hba_file }] = await superuser.query('show hba_file');
  writeFiles('/', { [hba_file]: 'host all all all scram-sha-256\n' });
  await superuser.query('select pg_reload_conf()');

  const billing = { skills: ['payments'], hosts: [upstream.host], approve_new_hosts: true };
  const egress = { allow_private: ['127.0.0.1'], ca_files: ['upstream-ca.pem'] };
  const configuration = configurationWith(
    { egress, workspaces: { main: { agents: { billing } } } },
    { 'upstream-ca.pem': upstreamAuthority.certificate },
  );
  const sources = { [join(COMPOSE, 'config')]: configuration.source };
  const start = (service, more) => {
    const volumes = service.volumes?.map((volume) => {
      if (volume.type === 'volume') sources[volume.source] ??= newVolume(volume.target).source;
      return { ...volume, source: sources[volume.source] ?? volume.source };
    });
    return startContainer(t, image, { ...service, volumes, hosts: Object.keys(services), ...more });
  };
  const health = async ({ healthcheck }) => (await run(t, { entrypoint: healthcheck.test.slice(1) })).code;

  t.hasStrict(await start(services.migrate).exited, { code: 0, stderr: '' }, 'migrate');
  const servers = {};
  for (const name of ['control', 'proxy']) {
    t.equal(await health(services[name]), 1, `${name} is unhealthy before it starts`);
    await ready((servers[name] = start(services[name])));
    t.equal(await health(services[name]), 0, 'and healthy after');
  }

  const person = await signIn(/http:\S+/.exec(servers.control.stderr)[0]);
  const { key } = await person('POST', '/v1/agents/billing/keys');
  const { agent } = composeConfig({ ...COMPOSE_SECRETS, AGENT_KEY: key }).services;
  const fetched = async () => (await start(agent, { user: '1000:1000', command: [upstream.url] }).exited).stdout;

  t.match(await fetched(), /^403 .*"approval_required"/);
  t.equal(upstream.received.length, 0);
  const [{ id }] = (await person('GET', '/v1/approvals?status=open')).items;
  await person('POST', `/v1/approvals/${id}/answer`, { decision: 'approve' });
  t.equal(await fetched(), '200 {"ok":true}');
  t.hasStrict((await person('GET', '/v1/records')).items, [{ via: 'person', approval_id: id }]);
  t.strictSame(readdirSync(sources.trust), ['ca-bundle.pem', 'ca.pem', 'wgetrc'], "the agent's volume has no key");
});
