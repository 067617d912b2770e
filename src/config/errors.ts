/** Defines the errors that are shown to the operator: faults, which are mistakes in a file, and setup errors. */

export interface Fault {
  file: string;
  line: number;
  cause: string;
}

/** One or more mistakes in the operator's files. The message has a `file:line: cause` line for each. */
export class Faults extends Error {
  constructor(readonly faults: Fault[]) {
    super(faults.map(({ file, line, cause }) => `${file}:${line}: ${cause}`).join('\n'));
  }
}

export function fault(file: string, line: number, cause: string): Faults {
  return new Faults([{ file, line, cause }]);
}

/** Maps every item, then throws all their faults together, so that one run shows everything that needs fixing. */
export function mapAll<T, R>(items: T[], read: (item: T) => R): R[] {
  const faults: Fault[] = [];
  const results = items.flatMap((item) => {
    try {
      return [read(item)];
    } catch (error) {
      if (!(error instanceof Faults)) throw error;
      faults.push(...error.faults);
      return [];
    }
  });
  if (faults.length > 0) throw new Faults(faults);
  return results;
}

/** A problem with how Countersign was started. The message is all that the user needs, so no stack trace is shown. */
export class SetupError extends Error {}

/** A command named an agent that the server does not have. */
export class UnknownAgent extends SetupError {}
