/** An agent in a process of its own. Told a load and a number of connections, it sends that load on each until `stop`. */
import { agentClient } from '../../support/agent.js';
import { hardBodies } from './hard-bodies.js';

const agent = agentClient(JSON.parse(process.argv[2]));
const bodies = hardBodies().map(([, path, body]) => [path, Buffer.from(body)]);
const batch = JSON.stringify(Array.from({ length: 100 }, (_, amount) => ({ method: 'call', name: 'tool0', amount })));
const LOADS = { bodies: (n) => bodies[n % bodies.length], batches: () => ['/mcp', batch] };
let sent = 0;
let counts;
let loops;
let isSending = false;

async function keepSending(load) {
  const { status } = await agent.post(...load(sent++));
  counts[status === 503 ? 'refused' : 'read']++;
  if (isSending) await keepSending(load);
}

process.on('message', (told) => {
  isSending = told !== 'stop';
  if (isSending) {
    counts = { read: 0, refused: 0 };
    loops = Array.from({ length: told.connections }, () => keepSending(LOADS[told.load]));
  } else void Promise.all(loops).then(() => process.send(counts));
});
process.send('ready');
