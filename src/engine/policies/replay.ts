/** Works out what a policy would have done with past requests. */
import { factsOf } from '../facts.js';
import type { Gate } from '../gate.js';
import { BATCH_COPY, BATCH_SIZE, BODY_UNREAD, type Fields, STREAM_PROTOCOL } from '../request/fields.js';
import { type JsonObject, parseOwnJson, textOf } from '../request/json-text.js';
import { DAY_MS } from '../time.js';
import { addUp, type Meters, metersOf } from './commitment.js';
import type { Delegation } from './delegation.js';
import { type BandedGate, isInFreeField, type Policy, type Terms } from './policy.js';
import { resolveGatePolicies } from './resolve.js';
import { capObjection, verdictOf, type Objection } from './verdict.js';

/** A past request that a person was asked to approve, with the current version of its gate. */
export interface PastCall extends BandedGate {
  agent_id: string;
  at: Date;
  /** All its stored values, bound or undeclared. */
  values: Fields;
  /** What stopped it that a replay cannot work out again, such as a spend rule's finding. */
  stopped: Objection | undefined;
}

/** All the values that an approval or a record has stored. */
export function storedValuesOf({ bound, undeclared }: { bound: string; undeclared: string }): Fields {
  const members = [bound, undeclared].flatMap((text) => [...(parseOwnJson(text) as JsonObject)]);
  return new Map(members.map(([name, value]) => [name, textOf(value)]));
}

/** A policy with these terms that is on, never expires, and has been accepted for these gates. */
export function asIfOn(id: string, terms: Terms, accepted: BandedGate[]): Policy {
  return {
    id,
    version: 0,
    terms: terms.effect === 'include' ? { ...terms, mode: 'on', expires_at: '9999-12-31T00:00:00Z' } : terms,
    author_id: '',
    lapsed: false,
    was_on: terms.effect === 'include',
    accepted: new Set(accepted.map(({ gate }) => gate.key)),
    unconfirmed: new Set(),
    held: new Set(),
    earlier: [],
  };
}

/**
 * Returns the policy's objection to each past call, oldest first, or undefined where it would have approved the call.
 * It assumes that the policy is on, alongside the other current policies.
 *
 * Daily caps count the calls that the replay itself approved. The replay does not count earlier calls towards
 * `per_turn`. Otherwise that cap could mask a declined request which the policy would have allowed.
 */
export function replay(id: string, terms: Terms, delegation: Delegation, past: PastCall[]): (Objection | undefined)[] {
  const candidate = asIfOn(id, terms, past);
  const policies = [candidate, ...delegation.policies.filter((other) => other.id !== id)];
  const approved: { at: Date; meters: Meters }[] = [];

  return past.map(({ gate, bands, agent_id, at, values, stopped }) => {
    if (stopped) return stopped;
    const { live, gap } = resolveGatePolicies({ gate, bands }, agent_id, policies, delegation.ceiling);
    const own = live.filter(({ policy_id }) => policy_id === id);
    if (own.length === 0 && !gap) return { reason: 'no_policy', why: 'a more specific policy decides these requests' };

    const facts = factsOf(gate, bands, ...splitFields(gate, values));
    const coverage = { live: own, trial: [], ...(own.length === 0 && { gap }) };
    const verdict = verdictOf({ gate, bands, coverage, ...facts }, at);
    if (verdict.kind === 'ask') return verdict;

    const day = approved.filter((earlier) => at.getTime() - earlier.at.getTime() < DAY_MS).map(({ meters }) => meters);
    const objection = capObjection(gate, facts, verdict.commitment, { day: addUp(day), turn: 0 });
    if (!objection) approved.push({ at, meters: metersOf(gate, facts) });
    return objection;
  });
}

/**
 * Splits values into bound and undeclared by the current gate. A field that was undeclared may now be bound or free.
 */
export function splitFields(gate: Gate, values: Fields): [bound: Fields, undeclared: Fields] {
  const own = [BATCH_SIZE, BATCH_COPY, BODY_UNREAD, ...(gate.upgrade ? [STREAM_PROTOCOL] : [])];
  const bound = new Map([...values].filter(([name]) => [...gate.binds, ...own].includes(name)));
  return [bound, new Map([...values].filter(([name]) => !bound.has(name) && !isInFreeField(gate, name)))];
}
