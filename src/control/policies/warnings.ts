/** Warns the author of a policy that is valid, but would approve less than it seems to once it is on. */
import { appliesTo, covers, inUnitsOfGate, limitAt, type Policy, type Terms } from '../../engine/policies/policy.js';
import { asIfOn } from '../../engine/policies/replay.js';
import { tiesWith } from '../../engine/policies/resolve.js';
import { coveredGates, selectedGates } from '../storage/gates.js';
import type { PolicyContext } from './context.js';
import { reasonsAt } from './coverage.js';
import { operationsInWords } from './names.js';
import { type Place, placesOf } from './places.js';
import { freshCountWarnings } from './revoked-warnings.js';
import { NOTHING_SELECTED } from './standing.js';

/** These are either what the author asked for, or will pass. */
const NO_WARNING = ['excepted', 'overridden', 'waiting', 'cap_used'];

/** The places of a policy with these terms, if it were on. `id` is null for one that has not been saved. */
export function placesIfOn(context: PolicyContext, id: string | null, terms: Terms): Place[] {
  const saved = context.catalog.policies.find((each) => each.id === id);
  // An edit does not accept a gate that is already waiting.
  const accepted = selectedGates(context.catalog, terms).filter(
    (banded) => !saved || saved.accepted.has(banded.gate.key) || !covers(saved.terms, banded),
  );
  return placesOf(context, asIfOn(id ?? 'unsaved', terms, accepted));
}

/** A policy that has never been on is in nobody's way yet. */
function futureTies({ catalog, nameOf }: PolicyContext, id: string | null, terms: Terms): string[] {
  const covered = coveredGates(catalog, terms);
  const isInTrial = (other: Policy): boolean =>
    other.id !== id &&
    !other.was_on &&
    other.terms.effect === 'include' &&
    appliesTo(other.terms, terms.agent_id ?? '');
  return catalog.policies.filter(isInTrial).flatMap((other) => {
    const tied = covered.filter((banded) => tiesWith(terms, other, banded));
    return tied.length === 0
      ? []
      : `It ties with “${nameOf(other.id)}” on ${operationsInWords(catalog, tied)}. Once both have been on, neither applies.`;
  });
}

function pastFloor({ catalog }: PolicyContext, terms: Terms): string[] {
  const { limit } = terms;
  const held = limit
    ? coveredGates(catalog, terms).filter(({ gate }) => limitAt(terms, gate) !== inUnitsOfGate(limit, gate))
    : [];
  return held.length === 0
    ? []
    : [
        `Its limit is higher than a fixed rule allows for ${operationsInWords(catalog, held)}, so that rule's lower limit applies.`,
      ];
}

/** `places` must be those from `placesIfOn`. */
export function warningsFor(context: PolicyContext, id: string | null, terms: Terms, places: Place[]): string[] {
  if (places.length === 0) return [NOTHING_SELECTED];
  if (terms.effect === 'exclude') return [];
  const unexpected = places.filter(({ cause }) => cause && !NO_WARNING.includes(cause.kind));
  const revoked = context.revoked.filter((each) => each.id !== id);
  return [
    ...reasonsAt(context, unexpected).map(({ why }) => why),
    ...futureTies(context, id, terms),
    ...pastFloor(context, terms),
    ...freshCountWarnings(context.catalog, revoked, terms, context.nameOf),
  ];
}
