/** For work on files and processes that others may change or remove meanwhile. Undefined if it fails. */
export function attempt<T>(work: () => T, failed?: (error: Error) => void): T | undefined {
  try {
    return work();
  } catch (error) {
    failed?.(error as Error);
    return undefined;
  }
}
