/** Seatbelt exists only on macOS. These read the profile as it would, and run everything around it. */
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, realpathSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { wantedFor } from '#src/cli/run/own-files.js';
import { directPatterns, Exits } from '#src/sandbox/exits.js';
import { planFor } from '#src/sandbox/plan.js';
import { containOnMacOs, seatbeltProfile } from '#src/sandbox/seatbelt.js';
import { folderWith } from '../support/folders.js';

const files = [
  'countersign.yaml',
  'data/ca-key.pem',
  'data/ca.pem',
  'team/skills/a.md',
  '.git/HEAD',
  '.git/objects/a',
  '.git/config',
];
const cwd = realpathSync(folderWith(Object.fromEntries(files.map((name) => [name, '']))));
process.chdir(cwd);
const plan = planFor({
  writable: [],
  cache: undefined,
  files: ['countersign.yaml'],
  folders: ['team/skills'],
  unwanted: [],
  enclosing: [],
  hidden: ['data'],
  shown: ['data/ca.pem'],
});
const exitsWith = (direct, port = 7480) =>
  new Exits(
    new URL(`http://agent:key@127.0.0.1:${port}`),
    directPatterns(direct),
    new URL('http://127.0.0.1:7481'),
    [7482],
  );

/** The profile's top-level forms, each a nested list of words and strings. */
function formsOf(profile) {
  const open = [[]];
  for (const [token] of profile.matchAll(/#?"(?:\\.|[^"\\])*"|[()]|[^\s()]+/g)) {
    if (token === '(') open.push([]);
    else if (token === ')') open.at(-2).push(open.pop());
    else open.at(-1).push(token.startsWith('"') ? JSON.parse(token) : token);
  }
  if (open.length !== 1) throw new Error('a bracket is left open');
  return open[0];
}

/** The last rule that names the operation, and has no filter or one that matches, decides. */
function allows(profile, operation, subject) {
  const names = (word) =>
    word === 'default' || word === operation || (word.endsWith?.('*') && operation.startsWith(word.slice(0, -1)));
  const matches = ([kind, ...values]) =>
    ({
      subpath: `${subject}/`.startsWith(`${values[0]}/`),
      literal: subject === values[0],
      'global-name': subject === values[0],
      remote: [subject, subject.replace(/\d+$/, '*')].includes(values.join(' ')),
    })[kind];
  const holds = (rule) => rule.some(names) && (!rule.some(Array.isArray) || rule.filter(Array.isArray).some(matches));
  return formsOf(profile).findLast(holds)[0] === 'allow';
}

await t.test("the profile hides a person's session before there is one, even in a writable home folder", async (t) => {
  const home = join(realpathSync(folderWith({ 'users/ada/a': '' })), 'users/ada');
  const own = { HOME: home, XDG_CACHE_HOME: join(home, 'cache'), XDG_CONFIG_HOME: join(home, 'config') };
  for (const [name, value] of Object.entries(own)) {
    const before = process.env[name];
    process.env[name] = value;
    t.teardown(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
  }
  const wanted = wantedFor({ workspace: 'main', agent_id: 'billing' }, [], folderWith(), [home, join(home, '../..')]);
  const profile = seatbeltProfile({ plan: planFor(wanted), exits: exitsWith([]) }, '/private/tmp/own', 50_000);
  t.ok(allows(profile, 'file-write-data', join(home, 'a')));
  for (const operation of ['file-read-data', 'file-write-data', 'file-write-create'])
    t.notOk(allows(profile, operation, join(home, '.countersign-login/sessions.json')), operation);
  for (const path of ['.countersign-login', '..', '.'])
    t.notOk(allows(profile, 'file-write-unlink', join(home, path)), `${path} cannot be renamed`);
});

await t.test('the profile opens the working folder, and keeps what governs the agent', async (t) => {
  const profile = seatbeltProfile({ plan, exits: exitsWith([]) }, '/private/tmp/own', 50_000);
  const access = (path) =>
    ['file-read-data', 'file-write-data', 'file-write-unlink'].filter((each) => allows(profile, each, path)).length;
  const [HIDDEN, READ_ONLY, NOT_RENAMED, WRITABLE] = [0, 1, 2, 3];
  const wanted = {
    [`${cwd}/notes.md`]: WRITABLE,
    [`${cwd}/.git/objects/a`]: WRITABLE,
    '/private/tmp/own/a': WRITABLE,
    [`${cwd}/team`]: NOT_RENAMED,
    [`${cwd}/.git`]: NOT_RENAMED,
    [`${cwd}/countersign.yaml`]: READ_ONLY,
    [`${cwd}/team/skills/new.md`]: READ_ONLY,
    [`${cwd}/.git/config`]: READ_ONLY,
    [`${cwd}/.git/commondir`]: READ_ONLY,
    [`${cwd}/.git/hooks/pre-commit`]: READ_ONLY,
    [`${cwd}/data/ca.pem`]: READ_ONLY,
    '/Users/ann/.zshrc': READ_ONLY,
    [`${cwd}/data/ca-key.pem`]: HIDDEN,
  };
  t.strictSame(Object.fromEntries(Object.keys(wanted).map((path) => [path, access(path)])), wanted);
});

await t.test('it opens one port, and with --direct localhost all but those of Countersign', async (t) => {
  const ends = [
    'tcp localhost:50000',
    'tcp localhost:3000',
    'tcp localhost:7481',
    'tcp localhost:7482',
    'tcp example.com:443',
    'udp 192.0.2.1:53',
    '/var/run/mDNSResponder',
  ];
  const reached = (direct) => {
    const profile = seatbeltProfile({ plan, exits: exitsWith(direct) }, '/private/tmp/own', 50_000);
    return ends.filter((end) => allows(profile, 'network-outbound', end));
  };
  t.strictSame(reached([]), ends.slice(0, 1));
  t.strictSame(reached(['example.com']), ends.slice(0, 1));
  t.strictSame(reached(['localhost']), ends.slice(0, 2));
});

await t.test('it opens no service that resolves a name or starts a program', async (t) => {
  const profile = seatbeltProfile({ plan, exits: exitsWith([]) }, '/private/tmp/own', 50_000);
  const services = [
    'com.apple.dnssd.service',
    'com.apple.coreservices.launchservicesd',
    'com.apple.coreservices.appleevents',
  ];
  t.strictSame(
    services.filter((name) => allows(profile, 'mach-lookup', name)),
    [],
  );
  t.ok(allows(profile, 'mach-lookup', 'com.apple.logd'));
});

await t.test("a folder's name cannot add a rule", async (t) => {
  const odd = String.raw`/a\")) (allow default) ("`;
  const profile = seatbeltProfile({ plan, exits: exitsWith([]) }, odd, 50_000);
  t.ok(allows(profile, 'file-write-data', `${odd}/file`));
  t.notOk(allows(profile, 'file-write-data', '/etc/hosts'));
});

await t.test('the command is started under the profile, whose one port leads to the proxy', async (t) => {
  const proxy = createServer(({ url }, response) => response.end(`the proxy got ${url}`)).listen(0, '127.0.0.1');
  await once(proxy.unref(), 'listening');
  const folder = folderWith({ 'sandbox-exec': '#!/bin/sh\nprintf %s "$2" > "$0.profile"; shift 3; exec "$@"' });
  const standIn = join(folder, 'sandbox-exec');
  chmodSync(standIn, 0o755);
  const said = [];
  const confines = { plan, exits: exitsWith([], proxy.address().port), folder, say: (line) => said.push(line) };
  const sandbox = await containOnMacOs(confines, standIn);

  const script = 'curl -s http://api.example/ > answer; git init --quiet new; touch new/.git/hooks/pre-commit; exit 4';
  const env = { PATH: process.env.PATH, http_proxy: sandbox.proxyUrl };
  t.equal(await sandbox.run({ command: ['sh', '-c', script], env }), 4);
  t.equal(readFileSync('answer', 'utf8'), 'the proxy got http://api.example/');
  t.ok(
    allows(
      readFileSync(`${standIn}.profile`, 'utf8'),
      'network-outbound',
      `tcp localhost:${new URL(sandbox.proxyUrl).port}`,
    ),
  );
  t.notOk(existsSync('new/.git/hooks/pre-commit'));
  t.match(said, ['It is now pre-commit.disabled']);
});
