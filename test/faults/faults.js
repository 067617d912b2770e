import { setTimeout } from 'node:timers/promises';
import { ACTS } from './workspace.js';

const SPEND = /ledger_spend/;
const POLICY_CHANGE = /update policies/;

const aWhile = (chance) => setTimeout(chance.between(100, 1000));

/** The kill lands as upstream receives a gated request, when a commit is newest. `victimOf` gives what to kill. */
const kill = (victimOf) => async (run) => {
  const victim = victimOf(run);
  const strike = async () => {
    await run.upstream.nextGated();
    await victim.kill();
    await aWhile(run.chance);
    await victim.revive();
  };
  await (victim.struck = victim.struck?.then(strike) ?? strike());
};

const atProxy = (when, treat) => async (run) => treat(await run.rig.relay.stall(when, SPEND), run);

/** Control's commit is that of an edit or a revocation, which holds the policy's lock against every proxy. */
const atControl = (when, treat) => async (run) => {
  const { rig, operator, chance } = run;
  const stalled = rig.relay.stall(when, POLICY_CHANGE);
  const changed = operator.change(chance.pick(ACTS), chance.pick(['edit', 'revoke']));
  await treat(await stalled, run);
  await changed;
};

const cut = (line) => line.cut();
const stall = (line, { chance }) => aWhile(chance).then(line.resume);

const ANYWHERE = {
  'edit a policy': ({ operator, chance }) => operator.change(chance.pick(ACTS), 'edit'),
  'revoke a policy': ({ operator, chance }) => operator.change(chance.pick(ACTS), 'revoke'),
  'end a turn': ({ operator }) => operator.endTurn(),
  'upstream resets': ({ upstream }) => Promise.all(['reset', 'half', 'reset'].map(upstream.misanswer)),
  'upstream hangs': ({ upstream }) => Promise.all(['hang', 'hang'].map(upstream.misanswer)),
  'upstream refuses connections': ({ upstream }) => Promise.all([1, 2, 3].map(upstream.refuse)),
};

const ON_A_SERVER = {
  'kill a proxy': kill(({ rig, chance }) => chance.pick(rig.proxies)),
  'kill a control': kill(({ rig, chance }) => chance.pick(rig.controls)),
  'kill PostgreSQL': kill(({ rig }) => rig.postgres),
  'cut a proxy before COMMIT': atProxy('before', cut),
  'cut a proxy after COMMIT': atProxy('after', cut),
  'stall a proxy before COMMIT': atProxy('before', stall),
  'stall a proxy after COMMIT': atProxy('after', stall),
  'cut a control before COMMIT': atControl('before', cut),
  'cut a control after COMMIT': atControl('after', cut),
  'stall a control before COMMIT': atControl('before', stall),
  'stall a control after COMMIT': atControl('after', stall),
};

/** Each lasts until one of the product's own time limits ends it. */
const LENGTHY = {
  "deliver a proxy's COMMIT after it has given up": atProxy('before', (line) => line.clientGone.then(line.resume)),
  "lose a control's COMMIT, and never close its connection": atControl('before', () => {}),
};

const EMBEDDED = { 'kill serve': kill(({ rig }) => rig.members[0]) };

export const FAULTS = { ...ANYWHERE, ...ON_A_SERVER, ...LENGTHY, ...EMBEDDED };

/** The names that a run deals its faults from. It shuffles the deck, and uses all of it before it shuffles again. */
export function deckFor(store, { lengthy }) {
  if (store === 'embedded') return [...Object.keys(ANYWHERE), ...Array(3).fill('kill serve')];
  return Object.keys({ ...ANYWHERE, ...ON_A_SERVER, ...(lengthy && LENGTHY) });
}
