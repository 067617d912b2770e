import assert from 'node:assert/strict';
import { execFile, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { startCountersign } from '../support/countersign.js';
import { folderWith } from '../support/folders.js';
import { plain, readerOfGate } from '../support/reading.js';
import { holdsForAll } from '../support/seeded.js';

const countersign = await startCountersign(t, { settings: { limits: { gated_body: '16KiB', drain: '100ms' } } });
const folder = folderWith({ 'ca.pem': countersign.ca });
const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: '1', GIT_SSL_CAINFO: join(folder, 'ca.pem') };
const AUTHOR = ['-c', 'user.name=Agent', '-c', 'user.email=agent@example.com'];
const git = async (place, ...words) =>
  (await promisify(execFile)('git', [...AUTHOR, ...words], { cwd: join(folder, place), env })).stdout.trim();

await git('.', 'init', '--bare', '-b', 'main', 'remote.git');
await git('remote.git', 'config', 'http.receivepack', 'true');
await git('remote.git', 'config', 'receive.advertisePushOptions', 'true');
await git('.', 'init', '-b', 'main', 'work');

async function commit(content) {
  writeFileSync(join(folder, 'work', 'file'), content);
  await git('work', 'add', 'file');
  await git('work', 'commit', '-m', 'A change');
  return git('work', 'rev-parse', 'HEAD');
}

/** Answers a request with git's own CGI program. */
async function gitHttpBackend({ method, url, headers, bytes }, response) {
  const [PATH_INFO, QUERY_STRING = ''] = url.split('?');
  const request = { PATH_INFO, QUERY_STRING, REQUEST_METHOD: method, CONTENT_TYPE: headers['content-type'] ?? '' };
  const backend = spawn('git', ['http-backend'], {
    env: { ...env, ...request, GIT_PROJECT_ROOT: folder, GIT_HTTP_EXPORT_ALL: '1' },
  });
  // With no body to read it may have ended already, and then even an empty write fails.
  backend.stdin.end(bytes.length > 0 ? bytes : undefined);
  const output = await buffer(backend.stdout);
  const end = output.indexOf('\r\n\r\n');
  response.writeHead(200, output.toString('latin1', 0, end).split(/\r\n|: /)).end(output.subarray(end + 4));
}

