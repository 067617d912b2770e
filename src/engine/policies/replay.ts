/** Works out what a policy would have done with past requests. */
import { factsOf } from '../facts.js';
import type { Gate } from '../gate.js';
import { BATCH_COPY, BATCH_SIZE, type Fields } from '../request/fields.js';
import { DAY_MS } from '../time.js';
import { addUp, type Meters, metersOf } from './commitment.js';
import type { Delegation } from './delegation.js';
import type { BandedGate, Policy, Terms } from './policy.js';
import { resolveCoverage } from './resolve.js';
import { capObjection, decide, type Objection, REASON_IN_WORDS } from './verdict.js';

/** A request that a person was once asked about, with its gate as that stands today. */
export interface PastCall extends BandedGate {
  agent_id: string;
  at: Date;
  /** Every value that was kept of it, bound or undeclared. */
  values: Fields;
  /** A spend rule had a finding against it. */
  flagged: boolean;
}

/**
 * What a policy would have had against each past call, oldest first, were it on among today's other policies.
 *
 * A day's caps count what the replay itself let out. The count a turn is left out: it would hide a request that a
 * person declined behind whichever one happened to come before it.
 */
export function replay(id: string, terms: Terms, delegation: Delegation, past: PastCall[]): (Objection | undefined)[] {
  const candidate: Policy = {
    id,
    version: 0,
    terms: { ...terms, mode: 'on', expires_at: '9999-12-31T00:00:00Z' },
    author_id: '',
    lapsed: false,
    was_on: true,
    accepted: new Set(past.map(({ gate }) => gate.key)),
    held: new Set(),
    earlier: [],
  };
  const policies = [candidate, ...delegation.policies.filter((other) => other.id !== id)];
  const letOut: { at: Date; meters: Meters }[] = [];

  return past.map(({ gate, bands, agent_id, at, values, flagged }) => {
    if (flagged) return { reason: 'rule_flagged', why: REASON_IN_WORDS.rule_flagged };
    const { live, gap } = resolveCoverage({ gate, bands }, agent_id, policies, delegation.ceiling);
    const own = live.filter(({ policy_id }) => policy_id === id);
    if (own.length === 0 && !gap) return { reason: 'no_policy', why: 'a more specific policy decides this gate' };

    const facts = factsOf(gate, bands, ...sortedBy(gate, values));
    const coverage = { live: own, trial: [], ...(own.length === 0 && { gap }) };
    const verdict = decide({ gate, bands, coverage, ...facts }, at);
    if (verdict.kind === 'ask') return verdict;

    const day = letOut.filter((earlier) => at.getTime() - earlier.at.getTime() < DAY_MS).map(({ meters }) => meters);
    const objection = capObjection(gate, facts, verdict.commitment, { day: addUp(day), turn: 0 });
    if (!objection) letOut.push({ at, meters: metersOf(gate, facts) });
    return objection;
  });
}

/** A field that was undeclared then may be bound or free today. */
function sortedBy({ binds, free }: Gate, values: Fields): [bound: Fields, undeclared: Fields] {
  const parents = free.map((name) => name.replace(/\[\*?\]$/, ''));
  const isFree = (name: string): boolean =>
    parents.some((parent) => name === parent || name.startsWith(`${parent}.`) || name.startsWith(`${parent}[`));
  const bound = new Map([...values].filter(([name]) => [...binds, BATCH_SIZE, BATCH_COPY].includes(name)));
  return [bound, new Map([...values].filter(([name]) => !bound.has(name) && !isFree(name)))];
}
