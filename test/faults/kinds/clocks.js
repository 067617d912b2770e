/** One clock jumps, stays wrong until work has been done by it, and is then corrected, which is a second jump. */
import { soon } from '../patience.js';
import { aWhile } from './steps.js';

const HOUR_MS = 3_600_000;

const isShifted = (time, hours) => Math.round((time - Date.now()) / HOUR_MS) === hours;

/** Every deadline and cap reads `clock()`. Gives the `seq` of the last record from before. */
export async function setDatabaseClock({ rig: { postgres }, journal }, shift) {
  const [{ seq }] = await postgres.sql.query('select max(seq) as seq from records');
  journal.jumps.push({ shift, afterSeq: Number(seq) });
  await postgres.sql.query(`create or replace function clock() returns timestamptz language sql volatile
    as $$ select clock_timestamp() + interval '${shift} hours' $$`);
  journal.era++;
  return seq;
}

const CLOCKS = {
  "the database's clock": {
    times: 5,
    holds: ({ rig }) => [rig.postgres.sql],
    spares: ({ rig }) => [rig.postgres],
    async jump(run, hours) {
      const seq = await setDatabaseClock(run, hours);
      const since = 'select at from records where seq > $1 and policy_id is not null';
      const hasStruck = await soon(async () =>
        (await run.rig.postgres.sql.query(since, [seq])).some(({ at }) => isShifted(at, hours)),
      );
      await aWhile(run.chance);
      await setDatabaseClock(run, 0);
      return hasStruck;
    },
  },
  "a control's clock": {
    times: 3,
    holds: ({ control }) => [control],
    async jump({ control, desk, chance }, hours) {
      control.setClock(hours * HOUR_MS);
      const hasStruck = await soon(async () =>
        isShifted(Date.parse((await desk.checkpoint(control))?.sealed_at), hours),
      );
      await aWhile(chance);
      control.setClock(0);
      return hasStruck;
    },
  },
  "a proxy's clock": {
    times: 3,
    holds: ({ proxy }) => [proxy],
    async jump({ proxy, chance }, hours) {
      const logged = proxy.fromNow();
      proxy.setClock(hours * HOUR_MS);
      const decisions = () => logged().filter((line) => /"decision":"(policy|person)"/.test(line));
      const hasStruck = await soon(() => decisions().some((line) => isShifted(JSON.parse(line).time, hours)));
      await aWhile(chance);
      proxy.setClock(0);
      return hasStruck;
    },
  },
};

/** In hours. A cap's day is the last 24, so the longer jumps pass its end, and midnight in every time zone. */
const JUMPS = {
  'jumps forward': [1, 23],
  'jumps back': [-23, -1],
  "jumps forward past a day's end": [25, 49],
  "jumps back past a day's start": [-49, -25],
};

export const CLOCK_JUMPS = Object.fromEntries(
  Object.entries(CLOCKS).flatMap(([clock, fault]) =>
    Object.entries(JUMPS).map(([how, range]) => [
      `${clock} ${how}`,
      { ...fault, strike: (run) => fault.jump(run, run.chance.between(...range)) },
    ]),
  ),
);
