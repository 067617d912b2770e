/** An agent in a process of its own. Told a number of connections, it sends hard bodies on each until `stop`. */
import { setPriority } from 'node:os';
import { agentClient } from '../../support/agent.js';
import { hardBodies } from './hard-bodies.js';

// What is measured is the proxy's work for this agent, and not this agent's own work on the same cores.
setPriority(19);

const agent = agentClient(JSON.parse(process.argv[2]));
const bodies = hardBodies().map(([, path, body]) => [path, Buffer.from(body)]);
let sent = 0;
let counts;
let loops;
let isSending = false;

async function keepSending() {
  const { status } = await agent.post(...bodies[sent++ % bodies.length]);
  counts[status === 503 ? 'refused' : 'read']++;
  if (isSending) await keepSending();
}

process.on('message', async (told) => {
  isSending = told !== 'stop';
  if (isSending) {
    counts = { read: 0, refused: 0 };
    loops = Array.from({ length: told }, keepSending);
  } else {
    await Promise.all(loops);
    process.send(counts);
  }
});
process.send('ready');
