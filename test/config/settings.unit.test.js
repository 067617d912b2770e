import { dirname, join } from 'node:path';
import t from 'tap';
import { readEnvironment } from '#src/config/environment.js';
import { faultsOf, hasFault, load, skillWith } from '../support/loading.js';
import { upstreamAuthority } from '../support/upstream.js';

const settingsOf = (text) => ({ ...load({ 'countersign.yaml': text }).settings, data_dir: undefined });
const agent = (line) => `workspaces:\n  main:\n    agents:\n      billing:\n        ${line}\n`;
const faultyAt = (t, cases) => {
  for (const [text, fault] of cases) hasFault(t, { 'countersign.yaml': text }, `countersign.yaml:${fault}`);
};

await t.test('an empty file listens on loopback, approves nothing by itself and reaches nothing private', async (t) => {
  const { file, settings, skills, upstreamCas } = load({});
  t.strictSame(settings, {
    data_dir: join(dirname(file), '.countersign'),
    proxy: { listen: { host: '127.0.0.1', port: 7480 } },
    control: { listen: { host: '127.0.0.1', port: 7481 } },
    metrics: { listen: { host: '127.0.0.1', port: 7482 } },
    auto_approve_max_risk: 'none',
    approve_new_hosts: false,
    turns: { roll_after: 3_600_000 },
    limits: {
      gated_body: 10 * 2 ** 20,
      gated_bodies_total: 20 * 2 ** 20,
      gated_upload: 2 ** 30,
      gated_uploads_total: 4 * 2 ** 30,
      gated_upload_time: 3_600_000,
      connections: 10_000,
      open_approvals_per_agent: 100,
      held_requests: 1000,
      held_requests_per_agent: 100,
      upstream_silence: 900_000,
      drain: 20_000,
    },
    egress: { allow_private: [], ca_files: [] },
    credentials: {},
    kubernetes: {
      url: 'https://kubernetes.default.svc',
      ca_file: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt',
      token_file: '/var/run/secrets/kubernetes.io/serviceaccount/token',
    },
    workspaces: { main: { agents: {} } },
  });
  t.strictSame([skills, upstreamCas], [[], []]);
});

await t.test('a heading with nothing under it takes the defaults', async (t) => {
  t.strictSame(settingsOf('proxy:\nlimits:\negress:\n  allow_private:\nworkspaces:\n'), settingsOf('# nothing\n'));
});

await t.test('sizes, durations, addresses and hosts are put in one form', async (t) => {
  const settings = settingsOf(`
proxy: { listen: "[::1]:0" }
control: { public_url: "https://approvals.example.com//" }
turns: { roll_after: 90 }
limits: { gated_body: 1.5 MB, gated_bodies_total: 1gib, drain: 250ms, upstream_silence: 1d }
egress: { allow_private: [10.1.2.3, "::1", 10.0.0.0/8] }
${agent('hosts: [Docs.Example.COM., "*.bücher.example", "localhost:8443", "*"]')}`);
  t.strictSame(settings.proxy.listen, { host: '::1', port: 0 });
  t.equal(settings.control.public_url, 'https://approvals.example.com');
  t.equal(settings.turns.roll_after, 90_000);
  t.has(settings.limits, { gated_body: 1.5e6, gated_bodies_total: 2 ** 30, drain: 250, upstream_silence: 86_400_000 });
  t.strictSame(settings.egress.allow_private, ['10.1.2.3/32', '::1/128', '10.0.0.0/8']);
  const { hosts } = settings.workspaces.main.agents.billing;
  t.strictSame(hosts, ['docs.example.com', '*.xn--bcher-kva.example', 'localhost:8443', '*']);
});

await t.test('paths are relative to the file', async (t) => {
  const { file, settings, skills, upstreamCas } = load({
    'countersign.yaml': 'data_dir: state\nskills_dir: mine\negress: { ca_files: [pki/ca.pem] }',
    'mine/a/SKILL.md': '---\nname: mail\nhosts: [mail.example.com]\n---',
    'pki/ca.pem': upstreamAuthority.certificate,
  });
  t.equal(settings.data_dir, join(dirname(file), 'state'));
  t.equal(skills[0].id, 'mail');
  t.strictSame(upstreamCas, [upstreamAuthority.certificate]);
});

await t.test('an unknown key is a fault that names the nearest known one', async (t) => {
  faultyAt(t, [
    ['\nskill_dir: x', '2: unknown key "skill_dir"; the nearest known one is "skills_dir"'],
    ['proxy:\n  Listen: a:1', '2: proxy: unknown key "Listen"; the nearest known one is "listen"'],
    [agent('skils: []'), '5: workspaces.main.agents.billing: unknown key "skils"; the nearest known one is "skills"'],
  ]);
});

await t.test('every fault is reported in one run, each on its own line', async (t) => {
  t.strictSame(faultsOf({ 'countersign.yaml': 'limit: 1\napprove_new_hosts: yes\n\nturn: 1\n' }), [
    'countersign.yaml:1: unknown key "limit"; the nearest known one is "limits"',
    'countersign.yaml:2: approve_new_hosts: must be true or false',
    'countersign.yaml:4: unknown key "turn"; the nearest known one is "turns"',
  ]);
});

