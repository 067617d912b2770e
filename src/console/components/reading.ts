/** Reads several of a form's fields at once, so that a mistake in one does not hide the mistakes in the others. */
import { ApiError } from '../api/client.js';

/** Like `items.map(read)`, but if `read` throws validation errors, this throws one error that has them all. */
export function readEach<Item, Value>(items: readonly Item[], read: (item: Item, index: number) => Value): Value[] {
  const errors: ApiError[] = [];
  const values = items.flatMap((item, index) => {
    try {
      return [read(item, index)];
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      errors.push(error);
      return [];
    }
  });
  if (errors.length === 0) return values;
  const problems = errors.flatMap(({ fields }) => fields);
  // Several lines of one box can have the same mistake.
  const distinct = new Map(problems.map((problem) => [`${problem.field} ${problem.message}`, problem]));
  throw new ApiError(400, errors[0]!.message, [...distinct.values()]);
}

/** Calls each reader, and returns their values under the same names. Give them in the order of the form's fields. */
export function readAll<Values extends object>(readers: { [Name in keyof Values]: () => Values[Name] }): Values {
  const entries = readEach(Object.entries<() => unknown>(readers), ([name, read]) => [name, read()]);
  return Object.fromEntries(entries) as Values;
}
