/** Writes each event of the stream as one line of control's log. */
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import { LOG } from './cursors.js';
import type { StreamEvent } from './event.js';
import type { Follower } from './follower.js';

/** A bigint makes `JSON.stringify` throw, and pino then starts again with a serialiser that is five times slower. */
function withPlainAmount(event: StreamEvent): object {
  if (!event.money || !Number.isSafeInteger(Number(event.money.amount))) return event;
  const { amount, currency, minor_units, display } = event.money;
  return Object.assign({}, event, { money: { amount: Number(amount), currency, minor_units, display } });
}

export function logFollower(log: Logger): Follower {
  return {
    name: LOG,
    async deliver(events) {
      // Nested, because other lines use some of the same names for values of another type.
      for (const event of events) log.info({ event: withPlainAmount(event) }, 'event');
      // Lines wait in memory to share a write. They must be out before the cursor moves, or a crash would lose them.
      await promisify(log.flush.bind(log))();
    },
  };
}
