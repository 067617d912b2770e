/** An agent in a process of its own. Told a number of connections, it sends hard bodies on each until `stop`. */
import { agentClient } from '../../support/agent.js';
import { hardBodies } from './hard-bodies.js';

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

process.on('message', (told) => {
  isSending = told !== 'stop';
  if (isSending) {
    counts = { read: 0, refused: 0 };
    loops = Array.from({ length: told }, keepSending);
  } else void Promise.all(loops).then(() => process.send(counts));
});
process.send('ready');
