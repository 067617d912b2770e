/** One run: it starts a rig, drives traffic while it inflicts faults, and then checks. */
import { BIN } from '../support/processes.js';
import { senderOf } from './agents.js';
import { chanceOf } from './chance.js';
import { check, readRecord } from './check.js';
import { openDesk } from './desk.js';
import { deal, FAULTS, playCards } from './faults.js';
import { newJournal } from './journal.js';
import { operatorOf } from './operator.js';
import { Hung, patiently, until } from './patience.js';
import { plant } from './plant.js';
import { RIGS } from './rigs.js';
import { startTokenServer } from './token-server.js';
import { startTraffic } from './traffic.js';
import { startApi } from './upstream.js';
import { verify } from './verify.js';
import { BUSY, filesFor, QUIET } from './workspace.js';

/** How many faults are in play at once. With more, so little traffic gets through that they wait for it. */
const WIDTH = 5;

async function startRun(scope, { store, seed, bug }, names) {
  const journal = newJournal();
  const [upstream, tokenServer] = await Promise.all([startApi(scope), startTokenServer(scope, journal)]);
  const files = filesFor(upstream, tokenServer);
  const bin = bug ? await plant(bug) : BIN;
  const rig = await RIGS[store](scope, files, bin);
  const operator = operatorOf({ rig, journal });
  const open = (name) => openDesk(name, { operator, journal, chance: chanceOf(seed, name), folder: files.folder });
  const desks = await Promise.all(BUSY.map(open));
  const quietDesks = await Promise.all(names.some((name) => FAULTS[name].isLengthy) ? QUIET.map(open) : []);
  const sender = senderOf({ journal, ca: files.ca(), upstream });
  return { seed, bin, files, rig, upstream, tokenServer, journal, operator, desks, quietDesks, sender };
}

/** The seed chooses each fault's workspace, proxies and controls. */
function cardsOf(run, names) {
  const { seed, rig, desks, quietDesks } = run;
  const dealt = new Map();
  return names.map((name, place) => {
    const { strike, holds, spares, isLengthy } = FAULTS[name];
    const chance = chanceOf(seed, `fault ${place}`);
    const [[proxy, otherProxy], [control, otherControl]] = [rig.proxies, rig.controls].map(chance.shuffled);
    dealt.set(name, (dealt.get(name) ?? 0) + 1);
    const desk = isLengthy ? quietDesks[dealt.get(name) % quietDesks.length] : chance.pick(desks);
    const aimed = { ...run, chance, desk, proxy, otherProxy, control, otherControl };
    return { name, isLengthy, holds: holds?.(aimed) ?? [], spares: spares?.(aimed) ?? [], strike: () => strike(aimed) };
  });
}

/** Nothing is restarted but what was killed, so this is recovery with no restart. */
async function recovery({ rig, upstream, desks }) {
  for (const desk of desks) {
    for (const control of rig.controls) await until(`${control.name} writes again`, () => desk.canWriteAt(control));
  }
  const routes = desks.flatMap(({ key }) => rig.proxies.map(({ name }) => `${key.agent} at ${name}`));
  await Promise.all(routes.map((words) => patiently(`a request of ${words} goes out`, upstream.nextGated(words))));
}

/** What a run must have met for its check to mean anything. */
function casesMet({ rig, journal, upstream }) {
  const decisions = rig.proxies.flatMap((proxy) => proxy.lines());
  const logged = (pattern) => decisions.filter((line) => pattern.test(line)).length;
  const refused = (pattern) =>
    journal.tries.filter(({ reply }) => pattern.test(`${reply?.code} ${reply?.reason}`)).length;
  return {
    'received over HTTP/2': upstream.deliveries.filter(({ httpVersion }) => httpVersion === '2.0').length,
    'let out by policies': logged(/"decision":"policy"/),
    'let out by a person': logged(/"decision":"person"/),
    'let out after being held': logged(/"decision":"person".*"held":true/),
    'refused at a cap': refused(/ over_/),
    'refused as declined': refused(/declined/),
    'refused as ambiguous': refused(/^request_ambiguous/),
  };
}