await t.test('a bad value is a fault on its own line', async (t) => {
  faultyAt(t, [
    ['proxy:\n  listen: 7480', '2: proxy.listen: must be an address and a port'],
    ['proxy:\n  listen: localhost:65536', '2: proxy.listen: must be an address and a port'],
    ...['/approvals', '/approvals/', '?a=1', '/#a'].map((rest) => [
      `control:\n  public_url: https://a.example${rest}`,
      '2: control.public_url: must be a scheme and a host alone, such as https://approvals.example.com; the console cannot be served under a path',
    ]),
    ['control:\n  public_url: ftp://a.example', '2: control.public_url: must be an http or https URL'],
    ['auto_approve_max_risk: all', '1: auto_approve_max_risk: must be one of none, low, medium, high'],
    ['turns:\n  roll_after: soon', '2: turns.roll_after: must be a duration'],
    ['turns:\n  roll_after: 25h', '2: turns.roll_after: must be more than zero and at most 24h'],
    ['limits:\n  gated_body: 0', '2: limits.gated_body: must be more than zero'],
    ['limits:\n  drain: 1s\n  gated_bodies_total: 1MiB', '3: limits.gated_bodies_total: must be at least gated_body'],
    ['limits:\n  gated_uploads_total: 1MiB', '2: limits.gated_uploads_total: must be at least gated_upload'],
    ['egress:\n  allow_private:\n    - 10.0.0.0/8\n    - 10/8', '4: egress.allow_private[1]: must be an address or'],
    [agent('hosts: [https://a.example]'), '5: workspaces.main.agents.billing.hosts[0]: "https://a.example" is not a'],
    [agent('hosts: a.example'), '5: workspaces.main.agents.billing.hosts: must be a list'],
    ['workspaces:\n  my team: {}', '2: workspaces["my team"]: must be a name'],
    ['# a list\n- proxy', '2: must be a mapping'],
  ]);
});

await t.test('broken YAML is a fault on its line', async (t) => {
  faultyAt(t, [
    ['data_dir: a\n\ndata_dir: b', '3: duplicate key "data_dir"'],
    ['data_dir:\u00a0a\n\nskills_dir: b', '1: broken YAML: each key needs a colon'],
    ['proxy:\n\tlisten: a:1', '2: broken YAML'],
    ['data_dir: a\n---\ndata_dir: b', '2: broken YAML: a second document'],
    [`# or * for all\n${agent('hosts: [*.example.com]')}`, '6: broken YAML: a value that starts with * needs quotes'],
    [agent('hosts: [*]'), '5: broken YAML: a value that starts with * needs quotes'],
  ]);
});

await t.test('what the file names must be there', async (t) => {
  faultyAt(t, [['\nskills_dir: nowhere', '2: skills_dir: there is no folder']]);
  const skills = agent('skills:\n          - pay\n          - mail');
  hasFault(t, { 'countersign.yaml': skills, ...skillWith({}) }, 'countersign.yaml:7: there is no skill "mail"');
  const trusting = { 'countersign.yaml': 'egress: { ca_files: [ca.pem] }' };
  hasFault(t, trusting, 'ca.pem:1: cannot be read (ENOENT)');
  hasFault(t, { ...trusting, 'ca.pem': 'not one' }, 'ca.pem:1: holds no PEM certificate');
});

await t.test('a byte-order mark, line ends, blank lines and letter case change nothing', async (t) => {
  const clean = `# Settings\nauto_approve_max_risk: low\napprove_new_hosts: true\n${agent('hosts: [a.example]')}`;
  for (const [what, text] of Object.entries({
    BOM: `\uFEFF${clean}`,
    CRLF: clean.replaceAll('\n', '\r\n'),
    CR: clean.replaceAll('\n', '\r'),
    'blank lines': `\n${clean.replaceAll('\n', '  \n\n')}`,
    'letter case': clean.replace('low', 'LOW').replace('true', 'True').replace('a.example', 'A.Example'),
  })) {
    t.strictSame(settingsOf(text), settingsOf(clean), what);
  }
  faultyAt(t, [[Buffer.from(`\uFEFF${clean}`, 'utf16le'), '1: is not UTF-8 text; save it as UTF-8']]);
});

await t.test('a bad variable is named, and its value is not repeated', async (t) => {
  for (const [name, value, cause] of [
    ['COUNTERSIGN_DATABASE_URL', 'mysql://user:secret@db', 'must be a postgres:// URL'],
    ['COUNTERSIGN_ADMIN_EMAIL', 'admin', 'must be an e-mail address'],
    ['COUNTERSIGN_ADMIN_PASSWORD', 'short', 'must have at least 8 characters'],
    ['COUNTERSIGN_CONTROL_URL', 'control:7481', 'must be an http or https URL'],
    ['COUNTERSIGN_PROXY_KEY', 'short'.padEnd(20), 'must have at least 16 characters'],
    ['COUNTERSIGN_PROXY_KEY', 'a header could not carry this', 'must be ASCII, with no space'],
  ]) {
    t.throws(() => readEnvironment({ [name]: value }), { message: `${name} ${cause}.` });
  }
  t.throws(() => readEnvironment({ COUNTERSIGN_ADMIN_PASSWORD: 'long enough' }), /ADMIN_EMAIL must be too/);
  t.equal(readEnvironment({ COUNTERSIGN_DATABASE_URL: '' }).databaseUrl, undefined, 'empty is unset');
});
