/** Chooses the round figures in a suggestion. */

const STEPS = [10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100];

/** The first of 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 120… that is at least `figure`. Below ten, the figure. */
export function roundUp(figure: number): number {
  if (figure <= 10) return figure;
  const scale = 10 ** (String(figure).length - 2);
  return Math.min(STEPS.find((step) => step * scale >= figure)! * scale, Number.MAX_SAFE_INTEGER);
}

/** The roundest limit that `largest` is under and `barred` is not. `barred` must be the greater. */
export function limitBetween(largest: number, barred = Infinity): number {
  const scale = 10 ** Math.max(0, String(largest).length - 2);
  const twoDigits = (Math.floor(largest / scale) + 1) * scale;
  return [roundUp(largest + 1), twoDigits].find((limit) => limit <= barred) ?? largest + 1;
}

/**
 * The largest of these numbers that is no outlier, which is one of more than twice the 95th percentile. Approving one
 * large payment does not make others like it routine.
 */
export function largestUsual(numbers: number[]): number {
  const sorted = numbers.toSorted((a, b) => a - b);
  const fence = 2 * sorted[Math.floor(0.95 * (sorted.length - 1))]!;
  return sorted.findLast((number) => number <= fence)!;
}
