/** Compares terms or routes by what they mean, whatever the order of their lists. */
import { digestOf } from '../../engine/digest.js';

/** A value that is missing, null, false or an empty list reads alike, except as the value that a condition tests for. */
function canonical(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => digestOf(canonical(item))).toSorted();
  if (typeof value !== 'object' || value === null) return value;
  const isSaid = ([key, each]: [string, unknown]): boolean =>
    key === 'value' ||
    !(each === undefined || each === null || each === false || (Array.isArray(each) && !each.length));
  return Object.fromEntries(
    Object.entries(value)
      .filter(isSaid)
      .map(([key, each]) => [key, canonical(each)]),
  );
}

export function differingKeys<T extends object>(first: T, second: T): string[] {
  const [was, is] = [canonical(first), canonical(second)] as Record<string, unknown>[];
  return Object.keys({ ...was, ...is }).filter((key) => digestOf([was![key]]) !== digestOf([is![key]]));
}
