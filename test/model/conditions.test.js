/**
 * Each test by itself must agree with model.js. A policy may have a negative test only beside a positive one, which
 * null fails too, so whole requests could not show what the negative test makes of null.
 */
import t from 'tap';
import { holds } from '#src/engine/policies/conditions.js';
import { readerOfGate } from '../support/reading.js';
import { SEED } from '../support/seeded.js';
import { casesFrom, CUT } from './cases.js';
import { holds as holdsInModel } from './model.js';

await t.test(`a test on a list agrees with the model (SEED=${SEED})`, async (t) => {
  const cases = casesFrom(SEED);
  const batch = readerOfGate({ binds: ['[].account'] });
  const [differences, reached] = [[], new Set()];
  for (let round = 0; round < 3000; round++) {
    const items = cases.items();
    // The field is absent only if no item has it.
    const lacking = items.some((item) => 'account' in item) ? null : undefined;
    const given = items.map(({ account = lacking }) => (account === CUT ? null : account));
    for (const condition of cases.conditions({ binds: ['account'], numbers: [] })) {
      const expected = given.every((each) => holdsInModel(condition, each));
      const real = holds(condition, batch.call('POST /x', items).tested.get('[].account'));
      if (real !== expected) differences.push({ condition, given, real });
      reached.add(`${condition.op} ${given.includes(null) ? 'null' : expected}`);
    }
  }
  t.strictSame(differences.slice(0, 5), []);
  t.equal(reached.size, 4 * 3, 'each of four tests passes, fails and meets null');
});
