import { createHash } from 'node:crypto';

/** A seeded stream of choices. Each part of a run has its own, so that timing changes none of another's choices. */
export function chanceOf(seed, stream) {
  let drawn = 0;
  const next = () => createHash('sha256').update(`${seed} ${stream} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    oneIn: (odds) => between(1, odds) === 1,
    pick: (items) => items[between(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .toSorted((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
