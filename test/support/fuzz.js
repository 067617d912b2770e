import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { holdsForAll } from './seeded.js';

/** Set FUZZ=100 for a hundred times as many cases. */
const TIMES = Number(process.env.FUZZ ?? 1);

/** A bound on hanging, not on speed: a swollen input takes about a second at most. */
const HANG_MS = 60_000;

const ODD = ['\0', '\t', '\n', '\r', ' ', '\x7f', '\x85', '\u00a0', '\u2028', '\uFEFF', 'ſ', 'İ', 'ẞ', '／', '😀'];

/** One of the `samples`, with a few stretches dropped, doubled, or replaced by `pieces` or by odd characters. */
export function mutated(samples, pieces) {
  const piece = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...pieces) },
    fc.constantFrom(...ODD),
    fc.string({ maxLength: 1 }),
  );
  const edit = fc.tuple(fc.noBias(fc.nat()), fc.constantFrom(0, 0, 1, 1, 2, 5, 20), fc.option(piece));
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 })).map(([sample, edits]) =>
    edits
      .reduce((text, [place, length, added]) => {
        const at = place % (text.length + 1);
        return text.slice(0, at) + (added ?? text.slice(at, at + length).repeat(2)) + text.slice(at + length);
      }, sample)
      .toWellFormed(),
  );
}

/** Checks `holds` for `count` texts. It gives true for one that was accepted, and a fair share must be. */
export async function fuzz(t, texts, count, holds) {
  let accepted = 0;
  await holdsForAll(
    t,
    fc.property(texts, (text) => void (accepted += holds(text) ? 1 : 0)),
    count * TIMES,
  );
  t.ok(accepted > (count * TIMES) / 50, `and ${accepted} were accepted, so there was something to compare`);
}

/** A № in `unit` counts upwards, so that keys and names differ. */
function swollen(unit, size) {
  if (!unit.includes('№')) return unit.repeat(size / unit.length);
  const parts = unit.split('№');
  return Array.from({ length: size / (unit.length + 4) }, (_, count) => parts.join(count)).join('');
}

/** Has `read` end, and throw nothing, on samples in which a piece or two is repeated until there are `size` characters. */
export async function survivesSwelling(t, { samples, pieces, size, count }, read) {
  const stretch = fc.array(fc.constantFrom(...pieces, ...ODD), { minLength: 1, maxLength: 2 });
  const swelling = fc.tuple(fc.constantFrom(...samples), fc.noBias(fc.nat()), stretch);
  const property = fc.property(fc.noShrink(swelling), ([sample, place, parts]) => {
    const [at, unit] = [place % (sample.length + 1), parts.join('') || 'a'];
    const text = sample.slice(0, at) + swollen(unit, size) + sample.slice(at);
    // Only this can stop a regular expression that has run away.
    runInNewContext('read()', { read: () => read(text) }, { timeout: HANG_MS });
  });
  await holdsForAll(t, property, count * TIMES);
}

/** What `read` gives, or undefined if it throws the `Expected` error. Any other is a crash. */
export function unless(Expected, read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof Expected) return undefined;
    throw error;
  }
}
