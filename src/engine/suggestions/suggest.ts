/**
 * Works out a policy for one agent and one operation from people's past answers. docs/suggestions.md states the rules.
 * The rules only propose: the engine then judges the past requests under the proposal, and decides whether it is made.
 */
import type { Gate } from '../gate.js';
import { capsOf } from '../policies/commitment.js';
import { type Condition, isAbsence } from '../policies/conditions.js';
import type { Delegation } from '../policies/delegation.js';
import { type BandedGate, covers, isExcepted, type Policy, type Terms } from '../policies/policy.js';
import { asIfOn } from '../policies/replay.js';
import { contestAt } from '../policies/resolve.js';
import { exceeds, isTrusted, RISKS } from '../risk.js';
import { approvedIn, type Capped, declinedIn, type Example, meets } from './examples.js';
import { mustBeTested } from './field-roles.js';
import { floodsIn } from './floods.js';
import { type Judge, judgeOf, letOut, withTrialOn } from './judging.js';
import { type History, learnConditions } from './learning.js';
import { narrowed } from './narrowing.js';
import { conditionsOf, waysToWrite } from './terms.js';
import { type Busiest, busiestOf, capsFor } from './usage.js';

/** A suggestion takes this many approvals by people. */
export const LEAST_APPROVED = 5;

/** A change must have spared them this many. A quiet agent would take weeks to reach the larger figure. */
const leastSpared = ({ approved }: History): number => (approved.length < 60 ? 2 : 3);

export interface Subject {
  agent_id: string;
  /** The gates of one operation that bind the same fields. Usually there is one. */
  gates: BandedGate[];
  /** All the gates of that operation, and the past requests to them, oldest first. */
  operation: BandedGate[];
  examples: Example[];
}

export interface Suggested {
  /** In trial, and with no expiry. */
  terms: Terms;
  /** The policy that decides these requests now. `isRevised` if accepting edits it. Otherwise it would be overridden. */
  current: { id: string; version: number; isRevised: boolean } | undefined;
  /** How many requests it was learnt from, and how many of those it would have let out. */
  counts: Record<Example['answer'] | 'covered', number>;
  /** How many requests that people approved would still go to them under today's policies, but not under this one. */
  spared: number;
  /** How many declined requests today's policies would let out. */
  corrected: number;
  /** The declined requests that only a cap stops, by id. */
  capped: Map<string, Capped>;
  /** The time of the first request that it would have decided differently. */
  since: Date;
  busiest: Busiest;
  /** The bound fields that it lets through with any value. */
  untested: string[];
}

const ID = 'suggested';

export function suggest(
  subject: Subject,
  { policies: saved, ceiling }: Pick<Delegation, 'policies' | 'ceiling'>,
  now: Date,
): Suggested | undefined {
  const { agent_id, gates, operation } = subject;
  const { gate } = gates[0]!;
  const history = historyOf(subject);
  if (history.approved.filter(({ answer }) => answer === 'approved').length < LEAST_APPROVED) return undefined;

  const policies = saved.map((policy) => withTrialOn(policy, operation, now));
  const { policies: own, obstacleTo } = contestAt(gates[0]!, agent_id, policies, ceiling);
  // Whoever wrote an exception wants these requests to go to a person.
  if (own.some(({ terms }) => terms.except?.some((each) => isExcepted(each, gate)))) return undefined;
  const current = own.find((policy) =>
    [undefined, 'lapsed', 'too_risky', 'unconfirmed'].includes(obstacleTo(policy)?.kind),
  );
  const revised = current?.terms.selector === 'operation' && current.terms.agent_id === agent_id ? current : undefined;

  const before = current ? conditionsOf(current.terms, gate) : [];
  const learnt = learnConditions(history, { conditions: before, isRevised: !!revised });
  const conditions = learnt && withoutDeclined(learnt, history, subject);
  if (!conditions) return undefined;

  const judgeAmong = (some: Policy[]): Judge => judgeOf(agent_id, operation, some, ceiling, now);
  const judgeWith = (terms: Terms): Judge =>
    judgeAmong([asIfOn(ID, terms, operation), ...policies.filter((policy) => policy !== revised)]);
  const met = history.approved.filter((example) => meets(example, conditions));
  const risk = RISKS.findLast((each) => !exceeds(each, ceiling) && met.some(({ facts }) => facts.risk === each));
  const [best] = waysToWrite(agent_id, gate, conditions, risk ?? 'low')
    .map((terms) => ({ terms, covered: approvedBy(judgeWith(terms), met) }))
    .toSorted((a, b) => b.covered.length - a.covered.length);
  if (!best || best.covered.length <= history.approved.length / 2) return undefined;

  const admitted = approvedBy(judgeWith(best.terms), subject.examples);
  const floods = floodsIn(admitted);
  const flooded = new Set([...floods.keys()].map(({ turn_id }) => turn_id));
  const busiest = busiestOf(best.covered.filter(({ turn_id }) => !flooded.has(turn_id)));
  const terms = { ...best.terms, ...capsFor(busiest, gate.amount?.currency, revised?.terms, [...floods.values()]) };
  if (!declinedIn(admitted).every((each) => hasCap(terms, floods.get(each))) || !isEarned(terms, subject))
    return undefined;

  const { spared, lost, corrected } = compare(subject, judgeAmong(policies), judgeWith(terms));
  const isSafer = corrected.length > 0 || (!!revised && testsNewField(gate, conditions, before));
  const isWorthIt = spared.length - lost >= leastSpared(history) || (isSafer && lost <= history.approved.length / 20);
  if (!isWorthIt) return undefined;

  const countOf = (wanted: Example['answer']): number =>
    history.approved.filter(({ answer }) => answer === wanted).length;
  return {
    terms,
    current: current && { id: current.id, version: current.version, isRevised: !!revised },
    counts: {
      approved: countOf('approved'),
      automatic: countOf('automatic'),
      declined: declinedIn(subject.examples).length,
      covered: best.covered.length,
    },
    spared: spared.length,
    corrected: corrected.length,
    capped: new Map([...floods].map(([{ id }, cap]) => [id, cap])),
    since: (spared[0] ?? corrected[0] ?? met[0]!).at,
    busiest,
    untested: gate.binds.filter((field) => !isTested(conditions, field) && !mustBeTested(gate, field)),
  };
}

