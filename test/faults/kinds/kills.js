/**
 * A process is killed as upstream receives a gated request, when a commit is newest. It must first show that it works,
 * so that a restart cannot hide what an earlier fault did to it.
 */
import { until } from '../patience.js';
import { restart } from './steps.js';

export const KILLS = {
  'kill a proxy': {
    times: 12,
    holds: ({ proxy }) => [proxy],
    strike: (run) => run.upstream.nextGated(run.proxy.name).then(() => restart(run, run.proxy)),
  },
  'kill a control': {
    times: 3,
    holds: ({ control }) => [control],
    async strike(run) {
      await until(`${run.control.name} writes`, () => run.desk.canWriteAt(run.control));
      await run.upstream.nextGated();
      return restart(run, run.control);
    },
  },
  'kill PostgreSQL': {
    times: 5,
    holds: ({ rig }) => [rig.postgres],
    strike: (run) => restart(run, run.rig.postgres),
  },
  'kill serve': {
    store: 'embedded',
    times: 20,
    holds: ({ control }) => [control],
    strike: (run) => restart(run, run.control),
  },
};
