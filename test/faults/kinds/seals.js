/** Something goes wrong at the commit of a seal. Each fault asks for checkpoints, which `verify` must find at the end. */
import { atCommit, heldFor, resumeOnceMet, stallDuring, TREATMENTS } from './steps.js';

const sealOf = ({ name }) => new RegExp(`insert into seals .*${name}`, 's');

const atSeal = (times, when, treatment) => ({
  times,
  holds: heldFor(treatment),
  async strike(run) {
    const { desk, control, otherControl } = run;
    const cause = () => desk.checkpoint(control);
    const hasStruck = await atCommit(run, { when, pattern: sealOf(desk), treatment, cause });
    if (hasStruck) await desk.checkpoint(otherControl);
    return hasStruck;
  },
});

export const SEALS = {
  'kill control in a seal, before COMMIT': atSeal(3, 'before', TREATMENTS.kill),
  'kill control in a seal, after COMMIT': atSeal(3, 'after', TREATMENTS.kill),
  'cut a seal before COMMIT': atSeal(12, 'before', TREATMENTS.cut),
  'cut a seal after COMMIT': atSeal(12, 'after', TREATMENTS.cut),
  'both replicas seal at once': {
    times: 12,
    spares: ({ rig }) => rig.controls,
    async strike(run) {
      const { desk, control, otherControl, upstream } = run;
      const cause = () => desk.checkpoint(control);
      const { line, ended } = await stallDuring(run, cause, 'before', sealOf(desk), { caller: control.name });
      if (!line) return false;
      // The rival then has rows of its own to seal.
      await upstream.nextGated(desk.name);
      const rival = desk.checkpoint(otherControl);
      const hasMet = await resumeOnceMet(run, line, rival, /seal/);
      return (await Promise.all([ended, rival])).every(Boolean) && hasMet;
    },
  },
};