await t.test('a policy covers agent/ branches, with a pack of any size, while main takes a person', async (t) => {
  const gate = { requires: 'push', matches: 'POST /{repo}/git-receive-pack', body: 'git-push', binds: ['repo', 'ref'] };
  const skill = { gates: { gate }, unlisted: 'ask', allow: ['POST /{repo}/git-upload-pack'] };
  const w = await countersign.workspace(t, { skills: { git: skill } });
  w.upstream.respond = gitHttpBackend;
  const policy = await w.policy({
    requires: 'push',
    conditions: [{ field: 'ref', op: 'starts_with', value: 'refs/heads/agent/' }],
  });

  const proxy = ['-c', `http.proxy=${countersign.proxy.replace('//', `//agent:${(await w.withKey()).credential}@`)}`];
  const remote = `${w.upstream.url}/remote.git`;
  const push = (...words) => git('work', ...proxy, 'push', remote, ...words);
  const refs = () => git('remote.git', 'for-each-ref', '--format=%(refname:short) %(objectname)');
  const waiting = () => w.admin.list('/v1/approvals?status=open');

  const first = await commit(randomBytes(3 * 2 ** 20));
  await push('HEAD:refs/heads/agent/one');
  t.equal(await refs(), `agent/one ${first}`);
  t.match(await w.records(), [{ via: 'policy', bound: { ref: 'refs/heads/agent/one', change: 'create', new: first } }]);

  const second = await commit(randomBytes(2 * 2 ** 20));
  const both = ['HEAD:refs/heads/agent/one', 'HEAD:refs/heads/main'];
  await t.rejects(push(...both), /needs a person's approval/);
  t.equal(await refs(), `agent/one ${first}`, 'neither ref moves while one waits');
  const [approval, other] = await waiting();
  t.match([approval, other], [{ bound: { ref: 'refs/heads/main', new: second } }, undefined]);
  await w.admin.post(`/v1/approvals/${approval.id}/answer`, { decision: 'approve' });

  const third = await commit('Something else');
  await t.rejects(push('HEAD:refs/heads/main'), /needs a person's approval/, 'the yes is for that commit alone');
  await push(...both.map((refspec) => refspec.replace('HEAD', second)));
  t.equal(await refs(), `agent/one ${second}\nmain ${second}`);

  await t.rejects(push('-o', 'merge_request.create', `${third}:refs/heads/agent/one`), /needs a person's approval/);
  t.match((await waiting())[0], { undeclared: { options: ['merge_request.create'] } });
  await t.rejects(push(':refs/heads/agent/one'), /needs a person's approval/);
  t.match((await waiting())[0], { why: 'it deletes a branch or a tag' });
  await w.edit(policy, {
    conditions: [...policy.conditions, { field: 'change', op: 'in', value: ['create', 'delete'] }],
  });
  await push(':refs/heads/agent/one');
  t.equal(await refs(), `main ${second}`, 'a deletion has no pack');

  await git('.', ...proxy, 'clone', '--depth=1', remote, 'shallow');
  await git('shallow', ...proxy, 'push', 'origin', 'HEAD:refs/heads/agent/shallow');
  t.match(await refs(), 'agent/shallow', 'a fetch passes, and a shallow clone can push');
});

await t.test('git gets HTTP/1.1, since its push can hang over HTTP/2', async (t) => {
  const w = await countersign.workspace(t);
  w.upstream.respond = gitHttpBackend;
  const proxy = `http.proxy=${countersign.proxy.replace('//', `//agent:${(await w.withKey()).credential}@`)}`;
  const words = ['-c', proxy, '-c', 'http.version=HTTP/2', 'ls-remote', `${w.upstream.url}/remote.git`];
  const { stderr } = await promisify(execFile)('git', words, { env: { ...env, GIT_TRACE_CURL: '1' } });
  t.match(stderr, /Send header: GET \/remote.git\S+ HTTP\/1\.1/);
});

await t.test("git's own server takes a push for the refs that were tested, and for no other", async (t) => {
  const r = readerOfGate({ body: 'git-push' });
  await git('.', 'init', '--bare', 'hooked.git');
  const seen = join(folder, 'seen');
  writeFileSync(join(folder, 'hooked.git/hooks/pre-receive'), `#!/bin/sh\ncat > '${seen}'\nexit 1\n`, { mode: 0o755 });

  const packet = (text) => (Buffer.byteLength(text) + 4).toString(16).padStart(4, '0') + text;
  const ref = fc
    .constantFrom('main', 'agent/a', 'agent/b', 'é', 'a/b/c', 'agent/../main', 'a b')
    .map((name) => `refs/heads/${name}`);
  const line = fc.tuple(fc.constantFrom('1', 'a'), ref, fc.constantFrom('', '', '\n', '\n', '\0report-status', '\n\n'));
  let read = 0;
  const property = fc.property(fc.array(line, { minLength: 1, maxLength: 3 }), fc.boolean(), (lines, isShallow) => {
    const commands = lines.map(([digit, name, end]) => packet(`${digit.repeat(40)} ${'0'.repeat(40)} ${name}${end}`));
    const body = `${isShallow ? packet(`shallow ${'2'.repeat(40)}\n`) : ''}${commands.join('')}0000`;
    if (r.outcome('POST /x', body).includes('_')) return;
    read++;
    const { calls, body: sent } = r.read('POST /x', body);
    rmSync(seen, { force: true });
    spawnSync('git', ['receive-pack', '--stateless-rpc', 'hooked.git'], { cwd: folder, env, input: sent.serialised });
    const tested = calls.map(({ bound }) => plain(bound)).map((each) => `${each.old} ${each.new} ${each.ref}\n`);
    assert.equal(readFileSync(seen, 'utf8'), tested.join(''));
  });
  await holdsForAll(t, property, 150);
  t.ok(read > 25, 'and many were read, not rejected');
});
