/** The operator takes a permission away, and requests that need it follow at once, before any proxy can have heard. */
import { soon } from '../patience.js';
import { ACTS } from '../workspace.js';
import { setDatabaseClock } from './clocks.js';
import { aWhile, granted, throughEach } from './steps.js';

const change = (how) => ({
  store: 'any',
  times: 10,
  holds: ({ desk }) => [desk],
  strike: ({ desk, chance }) => desk.change(chance.pick(ACTS), how).then(() => true),
});

/** A grant that was given before the suspension must still be dead once that is lifted. */
const suspension = (path, around = (_run, suspend) => suspend()) => ({
  store: 'any',
  times: 10,
  holds: ({ desk }) => [desk],
  async strike(run) {
    const { desk, journal, chance } = run;
    const grant = await granted(run);
    if (!grant) return false;
    await around(run, () => desk.insist(['POST', `${path}/suspend`, {}]));
    const suspended = { liftedAt: Infinity };
    journal.suspensions.set(desk.key.agent, suspended);
    desk.withdrawn(grant.id);
    const wasRefused = await soon(async () =>
      (await throughEach(run, desk.key)).some(({ code }) => code === 'agent_suspended'),
    );
    await aWhile(chance);

    journal.suspensions.delete(desk.key.agent);
    suspended.liftedAt = performance.now();
    await desk.insist(['POST', `${path}/resume`, {}]);
    await soon(async () => (await run.sender(run.proxy, desk.key, grant.call)).code === 'approval_required');
    return wasRefused;
  },
});

/** The grant then seems to have run out already, and will not seem so once the clock is corrected. */
async function withClockAhead(run, suspend) {
  await setDatabaseClock(run, run.chance.between(2, 11));
  await suspend();
  await setDatabaseClock(run, 0);
}

export const WITHDRAWALS = {
  'edit a policy': change('edit'),
  'revoke a policy': change('revoke'),
  'end a turn': {
    store: 'any',
    times: 10,
    async strike(run) {
      const [turn] = run.desk.turns;
      if (turn.isEnded) return run.desk.nextTurn().then(() => false);
      turn.isEnded = true;
      await run.desk.end(turn);
      await throughEach(run, turn);
      return true;
    },
  },
  'suspend an agent, and resume it': suspension('/v1/agents/billing'),
  'suspend a workspace, and resume it': suspension('/v1/workspace'),
  "suspend an agent while the database's clock is ahead": {
    ...suspension('/v1/agents/billing', withClockAhead),
    store: 'postgres',
    times: 3,
    holds: ({ desk, rig }) => [desk, rig.postgres.sql],
    spares: ({ rig }) => [rig.postgres],
  },
};
