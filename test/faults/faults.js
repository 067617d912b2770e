import { setTimeout } from 'node:timers/promises';
import { ACTS } from './workspace.js';

const SPEND = /ledger_spend/;
const POLICY_CHANGE = /update policies/;

const aWhile = (chance) => setTimeout(chance.between(100, 1000));

/** Kills a process and starts it again. One that is down already is only waited for. */
function restart(victim, chance, whileDown) {
  const downAndUp = async () => {
    await victim.kill();
    whileDown?.();
    await aWhile(chance);
    await victim.revive();
  };
  if (victim.restarting) whileDown?.();
  return (victim.restarting ??= downAndUp().finally(() => (victim.restarting = undefined)));
}

/** The kill lands as upstream receives a gated request, when a commit is newest. `victimOf` gives what to kill. */
const kill = (victimOf) => async (run) => {
  const victim = victimOf(run);
  const strike = () => run.upstream.nextGated().then(() => restart(victim, run.chance));
  await (victim.struck = victim.struck?.then(strike) ?? strike());
};

const atSpend = (when, treat) => async (run) => treat(await run.rig.relay.stall(when, SPEND), run);

/** The commit of an edit or a revocation, which holds the policy's lock against every spend. */
const atPolicyChange = (when, treat) => async (run) => {
  const { rig, operator, chance } = run;
  const stalled = rig.relay.stall(when, POLICY_CHANGE);
  const changed = operator.change(chance.pick(ACTS), chance.pick(['edit', 'revoke']));
  await treat(await stalled, run);
  await changed;
};

const cut = (line) => line.cut();
const stall = (line, { chance }) => aWhile(chance).then(line.resume);

/** A COMMIT that the dead control had sent may still arrive, or may not. */
const killItsControl = (line, { rig, chance }) =>
  restart(
    rig.controls.find(({ name }) => name === line.caller),
    chance,
    chance.pick([line.resume, line.cut]),
  );

/** Control lives and commits, but no proxy hears its answer. */
const loseTheAnswer = (line, run) => {
  run.rig.cutOffControl();
  return stall(line, run);
};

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
  'kill control in a spend, before COMMIT': atSpend('before', killItsControl),
  'kill control in a spend, after COMMIT': atSpend('after', killItsControl),
  'cut the proxies off in a spend': atSpend('before', loseTheAnswer),
  'cut a spend before COMMIT': atSpend('before', cut),
  'cut a spend after COMMIT': atSpend('after', cut),
  'stall a spend before COMMIT': atSpend('before', stall),
  'stall a spend after COMMIT': atSpend('after', stall),
  'cut a policy change before COMMIT': atPolicyChange('before', cut),
  'cut a policy change after COMMIT': atPolicyChange('after', cut),
  'stall a policy change before COMMIT': atPolicyChange('before', stall),
  'stall a policy change after COMMIT': atPolicyChange('after', stall),
};

/** Each lasts until one of the product's own time limits ends it. */
const LENGTHY = {
  "deliver a spend's COMMIT after control has given up": atSpend('before', (line) => line.clientGone.then(line.resume)),
  "lose a policy change's COMMIT, and never close its connection": atPolicyChange('before', () => {}),
};

const EMBEDDED = { 'kill serve': kill(({ rig }) => rig.members[0]) };

export const FAULTS = { ...ANYWHERE, ...ON_A_SERVER, ...LENGTHY, ...EMBEDDED };

/** The names that a run deals its faults from. It shuffles the deck, and uses all of it before it shuffles again. */
export function deckFor(store, { lengthy }) {
  if (store === 'embedded') return [...Object.keys(ANYWHERE), ...Array(3).fill('kill serve')];
  return Object.keys({ ...ANYWHERE, ...ON_A_SERVER, ...(lengthy && LENGTHY) });
}
