/** Constants for durations. */

export const DAY_MS = 86_400_000;
