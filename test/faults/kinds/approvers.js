/**
 * Two answers to one approval race, on different replicas. The first is stalled before its commit until the second has
 * caught up with it, while copies of the request wait for the result.
 */
import { ADMIN } from '../../support/deployment.js';
import { ANN } from '../operator.js';
import { raised, resumeOnceMet, stallDuring, throughEach } from './steps.js';

const race = (times, path, ...answers) => ({
  times,
  spares: ({ rig }) => rig.controls,
  async strike(run) {
    const { chance, sender, desk, proxy, control, otherControl } = run;
    const { call, id, seen } = (await raised(run, path)) ?? {};
    if (!call) return false;
    const [first, second] = chance.shuffled(answers);
    const give = ([person, decision], at) => desk.answer(id, decision, { seen, person, at });
    const held = sender(proxy, desk.key, call, { headers: { 'Countersign-Wait': '1' } });

    const pattern = new RegExp(`insert into answers.*${id}`, 's');
    const { line, ended } = await stallDuring(run, () => give(first, control), 'before', pattern);
    if (!line) return false;
    const rival = give(second, otherControl);
    const hasMet = await resumeOnceMet(run, line, rival, /select from approvals|answered_by = /);
    const given = await Promise.all([ended, rival]);
    await Promise.all([throughEach(run, desk.key, call), held]);
    return hasMet && given.every(({ status }) => status === 200 || status === 409);
  },
});

export const APPROVERS = {
  'a yes races a yes': race(12, '/credits', [ADMIN, 'approve'], [ANN, 'approve']),
  'a yes races a no': race(12, '/credits', [ADMIN, 'approve'], [ANN, 'decline']),
  'two yeses race, where two people are needed': race(10, '/wires', [ADMIN, 'approve'], [ANN, 'approve']),
  "one person's two yeses race, where two people are needed": race(6, '/wires', [ANN, 'approve'], [ANN, 'approve']),
  'a yes races a no, where two people are needed': race(6, '/wires', [ADMIN, 'approve'], [ANN, 'decline']),
};
