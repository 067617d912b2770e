/** The spend rule that fires on a payment outside the allowed hours. */
import { z } from 'zod';
import { kind } from '../kind.js';
import { mccs, severity, typed } from '../terms.js';

const clocks = new Map<string, Intl.DateTimeFormat>();

/** Formats a time as `HH:MM`, which can be compared as text. Throws for an unknown time zone. */
function clockIn(timeZone: string): Intl.DateTimeFormat {
  const key = timeZone.toLowerCase();
  const options = { timeZone, hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  const clock = clocks.get(key) ?? new Intl.DateTimeFormat('en-GB', options);
  clocks.set(key, clock);
  return clock;
}

function isZone(name: string): boolean {
  try {
    // Newer versions of Node accept a UTC offset as a zone. Reject it, since it would be an hour out for half of the
    // year.
    return /^[a-z]/i.test(name) && Boolean(clockIn(name));
  } catch {
    return false;
  }
}

const time = typed((value) => {
  const text = String(value).trim().padStart(5, '0');
  return /^(([01]\d|2[0-3]):[0-5]\d|24:00)$/.test(text) ? text.replace('24:00', '00:00') : null;
}, 'a time of day, such as 07:30');

export const after_hours = kind({
  meaning:
    'A payment is made outside the allowed hours, which start at from and end at to, past midnight if to is earlier. ' +
    'With mccs, only in those merchant categories.',
  shape: {
    from: time,
    to: time,
    timezone: z
      .string()
      .trim()
      .refine(isZone, 'must be an IANA time zone, such as Europe/Lisbon')
      .describe('An IANA time zone.')
      .default('UTC'),
    mccs: mccs.optional(),
    severity,
  },
  fault: ({ from, to }) => (from === to ? { field: 'to', cause: 'must differ from "from"' } : undefined),
  needs: [],
  test({ from, to, timezone }, { at }) {
    const local = clockIn(timezone).format(at);
    const isAllowed = from < to ? local >= from && local < to : local >= from || local < to;
    return isAllowed ? undefined : `${local} in ${timezone} is outside ${from} to ${to}`;
  },
});
