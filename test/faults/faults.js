/**
 * Every kind of fault, and how a run deals them out. A kind has:
 *
 * - `strike(run)`, which inflicts it and repairs what it broke. It gives true only on proof that it struck, and is
 *   otherwise run again.
 * - `times`, its number of cards in the deck. A costly kind has few.
 * - `holds(run)`, what it needs to itself, and `spares(run)`, what no other fault may hold meanwhile.
 * - `store`, if it is for the `embedded` one or for `any`, and not only for a fleet on PostgreSQL.
 */
import { APPROVERS } from './kinds/approvers.js';
import { CLOCK_JUMPS } from './kinds/clocks.js';
import { COMMITS } from './kinds/commits.js';
import { DISKS } from './kinds/disks.js';
import { KILLS } from './kinds/kills.js';
import { REFRESHES } from './kinds/refreshes.js';
import { RESETS } from './kinds/resets.js';
import { SEALS } from './kinds/seals.js';
import { WITHDRAWALS } from './kinds/withdrawals.js';

export const FAULTS = {
  ...KILLS,
  ...COMMITS,
  ...WITHDRAWALS,
  ...RESETS,
  ...APPROVERS,
  ...SEALS,
  ...REFRESHES,
  ...DISKS,
  ...CLOCK_JUMPS,
};

/** The name of each kind that suits a store, as many times as it has cards. */
export function deckFor(chosen) {
  return Object.entries(FAULTS).flatMap(([name, { times, store = 'postgres' }]) =>
    [chosen, 'any'].includes(store) ? Array(times).fill(name) : [],
  );
}

/** Uses all of the deck before it shuffles again. The lengthy faults go first, so that they wait side by side. */
export function deal(deck, count, chance) {
  const dealt = [];
  while (dealt.length < count) dealt.push(...chance.shuffled(deck));
  const rank = (name) => (FAULTS[name].isLengthy ? 0 : 1);
  return dealt.slice(0, count).toSorted((a, b) => rank(a) - rank(b));
}

const overlap = (some, others) => some.some((each) => others.includes(each));
const clash = (a, b) => overlap(a.holds, [...b.holds, ...b.spares]) || overlap(a.spares, b.holds);

/**
 * Plays the cards in order, `width` at a time besides the lengthy ones. A card that clashes with one in play waits, and
 * later ones pass it. `play` ends the game early by giving true.
 */
export async function playCards(cards, width, play) {
  const waiting = [...cards];
  const inPlay = new Map();
  while (waiting.length > 0 || inPlay.size > 0) {
    const playing = [...inPlay.keys()];
    const hasRoom = playing.filter(({ isLengthy }) => !isLengthy).length < width;
    const place = hasRoom ? waiting.findIndex((card) => !playing.some((other) => clash(card, other))) : -1;
    if (place >= 0) {
      const [card] = waiting.splice(place, 1);
      inPlay.set(
        card,
        play(card).finally(() => inPlay.delete(card)),
      );
    } else if (await Promise.race(inPlay.values())) {
      waiting.length = 0;
    }
  }
}
