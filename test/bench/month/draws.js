/** The seeded random draws that a simulated month is made from. */
import { chanceOf } from '../../faults/chance.js';

const NAMES = 'ada ben cleo dev eli fay gus hana ivo jo kit lena max nia omar pia raj sam tess uma'.split(' ');

export function drawsOf(seed, stream) {
  const chance = chanceOf(seed, stream);
  const fraction = () => chance.between(1, 1e6) / (1e6 + 1);
  const normal = () => Math.sqrt(-2 * Math.log(fraction())) * Math.cos(2 * Math.PI * fraction());
  const id = (length = 14) => Array.from({ length }, () => chance.between(0, 35).toString(36)).join('');
  return {
    ...chance,
    fraction,
    id,
    person: () => `${chance.pick(NAMES)}.${chance.pick(NAMES)}`,

    /** A whole number from a log-normal distribution, which has the long tail of real amounts. */
    around: (median, spread) => Math.max(1, Math.round(median * Math.exp(spread * normal()))),

    /** The first item is picked twice as often as the second, three times as often as the third, and so on. */
    favouring(items) {
      let left = fraction() * items.reduce((sum, _item, index) => sum + 1 / (index + 1), 0);
      return items.find((_item, index) => (left -= 1 / (index + 1)) <= 0) ?? items.at(-1);
    },

    several: (least, most, make) => Array.from({ length: chance.between(least, most) }, (_none, index) => make(index)),
  };
}
