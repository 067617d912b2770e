import { eventually } from '../support/waiting.js';
import { senderOf } from './agents.js';
import { chanceOf } from './chance.js';
import { check, readRecord } from './check.js';
import { FAULTS } from './faults.js';
import { newJournal } from './journal.js';
import { startOperator } from './operator.js';
import { Hung, PATIENCE_MS, patiently } from './patience.js';
import { RIGS } from './rigs.js';
import { startTraffic } from './traffic.js';
import { startApi } from './upstream.js';
import { filesFor } from './workspace.js';

/** Rounds of one to three faults, which strike together. */
function* roundsOf(deck, count, chance) {
  const dealt = [];
  while (dealt.length < count) dealt.push(...chance.shuffled(deck));
  dealt.length = count;
  while (dealt.length > 0) yield dealt.splice(0, chance.between(1, 3));
}

function until(what, probe) {
  return eventually(what, probe, PATIENCE_MS).catch((error) => Promise.reject(new Hung(error.message)));
}

/** Nothing is restarted but what was killed, so this is recovery with no restart. */
async function recovery({ rig, journal, operator }) {
  const before = journal.tries.length;
  for (const control of rig.controls) await until(`${control.name} writes again`, () => operator.canWriteAt(control));
  for (const { name } of rig.proxies) {
    await until(`${name} lets a gated request out again`, () =>
      journal.tries.slice(before).some(({ proxy, reply }) => proxy === name && reply?.status === 200),
    );
  }
}

/** What a run must have met for its check to mean anything. */
function casesMet({ rig, journal }) {
  const decisions = rig.proxies.flatMap((proxy) => proxy.lines());
  const logged = (pattern) => decisions.filter((line) => pattern.test(line)).length;
  return {
    'let out by policies': logged(/"decision":"policy"/),
    'let out by a person': logged(/"decision":"person"/),
    'let out after being held': logged(/"decision":"person".*"held":true/),
    'refused at a cap': journal.tries.filter(({ reply }) => reply?.reason?.startsWith('over_')).length,
  };
}

async function gather({ rig, journal, upstream }) {
  const deliveries = upstream.deliveries();
  const records = await rig.readStore(readRecord);
  const violations = [
    ...check({ ...journal, deliveries, records }),
    ...journal.mishaps,
    ...(rig.postgres?.deadlocks() ?? []).map((detail) => ({ kind: 'deadlock', detail })),
    ...rig.members.flatMap(({ name, crashes }) =>
      crashes.map((said) => ({ kind: 'crash', detail: `${name}: ${said}` })),
    ),
  ];
  return { deliveries, records, violations };
}

/**
 * Drives traffic while it inflicts `faults` faults from `deck`, and then checks. With one of the `BREAKS` as its
 * `sabotage`, it stops as soon as that shows. `scope.teardown` takes what must be stopped afterwards.
 */
export async function runFaults(scope, { store, seed, faults, deck, sabotage = {}, onRound }) {
  const upstream = await startApi(scope);
  const files = filesFor(upstream);
  const rig = await RIGS[store](scope, files, sabotage);
  const journal = newJournal();
  const operator = await startOperator({ rig, journal, chance: chanceOf(seed, 'operator') });
  const run = { rig, upstream, journal, operator };
  const stopTraffic = startTraffic({ seed, rig, operator, sender: senderOf({ journal, ca: files.ca(), upstream }) });

  const inflicted = [];
  const inflict = (name) => {
    const chance = chanceOf(seed, `fault ${inflicted.push(name)}`);
    return patiently(name, FAULTS[name]({ ...run, chance }));
  };
  /** Kept, since a record that commits after its request has arrived would be there by the end. */
  let shown;
  try {
    await recovery(run);
    for (const round of roundsOf(deck, faults, chanceOf(seed, 'rounds'))) {
      onRound?.(round, inflicted.length);
      await Promise.all(round.map(inflict));
      await recovery(run);
      const soFar = sabotage.shows && (await gather(run));
      if (soFar?.violations.some(({ kind }) => kind === sabotage.shows)) shown = soFar;
      if (shown) break;
    }
    if (!sabotage.shows) await until('every case is met', () => Object.values(casesMet(run)).every(Boolean));
  } catch (error) {
    if (!(error instanceof Hung)) throw error;
    const lately = new Set(journal.tries.slice(-100).map(({ reply }) => reply?.code ?? reply?.status ?? 'none'));
    journal.mishaps.push({ kind: 'no_recovery', detail: `${error.message}; last answers: ${[...lately].join(', ')}` });
  } finally {
    await Promise.all([stopTraffic(), operator.stop()]);
  }

  const { deliveries, records, violations } = shown ?? (await gather(run));
  const figures = {
    faults: inflicted.length,
    'gated requests': journal.tries.length,
    'received by upstream': deliveries.length,
    records: records.length,
    'records of retries': records.filter(({ retry_of }) => retry_of).length,
    'records of requests not sent': records.filter(({ outcome }) => outcome === 'not_sent').length,
    'records with no outcome': records.filter(({ outcome }) => !outcome).length,
    withdrawals: journal.withdrawals.length,
    ...casesMet(run),
  };
  return { figures, violations };
}
