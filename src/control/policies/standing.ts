/** Says what a policy really does now. Its stored mode cannot: other policies, the ceiling and its caps all count. */
import { z } from 'zod';
import { exposureOf } from '../../engine/policies/exposure.js';
import type { BandedGate, Policy } from '../../engine/policies/policy.js';
import type { Ceiling } from '../../engine/risk.js';
import type { POLICY_STATUSES } from '../storage/policies.js';
import type { PolicyContext } from './context.js';
import { ceilingInWords, type Reason, reasonsAt, reasonView } from './coverage.js';
import { operationsInWords } from './names.js';
import { isCovered, type Place } from './places.js';

const STATES = ['approving', 'partly', 'blocked', 'trial', 'excluding', 'expired', 'lapsed', 'revoked'] as const;

export const standingView = z
  .object({
    state: z
      .enum(STATES)
      .describe('A policy that is on is approving at all the gates that it covers, partly at some, or blocked at all.'),
    headline: z.string(),
    reasons: z.array(reasonView),
  })
  .describe('What it does now, given the other policies, the ceiling, its waiting gates and its caps.');
type Standing = z.infer<typeof standingView>;

export const REVOKED: Standing = { state: 'revoked', headline: 'Revoked: it decides nothing any more', reasons: [] };

export const isIdle = ({ state }: Standing): boolean => ['blocked', 'expired', 'lapsed', 'revoked'].includes(state);

export const NOTHING_SELECTED = 'None of its agents can make such requests, so it covers nothing yet.';

const plain = (why: string): Reason => ({ why, policy_id: null });

/** The other policies that approve requests where this one covers them. */
function othersAt({ catalog, nameOf }: PolicyContext, policy: Policy, places: Place[]): Reason[] {
  const others = new Set(places.flatMap(({ approving }) => approving.filter((each) => each !== policy)));
  return [...others].map((other) => {
    const gates = places.filter(({ approving }) => approving.includes(other)).map(({ banded }) => banded);
    const why = `The policy “${nameOf(other.id)}” approves ${operationsInWords(catalog, gates)} within its own limits, with nobody asked.`;
    return { why, policy_id: other.id };
  });
}

/** Where the ceiling lets only smaller amounts through than the policy's terms would. */
function heldByCeiling({ catalog }: PolicyContext, { terms }: Policy, places: Place[]): Reason[] {
  const largest = (banded: BandedGate, ceiling: Ceiling): unknown => exposureOf(terms, [banded], ceiling)[0]?.request;
  const gates = new Map(places.map(({ banded }) => [banded.gate.key, banded]));
  const held = [...gates.values()].filter((each) => largest(each, catalog.ceiling) !== largest(each, 'high'));
  return held.length > 0
    ? [plain(`Larger ${operationsInWords(catalog, held)} go to a person: ${ceilingInWords(catalog)}.`)]
    : [];
}

export function standingOf(
  context: PolicyContext,
  policy: Policy,
  status: (typeof POLICY_STATUSES)[number],
  places: Place[],
): Standing {
  if (status === 'revoked') return REVOKED;
  const nothing = places.length === 0 ? [plain(NOTHING_SELECTED)] : [];
  if (policy.terms.effect === 'exclude')
    return { state: 'excluding', headline: 'These requests always go to a person', reasons: nothing };

  const covered = places.filter(isCovered);
  const obstacles = [...nothing, ...reasonsAt(context, covered.length > 0 ? covered : places)];
  const open = covered.filter(({ approving }) => approving.includes(policy));
  const others = othersAt(
    context,
    policy,
    covered.filter((place) => !place.approving.includes(policy) && !place.cause?.by),
  );

  if (status !== 'on') {
    const word = { trial: 'In trial', expired: 'Expired', lapsed: 'Lapsed' }[status];
    const isDecided = covered.some(({ approving }) => approving.length > 0);
    const outcome = isDecided ? 'but another policy approves such requests' : 'and people are asked';
    const reasons = [...others, ...obstacles];
    return { state: status, headline: `${word}: it approves nothing, ${outcome}`, reasons };
  }
  const reasons = [...obstacles, ...others, ...heldByCeiling(context, policy, open)];
  if (open.length === 0) {
    const headline = covered.some(({ cause }) => cause?.kind === 'unconfirmed')
      ? 'Waiting for another person to confirm it: it approves nothing yet'
      : 'Switched on, but it approves nothing now';
    return { state: 'blocked', headline, reasons };
  }
  return open.length < covered.length
    ? { state: 'partly', headline: 'On, but only for some of these requests', reasons }
    : { state: 'approving', headline: 'On: these requests go out with nobody asked', reasons };
}
