import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import {
  decisionsIn,
  KUBECTL,
  needsEveryClient,
  needsPython,
  printedBy,
  PYTHON,
  SENTENCE,
} from '../support/clients.js';
import { needsProgram } from '../support/needs.js';
import { startCountersign } from '../support/countersign.js';
import { answerNames } from '../support/dns-table.js';
import { folderWith } from '../support/folders.js';
import { GIT_AUTHOR, startGitServer } from '../support/git.js';
import { runCommand } from '../support/processes.js';
import { behindRun } from '../support/run.js';

answerNames({ 'elsewhere.test': ['127.0.0.1'] });
const countersign = await startCountersign(t);
const CHARGE = '{"account":"a","pence":4200}';
const PHRASE = /Approval required apr_\w+/;

await t.test('curl', needsProgram('curl'), async (t) => {
  const w = await countersign.workspace(t);
  const curl = (path, ...args) =>
    behindRun(t, countersign, w, ['curl', '-sS', '--fail-with-body', w.upstream.url + path, ...args]);
  t.has(await curl('/balance'), { code: 0, stdout: '{"ok":true}' });
  t.match(await curl('/charges', '--retry', '3', '-d', CHARGE), { code: 22, stdout: SENTENCE });
  t.same([w.sent(), decisionsIn(countersign, w)], [[''], ['approval_required']]);
});

await t.test('wget', needsProgram('wget'), async (t) => {
  const w = await countersign.workspace(t);
  const wget = (path, ...args) => behindRun(t, countersign, w, ['wget', '-O-', w.upstream.url + path, ...args]);
  t.has(await wget('/balance'), { code: 0, stdout: '{"ok":true}' });
  t.match(await wget('/charges', '--content-on-error', '--post-data', CHARGE), {
    code: 8,
    stdout: SENTENCE,
    stderr: PHRASE,
  });
  t.same([w.sent(), decisionsIn(countersign, w)], [[''], ['approval_required']]);
});

await t.test("Python's urllib, requests and httpx", needsPython('requests', 'httpx'), async (t) => {
  const w = await countersign.workspace(t);
  const agent = fileURLToPath(new URL('clients/python.py', import.meta.url));
  const outcomes = await printedBy(t, countersign, w, [PYTHON, agent, w.upstream.url]);
  for (const name of ['urllib', 'requests', 'httpx']) {
    t.match(outcomes[name], { read: true, error: PHRASE, body: SENTENCE }, name);
  }
  t.same([w.sent(), decisionsIn(countersign, w)], [['', '', ''], Array(3).fill('approval_required')]);
});

await t.test('git', needsProgram('git'), async (t) => {
  const server = await startGitServer(t);
  const push = {
    requires: 'push',
    matches: 'POST /{owner}/{repo}/git-receive-pack',
    body: 'git-push',
    binds: ['repo', 'ref', 'change', 'old', 'new'],
  };
  const w = await countersign.workspace(t, { upstream: server, skills: { git: { gates: { push } } } });
  // Past a megabyte, git probes first and then sends its push in chunks.
  const cwd = folderWith({ large: randomBytes(2 ** 21) });
  const sh = (script, ...args) =>
    behindRun(t, countersign, w, ['sh', '-ec', script, 'sh', ...args], { cwd, env: GIT_AUTHOR });

  const refused = await sh(
    'git clone -q "$1" shop; cd shop; cp ../large .; git add .; git commit -qm Second; git push',
    server.repository,
  );
  t.match(refused, { code: 1, stderr: new RegExp(`remote rejected\\] main -> main \\(${SENTENCE.source}`) });
  t.equal(server.git('log', '--format=%s'), 'First');
  t.same(decisionsIn(countersign, w), ['approval_required']);

  await w.approve({ approvalIds: [/apr_\w+/.exec(refused.stderr)[0]] });
  t.has(await sh('git -C shop push'), { code: 0 });
  t.equal(server.git('log', '--format=%s'), 'Second\nFirst');

  t.match(await sh('git clone https://elsewhere.test/other.git'), {
    code: 128,
    stderr: 'remote: Not sent: the agent "billing" may not reach',
  });
});

