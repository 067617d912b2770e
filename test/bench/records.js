// Times the record's filters, totals and export through the API, on PostgreSQL: node test/bench/records.js [rows]
import { tallier } from '#src/control/records/tallies.js';
import { openPostgres } from '#src/db/postgres.js';
import { startCountersign } from '../support/countersign.js';
import { generateRecords } from '../support/history.js';

const ROWS = Number(process.argv[2] ?? 1_000_000);
const RUNS = 5;

const teardowns = [];
const { admin, postgres } = await startCountersign({ teardown: (end) => teardowns.push(end) }, { store: 'postgres' });
const database = openPostgres(postgres.urlFor(), { name: 'bench', timeoutMs: 0 });

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, ms: Math.round(performance.now() - start) };
}

const [{ id: personId }] = await admin.list('/v1/people');
await generateRecords(database, { workspace: 'main', personId, count: ROWS, days: 90 });
await database.script(`insert into disputes (record_id, actor, reason)
  select id, '{"kind": "key", "id": "key_1", "name": "audit"}', 'Paid twice' from records where seq % 2003 = 0; analyze`);
const tally = tallier(database);
await tally();
console.log(`${ROWS} rows, tallied in ${(await timed(tally)).ms} ms`);
await database.script('analyze tallies');

const [old] = await database.query('select approval_id, request_id from records where seq = 10');
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
const PATHS = [
  '',
  `?cursor=${ROWS / 100}`,
  '?limit=500',
  '?agent_id=rare',
  '?via=person',
  '?via=policy',
  '?requires=charge',
  '?requires=transfer',
  '?requires=unheard-of',
  '?policy_id=pol_old',
  '?policy_id=pol_charge',
  '?policy_id=pol_charge&requires=payout',
  `?approval_id=${old.approval_id}`,
  `?request_id=${old.request_id}`,
  '?disputed=true',
  '?disputed=false',
  '?disputed=true&via=person&requires=refund',
  `?from=${daysAgo(0)}`,
  `?to=${daysAgo(80)}`,
  `?from=${daysAgo(45)}&to=${daysAgo(45)}&via=person`,
  '?agent_id=billing&requires=transfer&via=person',
  '?agent_id=rare&via=person',
  '/daily',
  '/daily?days=366',
  '/daily?days=90&agent_id=billing&requires=charge&via=policy',
  '/daily?days=1&agent_id=billing',
];

console.log(`median and slowest of ${RUNS}, in ms; items`);
for (const path of PATHS) {
  const runs = [];
  for (let run = 0; run < RUNS; run++) runs.push(await timed(() => admin.get(`/v1/records${path}`)));
  const times = runs.map(({ ms }) => ms).toSorted((a, b) => a - b);
  const figures = [times[RUNS >> 1], times.at(-1), runs[0].result.items.length];
  console.log(figures.map((figure) => String(figure).padStart(6)).join(''), ` /v1/records${path}`);
}

for (const format of ['csv', 'jsonl']) {
  const { result, ms } = await timed(() => admin.call('GET', `/v1/records/export?format=${format}&from=${daysAgo(4)}`));
  console.log(`export as ${format}: ${result.text.split('\n').length - 1} lines in ${ms} ms`);
}

await database.close();
for (const end of teardowns) await end();
