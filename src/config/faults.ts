export interface Fault {
  file: string;
  line: number;
  cause: string;
}

/** What is wrong with the operator's files, as `file:line: cause`, one to a line. */
export class Faults extends Error {
  constructor(readonly faults: Fault[]) {
    super(faults.map(({ file, line, cause }) => `${file}:${line}: ${cause}`).join('\n'));
  }
}

export function fault(file: string, line: number, cause: string): Faults {
  return new Faults([{ file, line, cause }]);
}

/** Maps every item, and throws the faults of all of them together, so that one run shows all there is to mend. */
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

/** A problem with how Countersign was started. Its message is all that the user needs, so it is shown with no stack. */
export class SetupError extends Error {}
