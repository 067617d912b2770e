/** Turns an exception into undefined. */

/** For work on files and processes that others may change or remove meanwhile. Returns undefined if `work` throws. */
export function attempt<T>(work: () => T, failed?: (error: Error) => void): T | undefined {
  try {
    return work();
  } catch (error) {
    failed?.(error as Error);
    return undefined;
  }
}
