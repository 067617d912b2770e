/** Something goes wrong at the commit of a spend, or of a change to a policy. */
import { setTimeout } from 'node:timers/promises';
import { newCall } from '../calls.js';
import { ACTS } from '../workspace.js';
import { atCommit, heldFor, TREATMENTS } from './steps.js';

const { cut, stall, kill, loseAnswer } = TREATMENTS;

/** The ledger's findings for a request that it has recorded. A spend that only refuses has nothing to lose. */
export const RECORDED = /\[(\{[^}]*"(policy|person)"[^}]*\}(, ?)?)+\]/;

export const spendOf = (words) => new RegExp(`ledger_spend.*${words}`, 's');

const atSpend = (times, when, treatment) => ({
  times,
  holds: heldFor(treatment),
  strike: (run) =>
    atCommit(run, { when, pattern: spendOf(run.desk.name), result: RECORDED, treatment, cause: () => setTimeout(700) }),
});

/** The commit of an edit or a revocation, which holds the policy's lock against every spend. */
const atPolicyChange = (times, when, treatment) => ({
  times,
  holds: ({ desk }) => [desk],
  strike: (run) =>
    atCommit(run, {
      when,
      pattern: new RegExp(`^(?=.*update policies).*${run.desk.name}`, 's'),
      treatment,
      cause: () => run.desk.change(run.chance.pick(ACTS), run.chance.pick(['edit', 'revoke'])),
    }),
});

/** It lasts until one of the product's own time limits ends it, so nothing may be killed meanwhile. */
const lengthy = (fault) => ({
  ...fault,
  isLengthy: true,
  holds: ({ desk }) => [desk],
  spares: ({ rig }) => [rig.postgres, ...rig.controls],
  async strike(run) {
    const { rig, chance, sender, desk } = run;
    let isOver = false;
    const striking = fault.strike(run).finally(() => (isOver = true));
    const traffic = async () => {
      for (; !isOver; await setTimeout(300))
        desk.noteReply(await sender(chance.pick(rig.proxies), desk.key, newCall(chance, '/left')));
    };
    return (await Promise.all([striking, traffic()]))[0];
  },
});

export const COMMITS = {
  'kill control in a spend, before COMMIT': atSpend(4, 'before', kill),
  'kill control in a spend, after COMMIT': atSpend(4, 'after', kill),
  'cut the proxies off in a spend': atSpend(15, 'before', loseAnswer),
  'cut a spend before COMMIT': atSpend(20, 'before', cut),
  'cut a spend after COMMIT': atSpend(20, 'after', cut),
  'stall a spend before COMMIT': atSpend(14, 'before', stall),
  'stall a spend after COMMIT': atSpend(15, 'after', stall),
  'cut a policy change before COMMIT': atPolicyChange(8, 'before', cut),
  'cut a policy change after COMMIT': atPolicyChange(8, 'after', cut),
  'stall a policy change before COMMIT': atPolicyChange(8, 'before', stall),
  'stall a policy change after COMMIT': atPolicyChange(8, 'after', stall),
  "deliver a spend's COMMIT after control has given up": lengthy(
    atSpend(3, 'before', { treat: (line) => line.clientGone.then(line.resume) }),
  ),
  "lose a policy change's COMMIT, until PostgreSQL ends its session": lengthy(
    atPolicyChange(3, 'before', { treat: (line) => line.serverGone.then(line.cut) }),
  ),
};