await t.test('npm install', async (t) => {
  const source = folderWith({ 'package/package.json': '{"name":"sample","version":"1.0.0"}' });
  const tarball = execFileSync('tar', ['-czf', '-', 'package'], { cwd: source });
  const fetching = { requires: 'install', matches: 'GET /risky', binds: [] };
  const w = await countersign.workspace(t, { skills: { registry: { gates: { fetching } } } });
  const versions = { '1.0.0': { name: 'sample', version: '1.0.0', dist: { tarball: `${w.upstream.url}/sample.tgz` } } };
  const described = JSON.stringify({ name: 'sample', 'dist-tags': { latest: '1.0.0' }, versions });
  w.upstream.respond = ({ url }, response) => response.end(url === '/sample.tgz' ? tarball : described);

  const cwd = folderWith({ 'package.json': '{}' });
  const flags = [`--registry=${w.upstream.url}`, '--no-audit', '--no-fund', '--no-update-notifier'];
  const install = (name) => behindRun(t, countersign, w, ['npm', 'install', name, ...flags], { cwd });
  t.has(await install('sample'), { code: 0 });
  t.match(readFileSync(join(cwd, 'node_modules/sample/package.json'), 'utf8'), '"1.0.0"');
  t.match(await install('risky'), { code: 1, stderr: SENTENCE });
  t.notOk(existsSync(join(cwd, 'node_modules/risky')));
  t.notOk(w.upstream.received.some(({ url }) => url === '/risky'));
  t.same(decisionsIn(countersign, w), ['approval_required']);
});

await t.test('doctor', needsEveryClient(), async (t) => {
  const w = await countersign.workspace(t);
  /** `programs` are shell scripts that come first on PATH. */
  const doctor = async (programs, files, ...flags) => {
    const scripts = Object.entries(programs).map(([name, script]) => [name, `#!/bin/sh\n${script}`]);
    const home = folderWith({ ...Object.fromEntries(scripts), ...files });
    for (const [name] of scripts) chmodSync(join(home, name), 0o755);
    const env = { HOME: home, PATH: [home, dirname(KUBECTL), process.env.PATH].join(':') };
    const args = ['doctor', '--config', countersign.files.file, ...flags];
    const { code, stdout } = await runCommand(t, args, { env, cwd: home });
    const lines = stdout.split('\n\n')[0].split('\n');
    return { code, first: lines[0], verdicts: Object.fromEntries(lines.slice(1).map((line) => line.split(/ {2,}/))) };
  };

  const well = await doctor({ python3: `exec ${PYTHON} "$@"` });
  t.match(well, { code: 0, first: /^the sandbox +works$/ });
  t.same(Object.values(well.verdicts), Array(13).fill('covered'));
  t.hasProps(well.verdicts, ['Java', 'Go', 'Python aiohttp', 'kubectl']);

  const programs = {
    python3: `exec ${PYTHON} -S "$@"`,
    // A runtime with no compiler.
    java: 'PATH="${PATH#*:}" exec java --limit-modules java.net.http "$@"',
  };
  const files = {
    '.curlrc': `cacert = ${join(countersign.files.folder, 'upstream-ca.pem')}`,
    '.gitconfig': '[http]\nproxy = ""',
  };
  t.match(await doctor(programs, files, '--uncontained'), {
    code: 1,
    first: /^the sandbox +not used$/,
    verdicts: {
      curl: /^distrusts the proxy.*curlrc/,
      git: /^bypasses the proxy.*http\.proxy/,
      'Node fetch': /^covered$/,
      'Python urllib': /^covered$/,
      'Python httpx': 'not installed',
      Java: /^not checked.*JDK/,
      Go: /^bypasses the proxy.*contained run on Linux/,
    },
  });

  t.match(await doctor({ bwrap: 'echo "bwrap: Unknown option --disable-userns" >&2; exit 1' }), {
    code: 1,
    first: /^the sandbox +failed\. No sandbox can be made/,
  });
  t.same([w.sent(), await w.admin.list('/v1/approvals')], [[], []]);
});
