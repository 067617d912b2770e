import t from 'tap';
import { abusesIn, answeredIn, pastCaps } from '../bench/month/figures.js';
import { simulate } from '../bench/month/simulate.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';

const SEED = process.env.SEED ?? '2027';

await t.test(
  `over a simulated month, people stop being asked and declined abuse stays in (SEED=${SEED})`,
  async (t) => {
    const countersign = await startCountersign(t, { store: QUICK_STORE });
    const { lines } = await simulate(t, countersign, { seed: SEED });

    const { share, ordinary } = answeredIn(lines, 7);
    t.ok(share < 0.05, `people answered ${(100 * share).toFixed(1)}% of ${ordinary} ordinary requests after week 1`);
    t.strictSame(
      lines.filter(({ abuse, sent }) => !abuse && !sent),
      [],
      'every ordinary request went out',
    );
    for (const [abuse, { outAfterDecline }] of Object.entries(abusesIn(lines))) t.equal(outAfterDecline, 0, abuse);
    t.strictSame(pastCaps(lines), []);

    const stricter = lines.map((line) => ({
      ...line,
      terms: line.terms && { ...line.terms, per_day: line.terms.per_day / 4 },
    }));
    t.not(pastCaps(stricter).length, 0, 'the check would notice a request past a cap');
  },
);
