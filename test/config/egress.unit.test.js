import t from 'tap';
import { isTunnelled } from '#src/engine/matching/tunnels.js';
import { judgeAddress } from '#src/engine/network/addresses.js';
import { faultsOf, hasFault, load } from '../support/loading.js';
import { CHARGE, skillFiles } from '../support/skills.js';

const egress = (line) => ({ 'countersign.yaml': `egress:\n  ${line}\n` });

function tunnelling(tunnel, host, gates = { CHARGE }) {
  const skill = Object.entries(skillFiles({ name: 'pay', hosts: [host], gates }));
  return {
    'countersign.yaml': `workspaces: { main: { agents: { a: { skills: [pay],\n  tunnel_hosts: ['${tunnel}'] } } } }`,
    ...Object.fromEntries(skill.map(([name, text]) => [`skills/pay/${name}`, text])),
  };
}

await t.test("a tunnel host may share no origin with its agent's gates", async (t) => {
  for (const [tunnel, host] of [
    ['API.example.', 'api.example'],
    ['api.example:8443', 'api.example'],
    ['api.example', 'api.example:443'],
    ['*.example', 'a.b.example'],
    ['api.example', '*.example'],
    ['*.b.example', '*.example'],
    ['*.example', '*.b.example'],
    ['*', 'api.example'],
    ['api.example', '*'],
  ]) {
    t.match(
      String(faultsOf(tunnelling(tunnel, host))),
      /^countersign.yaml:2: .* cannot be a tunnel host: the skill "pay"/,
    );
  }
  for (const files of [
    tunnelling('api.example:50051', 'api.example:443'),
    tunnelling('api.example', 'api.example:8443'),
    tunnelling('*.api.example', 'api.example'),
    tunnelling('api.example', 'api.example', {}),
  ]) {
    t.doesNotThrow(() => load(files));
  }
  t.match(String(faultsOf(tunnelling('10.0.0.1:50051', 'api.example'))), 'must be a name');
});

await t.test("nor with its agent's credentials, though their skill has no gates", async (t) => {
  const files = tunnelling('*.example', 'api.example', {});
  const yaml = files['countersign.yaml'].replace('skills: [pay]', 'credentials: [key]');
  files['countersign.yaml'] = `${yaml}\ncredentials: { key: { skill: pay, header: Authorization } }`;
  hasFault(t, files, 'countersign.yaml:2: *.example cannot be a tunnel host: the credential "key" goes to api.example');
});

await t.test('whoever wrote a skill, its gates keep a host from being tunnelled', async (t) => {
  const origin = { scheme: 'https', hostname: 'api.example', port: 443 };
  const beside = (hosts) => ({ tunnel_hosts: ['*.example'], skills: [{ hosts, gates: [{}] }] });
  t.equal(isTunnelled(beside(['other.example']), origin), true);
  for (const host of ['api.example', '*.example', '*']) t.equal(isTunnelled(beside([host]), origin), false, host);
});

await t.test('allow_private takes names, but neither every name nor a mistyped address', async (t) => {
  const { allow_private } = load(egress('allow_private: [Wiki.Corp., "*.corp:8443", 10.0.0.1]')).settings.egress;
  t.strictSame(allow_private, ['wiki.corp', '*.corp:8443', '10.0.0.1/32']);
  for (const text of ['*', '*:8443', '10.1.2', '10.0.0.300', '10.0.0.1:80', 'https://wiki.corp']) {
    hasFault(
      t,
      egress(`allow_private: ["${text}"]`),
      'countersign.yaml:2: egress.allow_private[0]: must be an address',
    );
  }
});

await t.test('a name opens internal addresses, but no link-local one and none of our own', async (t) => {
  const rules = { allowPrivate: [], isNamed: true, own: [{ port: 7481 }], local: [] };
  for (const address of ['10.1.2.3', '100.64.0.1', '127.0.0.1', 'fd12::1', '::ffff:192.168.0.1']) {
    t.equal(judgeAddress(address, 443, rules), 'allowed', address);
  }
  for (const address of ['169.254.1.1', 'fe80::1', '0.0.0.0', '224.0.0.1']) {
    t.equal(judgeAddress(address, 443, rules), 'private', address);
  }
  t.equal(judgeAddress('127.0.0.1', 7481, rules), 'own');
});

await t.test("the upstream proxy's login is decoded, and a fault never repeats it", async (t) => {
  t.strictSame(load(egress('upstream_proxy: http://CORP%5Cme:a%2Fb@Proxy.Corp')).settings.egress.upstream_proxy, {
    origin: { scheme: 'http', hostname: 'proxy.corp', port: 80 },
    user: 'CORP\\me',
    password: 'a/b',
  });
  for (const url of ['me:hunter2@p:3128', 'socks5://me:hunter2@p', 'http://me:12/hunter2@p', 'http://me:hunter2%@p']) {
    const faults = String(faultsOf(egress(`upstream_proxy: ${url}`)));
    t.match(faults, 'countersign.yaml:2: egress.upstream_proxy: must be an http or https URL');
    t.notMatch(faults, 'hunter2');
  }
});
