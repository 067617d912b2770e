import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { decisionsIn, printedBy, SENTENCE } from '../support/clients.js';
import { needs } from '../support/needs.js';
import { startCountersign } from '../support/countersign.js';
import { startGitHub } from '../support/github.js';
import { startMcp } from '../support/mcp.js';
import { startSlack } from '../support/slack.js';
import { startStripe } from '../support/stripe.js';
import { startUpstream } from '../support/upstream.js';

const AGENT = fileURLToPath(new URL('clients/node.js', import.meta.url));
const countersign = await startCountersign(t);

const gate = (requires, matches, binds, more) => ({ [requires]: { requires, matches, binds, ...more } });

async function setUp(t) {
  const [api, plain, stripe, openai, github, slack, mcp] = [
    await startUpstream(t),
    await startUpstream(t, { tls: false }),
    await startStripe(t),
    await startUpstream(t),
    await startGitHub(t),
    await startSlack(t),
    await startMcp(t),
  ];
  const refund = { when: { method: 'tools/call', 'params.name': 'create_refund' }, free: ['id', 'jsonrpc'] };
  const skills = {
    payments: { hosts: [api.host, plain.host] },
    stripe: { hosts: [stripe.host], gates: gate('refund', 'POST /v1/refunds', ['charge', 'amount'], { body: 'form' }) },
    openai: { hosts: [openai.host], gates: gate('delete', 'DELETE /v1/files/{file}', ['file']) },
    github: {
      hosts: [github.host],
      gates: gate('merge', 'PUT /repos/{owner}/{repo}/pulls/{pull}/merge', ['pull', 'sha']),
    },
    slack: {
      hosts: [slack.host],
      refusal: 'slack',
      gates: gate('post', 'POST /api/chat.postMessage', ['channel', 'text'], { body: 'form' }),
    },
    mcp: { hosts: [mcp.host], refusal: 'mcp', gates: gate('refund', 'POST /mcp', ['params.arguments.pence'], refund) },
  };
  const servers = {
    fetch: api,
    'fetch, plain HTTP': plain,
    'undici, own Agent': api,
    https: api,
    'https, own Agent': api,
    'plain HTTP, own Agent': plain,
    axios: api,
    'axios, plain HTTP': plain,
    'axios, own Agent': api,
    stripe,
    openai,
    octokit: github,
    slack,
    mcp,
  };
  const writes = () =>
    [
      ...[api, plain, stripe, openai, github, slack].flatMap(({ received }) => received.map(({ url }) => url)),
      ...mcp.calls.map(({ name }) => name),
    ].filter((each) => /charges|refund|files|merge|postMessage/.test(each));
  return { workspace: await countersign.workspace(t, { upstream: api, skills }), servers, writes };
}

async function tryClients(t, node) {
  t.comment(execFileSync(node, ['--version']).toString().trim());
  const { workspace, servers, writes } = await setUp(t);
  const names = Object.keys(servers);
  const run = (some) => {
    const urls = Object.fromEntries(some.map((name) => [name, servers[name].url]));
    return printedBy(t, countersign, workspace, [node, AGENT, JSON.stringify(urls)]);
  };

  const refused = await run(names);
  for (const name of names) t.match(refused[name], { read: true, write: SENTENCE }, name);
  t.match(refused.mcp.write, /^isError: /, "the model gets it as the tool's error");
  t.same(writes(), []);
  t.same(decisionsIn(countersign, workspace), Array(names.length).fill('approval_required'), 'none tried twice');

  const sdks = ['stripe', 'openai', 'octokit', 'slack', 'mcp'];
  const approvalIds = sdks.map((name) => /apr_\w+/.exec(refused[name].write)[0]);
  await workspace.approve({ approvalIds });
  const approved = await run(sdks);
  for (const name of sdks) t.equal(approved[name].write, 'success', `${name}, once approved`);
  t.equal(writes().length, sdks.length);
}

await t.test('on this Node', (t) => tryClients(t, process.execPath));

const NODE_24 = fileURLToPath(new URL('../../.ci/node-24/bin/node', import.meta.url));
const UNDICI_8 = new URL('../../.ci/node-24/undici-8/node_modules/undici/index.js', import.meta.url);
const needsNode24 = () => needs(existsSync(UNDICI_8), 'run .ci/install-node-24');

// From 24, Node has proxy support of its own.
await t.test('on Node 24', needsNode24(), (t) => tryClients(t, NODE_24));

/** Each client must read, and have its write held. */
async function tryBriefly(t, node, names, options) {
  const { workspace, servers, writes } = await setUp(t);
  const urlOf = (name) => servers[name.endsWith('plain HTTP') ? 'fetch, plain HTTP' : name].url;
  const urls = JSON.stringify(Object.fromEntries(names.map((name) => [name, urlOf(name)])));
  const outcomes = await printedBy(t, countersign, workspace, [node, AGENT, urls], options);
  for (const name of names) t.match(outcomes[name], { read: true, write: SENTENCE }, name);
  t.same([writes(), decisionsIn(countersign, workspace)], [[], names.map(() => 'approval_required')]);
}

for (const [title, node, options] of [
  ['this Node', process.execPath, {}],
  ['Node 24', NODE_24, needsNode24()],
]) {
  const names = ['fetch', 'fetch, plain HTTP', 'undici, own Agent', 'https, own Agent', 'plain HTTP, own Agent'];
  await t.test(`with no sandbox, the preload covers clients on ${title}`, options, (t) =>
    tryBriefly(t, node, names, { flags: ['--uncontained'] }),
  );
}

for (const flags of [[], ['--uncontained']]) {
  await t.test(`fetch is gated after undici 8 is imported: run ${flags.join(' ')}`.trim(), needsNode24(), (t) =>
    tryBriefly(t, NODE_24, ['undici 8, plain HTTP', 'fetch, plain HTTP', 'fetch'], {
      flags,
      env: { UNDICI_8: UNDICI_8.href },
    }),
  );
}
