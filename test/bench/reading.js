/** What the engine spends on one request: as gates are added, and on the worst bodies of the largest size. */
import { readerOf } from '../support/reading.js';
import { gatesOf, HARD_SKILL, hardBodies } from './rig/hard-bodies.js';

const ROUNDS = 15;
const REQUESTS = 2000;

/** Processor time, so that other work on the machine does not count. */
function millisecondsOf(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const MATCHING = {
  paths: [(n) => ({ matches: `POST /things${n}/{id}` }), 'POST /things0/1', { amount: 1 }],
  when: [
    (n) => ({ matches: 'POST /mcp', when: { method: 'call', name: `tool${n}` } }),
    'POST /mcp',
    { method: 'call', name: 'tool0', amount: 1 },
  ],
  graphql: [
    (n) => ({ matches: 'POST /graphql', body: 'graphql', when: { mutation: `do${n}` } }),
    'POST /graphql',
    { query: 'mutation { do0(amount: 1) }' },
  ],
};

for (const [name, [gate, ...request]] of Object.entries(MATCHING)) {
  const readers = [1, 1000].map((count) => readerOf({ gates: gatesOf(count, gate) }));
  const rounds = Array.from({ length: ROUNDS }, () =>
    readers.map(({ read }) =>
      millisecondsOf(() => Array.from({ length: REQUESTS }, () => read(...request).calls[0].key)),
    ),
  );
  const [one, many] = [0, 1].map(
    (index) => (1000 * rounds.map((round) => round[index]).toSorted((a, b) => a - b)[ROUNDS >> 1]) / REQUESTS,
  );
  console.log(
    `${name}: ${one.toFixed(0)} µs with one gate, ${many.toFixed(0)} µs with a thousand (×${(many / one).toFixed(2)})`,
  );
}

const { outcome } = readerOf(HARD_SKILL);
for (const [name, path, body] of hardBodies()) {
  const bytes = Buffer.from(body);
  let result;
  const spent = millisecondsOf(() => (result = outcome(`POST ${path}`, bytes)));
  console.log(`${name}: ${spent.toFixed(0)} ms, ${result.slice(0, 20)}`);
}
