/** Shows a timestamp. */
import type { ReactNode } from 'react';

const PARTS = {
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  timeZoneName: 'short',
} as const;
const LOCAL = new Intl.DateTimeFormat('en-GB', PARTS);
const UTC = new Intl.DateTimeFormat('en-GB', { ...PARTS, timeZone: 'UTC' });

/** Names its time zone, which is the browser's. Set `utc` on a page that filters or counts by UTC days. */
export function Time({ at, utc }: { at: string; utc?: boolean }): ReactNode {
  return <time dateTime={at}>{(utc ? UTC : LOCAL).format(new Date(at))}</time>;
}
