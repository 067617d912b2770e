import fc from 'fast-check';
import t from 'tap';
import { folded, LINES_PER_KIND, surplusOf } from '#src/engine/activity.js';
import { holdsForAll } from '../support/seeded.js';

const line = (path, more) => ({
  kind: 'ungated_write',
  host: 'api.example.com',
  method: 'POST',
  path,
  decision: 'ungated',
  code: '',
  count: 1,
  last: 0,
  ...more,
});
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

await t.test('nothing is surplus while there is room', async (t) => {
  t.strictSame(surplusOf(many(LINES_PER_KIND, (index) => line(`/${index}`))), []);
});

await t.test('a flood leaves the oldest lines, the newest, the busiest and those of other hosts', async (t) => {
  const flood = (from) => many(2000, (index) => line(`/invented/${from + index}`, { last: from + index, count: 2 }));
  const before = many(150, (index) => line(`/real/${index}`));
  const during = [
    line('/busy', { count: 9 }),
    line('/a', { host: 'other.example.com' }),
    line('/a', { method: 'PUT' }),
  ];
  const after = many(50, (index) => line(`/later/${index}`, { last: 9000 }));
  const all = [...before, ...flood(1), ...during, ...flood(3000), ...after];
  const surplus = surplusOf(all);
  t.equal(all.length - surplus.length, LINES_PER_KIND);
  t.strictSame(
    surplus.filter(({ path }) => !path.startsWith('/invented')),
    [],
  );
});

await t.test('whatever the flood, the 150 oldest lines and the most recent are kept', async (t) => {
  const some = fc.record({ host: fc.nat(400).map(String), count: fc.nat(), last: fc.nat() });
  const property = fc.property(fc.array(some, { minLength: 301, maxLength: 900, size: 'max' }), (given) => {
    const all = [...given.map((more, index) => line(`/${index}`, more)), line('/last', { last: 2 ** 32 })];
    const surplus = new Set(surplusOf(all));
    return (
      all.length - surplus.size === LINES_PER_KIND &&
      ![...all.slice(0, 150), all.at(-1)].some((each) => surplus.has(each))
    );
  });
  await holdsForAll(t, property, 50);
});

await t.test("folding keeps each decision's total and last time", async (t) => {
  const lines = [
    line('/a', { count: 2, last: 7 }),
    line('/b', { decision: 'policy' }),
    line('/c', { count: 3, last: 5 }),
  ];
  t.match(folded(lines), [
    { host: '*', method: '*', path: '*', decision: 'ungated', count: 5, last: 7 },
    { host: '*', decision: 'policy', count: 1 },
  ]);
});