const approvedBy = (judge: Judge, examples: Example[]): Example[] =>
  examples.filter((each) => judge(each)?.policy_id === ID);
const isTested = (conditions: Condition[], field: string): boolean => conditions.some((each) => each.field === field);

/** Leaves out the requests that go to a person whatever a suggestion says. */
function historyOf({ gates, examples }: Subject): History {
  const coverable = examples.filter(
    ({ gate, facts }) =>
      gates.some((each) => each.gate.key === gate.key) &&
      facts.undeclared.size === 0 &&
      (!gate.amount || (isTrusted(facts.amount) && facts.amount < Number.MAX_SAFE_INTEGER)),
  );
  return { gate: gates[0]!.gate, approved: approvedIn(coverable), declined: declinedIn(coverable) };
}

/** A flood is left to a cap, unless a condition tells it from ordinary requests at next to no cost. */
function withoutDeclined(learnt: Condition[], history: History, { examples }: Subject): Condition[] | undefined {
  const strict = narrowed(learnt, history);
  const floods = floodsIn(examples.filter((example) => meets(example, learnt)));
  if (floods.size === 0) return strict;

  const lenient = narrowed(learnt, { ...history, declined: history.declined.filter((each) => !floods.has(each)) });
  const countOf = (conditions: Condition[]): number =>
    history.approved.filter((each) => meets(each, conditions)).length;
  return strict && (!lenient || countOf(strict) >= 0.98 * countOf(lenient)) ? strict : lenient;
}

function hasCap(terms: Terms, wanted: Capped | undefined): boolean {
  return capsOf(terms).some(
    ({ reason, meter, max }) => wanted?.reason === reason && wanted.meter === meter && max <= wanted.max,
  );
}

/** A policy selects all the gates of an operation. Whether each that it covers was learnt from, and often approved. */
function isEarned(terms: Terms, { gates, operation, examples }: Subject): boolean {
  const approved = approvedIn(examples);
  return operation
    .filter((banded) => covers(terms, banded))
    .every(
      (banded) =>
        gates.includes(banded) && approved.filter(({ gate }) => gate.key === banded.gate.key).length >= LEAST_APPROVED,
    );
}

/** `lost` counts the approved requests that go out today, and would go to a person under the suggestion. */
function compare(
  { examples }: Subject,
  today: Judge,
  suggested: Judge,
): { spared: Example[]; lost: number; corrected: Example[] } {
  const approved = approvedIn(examples);
  const [before, after] = [letOut(approved, today), letOut(approved, suggested)];
  return {
    spared: [...after].filter((example) => example.answer === 'approved' && !before.has(example)),
    lost: [...before].filter((example) => !after.has(example)).length,
    corrected: declinedIn(examples).filter((example) => today(example) && !suggested(example)),
  };
}

function testsNewField(gate: Gate, conditions: Condition[], before: Condition[]): boolean {
  return conditions.some(
    (each) => !isAbsence(each) && !mustBeTested(gate, each.field) && !isTested(before, each.field),
  );
}
