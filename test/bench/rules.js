/** How long the sample bundle takes to judge an event. docs/rule-authoring.md gives the method. */
import assert from 'node:assert/strict';
import { cpus } from 'node:os';
import { loadBundle } from '#src/config/rule-bundle.js';
import { ready } from '#src/engine/rules/bundle.js';
import { evaluateRules } from '#src/engine/rules/evaluate.js';
import { spendOfEvent } from '#src/engine/rules/spend.js';
import { fullestWindow, paymentOf } from '#src/engine/rules/windows.js';
import { cardEvent, SAMPLE_FILE } from '../support/rules.js';

const TARGET_MICROSECONDS = 20;
const [EVENTS, ROUNDS] = [10_000, 9];
const DAY_MS = 86_400_000;

const bundle = loadBundle(SAMPLE_FILE);
const { rates, windowRules } = ready(bundle);
const [weekly] = windowRules;

const FLIGHT = { amount: 402_950, currency: 'SGD', mcc: '4511', country: 'SG' };
const MEAL = { amount: 18_000, currency: 'HKD', mcc: '5812', country: 'HK' };
const NIGHT = '2026-05-12T15:00:00Z';

/** `share` is in hundredths of the mix, and `earlier` counts the vendor's other payments that week. */
const SORTS = [
  { name: 'small purchase', share: 55, fires: 0, event: {} },
  { name: 'lunch', share: 20, fires: 0, event: MEAL, earlier: 2 },
  { name: 'hotel with a receipt', share: 10, fires: 0, event: { amount: 64_000, mcc: '7011' }, receipt: 0.9 },
  { name: 'SGD 4,029.50 flight, no receipt', share: 8, fires: 2, event: FLIGHT },
  { name: 'third bill of a week', share: 4, fires: 1, event: { kind: 'bill', amount: 200_000 }, earlier: 2 },
  { name: 'cash', share: 2, fires: 1, event: { mcc: '6011' } },
  {
    name: 'five rules at once',
    share: 1,
    fires: 5,
    event: { ...MEAL, amount: 1_500_000, country: 'IR', at: NIGHT },
    earlier: 2,
  },
];

/** Amounts, vendors and times all differ, so that nothing can be remembered from one event to the next. */
function sampleOf({ event, fires, earlier = 0, receipt = null }, index) {
  const base = cardEvent(event);
  const at = Date.parse(base.at) + (index % 365) * DAY_MS + (index % 3600) * 1000;
  const posted = { ...base, amount: base.amount + index, at: new Date(at).toISOString() };
  const spend = spendOfEvent(posted);
  const others = Array.from({ length: earlier }, (_, day) => ({
    ...paymentOf(spend),
    at: new Date(at - day * DAY_MS),
  }));
  const joined = { receipt_confidence: receipt, windows: { [weekly.id]: fullestWindow(weekly, rates, spend, others) } };
  return { posted, spend, others, joined, fires };
}

const judging = ({ spend, joined }) => evaluateRules(spend, bundle, joined);

function readingAndJudging({ posted, others, joined: { receipt_confidence } }) {
  const spend = spendOfEvent(posted);
  const windows = { [weekly.id]: fullestWindow(weekly, rates, spend, others) };
  return evaluateRules(spend, bundle, { receipt_confidence, windows });
}

/** Microseconds an event: the median round, after one to warm up. */
function measure(samples, work) {
  const expected = samples.reduce((sum, { fires }) => sum + fires, 0);
  const rounds = Array.from({ length: ROUNDS + 1 }, () => {
    const [cpu, start] = [process.cpuUsage(), performance.now()];
    let findings = 0;
    for (const sample of samples) findings += work(sample).findings.length;
    const [clock, { user, system }] = [(performance.now() - start) * 1000, process.cpuUsage(cpu)];
    assert.equal(findings, expected);
    return { clock, cpu: user + system };
  }).slice(1);
  const median = (key) => rounds.map((round) => round[key]).toSorted((a, b) => a - b)[ROUNDS >> 1] / samples.length;
  return { 'CPU µs': Number(median('cpu').toFixed(1)), 'clock µs': Number(median('clock').toFixed(1)) };
}

const samplesOf = (sorts) =>
  Array.from({ length: EVENTS }, (_, index) => sampleOf(sorts[(index * 37) % sorts.length], index));
const mix = samplesOf(SORTS.flatMap((sort) => Array(sort.share).fill(sort)));

const judged = {
  'the mix': measure(mix, judging),
  ...Object.fromEntries(SORTS.map((sort) => [sort.name, measure(samplesOf([sort]), judging)])),
};
console.log(`${bundle.rules.length} rules, Node ${process.version}, ${cpus()[0].model}`);
console.table({ ...judged, 'the mix, with reading and windows': measure(mix, readingAndJudging) });

const [worst, { 'CPU µs': cost }] = Object.entries(judged).toSorted(([, a], [, b]) => b['CPU µs'] - a['CPU µs'])[0];
console.log(`The slowest to judge is "${worst}", at ${cost} µs of CPU. The target is under ${TARGET_MICROSECONDS} µs.`);
if (cost >= TARGET_MICROSECONDS) process.exitCode = 1;
