/** The longest that a gated call takes while a policy is written in a workspace of 500 agents, on each store. */
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { signIn } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { startPostgres } from '../support/postgres.js';
import { BIN, freePort } from '../support/processes.js';
import { run, tearDown } from '../support/script.js';
import { CHARGE } from '../support/skills.js';
import { startUpstream } from '../support/upstream.js';
import { converse, openTunnel, post } from './rig/load.js';
import { hardware, startServer } from './rig/machine.js';
import { ANSWER } from './rig/peers.js';
import { compare, target } from './rig/rounds.js';

const TARGET_MS = 200;
/** Calls go on for this long after a write, so that they meet the proxy's fetch of the new manifest too. */
const AFTER_MS = 300;
const POLICIES = '/v1/approval-policies';
const ROOMY = { per_turn: 1_000_000, per_day: 1_000_000, mode: 'on' };

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { agents: text('500'), gates: text('20'), 'own-policies': text('50'), rounds: text('9'), store: text('') },
});
const [agents, gates, ownPolicies] = [values.agents, values.gates, values['own-policies']].map(Number);

/** `serve`, with agents that each have one host of their own and a skill whose gates are all for charges. */
async function startServe(store, host) {
  const [port, controlPort] = [await freePort(), await freePort()];
  const agentOf = (_, index) => [`agent-${index}`, { skills: ['payments'], hosts: [`host-${index}.example.com`] }];
  const gateOf = (_, index) => [`charge-${index}`, { ...CHARGE, matches: `POST /charges/${index}` }];
  const files = operatorFiles(
    {
      proxy: { listen: `127.0.0.1:${port}` },
      control: { listen: `127.0.0.1:${controlPort}` },
      workspaces: { main: { agents: Object.fromEntries(Array.from({ length: agents }, agentOf)) } },
    },
    { payments: { hosts: [host], gates: Object.fromEntries(Array.from({ length: gates }, gateOf)) } },
  );
  const database = store === 'postgres' && { COUNTERSIGN_DATABASE_URL: (await startPostgres()).urlFor() };
  const env = { ...ADMIN_VARIABLES, ...database };
  const command = [process.execPath, BIN, 'serve', '--config', files.file];
  const { stop } = await startServer(command, { port, env, isProxy: false });
  return { port, stop, ca: files.ca(), admin: await signIn(`http://127.0.0.1:${controlPort}`, ADMIN) };
}

/** Sends one call after another from before `write` until after it. */
async function callsDuring(socket, request, write) {
  const found = { longest: 0 };
  const writing = (async () => {
    const start = await setTimeout(20).then(() => performance.now());
    await write();
    found.write = performance.now() - start;
    await setTimeout(AFTER_MS);
  })();
  const ended = new AbortController();
  const calling = (async () => {
    while (!ended.signal.aborted) {
      const [start, left] = [performance.now(), [request]];
      await converse(socket.removeAllListeners('error'), () => left.pop());
      found.longest = Math.max(found.longest, performance.now() - start);
    }
  })();
  await Promise.all([writing.finally(() => ended.abort()), calling]);
  return found;
}

async function measureOn(store, host) {
  const { admin, stop, ...proxy } = await startServe(store, host);
  const policy = (terms) => admin.post(POLICIES, { selector: 'act', requires: 'charge', ...ROOMY, ...terms });
  const forAll = await policy({});
  const firstGate = { selector: 'operation', skill_id: 'payments', matches: 'POST /charges/0' };
  const own = [];
  for (let index = 1; index <= Math.max(1, ownPolicies); index++)
    own.push(await policy({ ...firstGate, agent_id: `agent-${index % agents}` }));

  const { key } = await admin.post('/v1/agents/agent-0/keys');
  const socket = await openTunnel({ name: 'Countersign', ...proxy, credential: key }, host);
  let edits = 0;
  const edit = (edited) => () =>
    admin.put(`${POLICIES}/${edited.id}`, { ...edited, version: undefined, per_day: ROOMY.per_day - ++edits });
  const writes = {
    'no write': () => {},
    "an edit of another agent's policy": edit(own[0]),
    "an edit of the caller's policy, which is every agent's": edit(forAll),
    'a read of every policy, which an open console repeats': () => admin.list(POLICIES),
  };

  const title = `${store}: ${agents} agents with ${gates} gates, ${own.length} with a policy of their own`;
  const columns = { longest: 'longest gated call, ms', write: 'the write, ms' };
  const measure = (write) => callsDuring(socket, post(host, '/charges/1'), write);
  const found = await compare(title, columns, writes, measure, { rounds: Number(values.rounds), seconds: 0 });
  for (const name of Object.keys(writes).slice(1))
    target(`longest gated call during ${name}, ms`, found[name].longest, { atMost: TARGET_MS });
  socket.destroy();
  await stop();
}

try {
  console.log(hardware());
  const upstream = await startUpstream(run);
  upstream.respond = (_request, response) => response.end(ANSWER);
  for (const store of values.store ? [values.store] : ['postgres', 'embedded']) await measureOn(store, upstream.host);
} finally {
  await tearDown();
}