/** Traffic may still be flowing, so each thing is read before whatever must have come before it. */
async function gather({ rig, journal, upstream }, startedAt) {
  const tries = journal.tries.map((attempt) => ({ ...attempt }));
  const deliveries = [...upstream.deliveries];
  const records = await rig.readStore(readRecord);
  tries.push(...journal.tries.slice(tries.length).map((attempt) => ({ ...attempt, reply: undefined })));
  const violations = [
    ...check({ ...journal, tries, deliveries, records, hoursRun: (performance.now() - startedAt) / 3_600_000 }),
    ...journal.mishaps,
    ...(rig.postgres?.deadlocks() ?? []).map((detail) => ({ kind: 'deadlock', detail })),
    ...rig.members.flatMap(({ name, crashes }) =>
      crashes.map((said) => ({ kind: 'crash', detail: `${name}: ${said}` })),
    ),
  ];
  return { records, violations };
}

/** With the proxies gone, nothing more is written. Control seals what is left as it stops. */
async function stop({ rig }) {
  await Promise.all(rig.proxies.filter((each) => !rig.controls.includes(each)).map((proxy) => proxy.kill()));
  await Promise.all(rig.controls.map((control) => control.kill('SIGTERM')));
}

function figuresOf(run, records) {
  const { journal, upstream } = run;
  return {
    'gated requests': journal.tries.length,
    'received by upstream': upstream.deliveries.length,
    ...casesMet(run),
    records: records.length,
    'records of retries': records.filter(({ retry_of }) => retry_of).length,
    'records of requests not sent': records.filter(({ outcome }) => outcome === 'not_sent').length,
    'records with no outcome': records.filter(({ outcome }) => !outcome).length,
    withdrawals: journal.withdrawals.length,
    'checkpoints verified': journal.checkpoints.length,
  };
}

/**
 * Inflicts `faults` faults from `deck`. With one of the `BREAKS` as its `bug`, it plays them one at a time, and stops as
 * soon as the bug shows. `scope.teardown` takes what must be stopped afterwards.
 */
export async function runFaults(scope, { store, seed, faults, deck, bug, onStruck }) {
  const startedAt = performance.now();
  const names = deal(deck, faults, chanceOf(seed, 'deck'));
  const run = await startRun(scope, { store, seed, bug }, names);
  const { journal, operator, upstream } = run;
  const stopTraffic = startTraffic(run);
  const struck = {};
  let [count, misses] = [0, 0];
  /** Kept, since a record that commits after its request has arrived would be there by the end. */
  let shown;

  async function look() {
    const soFar = await gather(run, startedAt);
    if (bug.shows === 'verify') soFar.violations.push(...(await verify(scope, run, { hasStopped: false })));
    if (soFar.violations.some(({ kind }) => kind === bug.shows)) shown = soFar;
    return shown !== undefined;
  }

  /** Each try begins as a gated request reaches upstream, so traffic is flowing. */
  async function insist({ strike }) {
    while (!operator.isStopped && !(await upstream.nextGated().then(strike))) misses++;
  }

  async function play(card) {
    const began = performance.now();
    await patiently(card.name, insist(card));
    struck[card.name] = (struck[card.name] ?? 0) + 1;
    onStruck?.({ name: card.name, count: ++count, ms: performance.now() - began });
    return bug && look();
  }

  try {
    await recovery(run);
    await playCards(cardsOf(run, names), bug ? 1 : WIDTH, play);
    if (!bug) await recovery(run);
    if (!bug) await until('every case is met', () => Object.values(casesMet(run)).every(Boolean));
    for (const desk of run.desks) await until('a last checkpoint is taken', () => desk.checkpoint());
  } catch (error) {
    if (!(error instanceof Hung)) throw error;
    const lately = new Set(journal.tries.slice(-100).map(({ reply }) => reply?.code ?? reply?.status ?? 'none'));
    journal.mishaps.push({ kind: 'no_recovery', detail: `${error.message}; last answers: ${[...lately].join(', ')}` });
  } finally {
    operator.isStopped = true;
    await Promise.all([stopTraffic(), ...[...run.desks, ...run.quietDesks].map((desk) => desk.settled())]);
  }

  if (!shown) await stop(run);
  const { records, violations } = shown ?? (await gather(run, startedAt));
  if (!shown) violations.push(...(await verify(scope, run, { hasStopped: true })));
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const figures = { faults: sum(struck), 'tries that missed': misses, ...figuresOf(run, records), seconds };
  return { store, seed, struck, figures, violations };
}

const sum = (counts) => Object.values(counts).reduce((total, each) => total + each, 0);
