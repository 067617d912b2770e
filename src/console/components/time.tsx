/** Shows a timestamp. */
import type { ReactNode } from 'react';

const DAY = { day: 'numeric', month: 'short', year: 'numeric' } as const;
const format = new Intl.DateTimeFormat('en-GB', { ...DAY, hour: '2-digit', minute: '2-digit', timeZoneName: 'short' });

/** Uses the browser's time zone, and names it. */
export function Time({ at }: { at: string }): ReactNode {
  return <time dateTime={at}>{format.format(new Date(at))}</time>;
}
