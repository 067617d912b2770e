import { pino } from 'pino';
import t from 'tap';
import { logFollower } from '#src/control/stream/log-follower.js';
import { money } from '#src/engine/money.js';

await t.test("an event's line has its amount exactly, however large", async (t) => {
  const lines = [];
  const amounts = [0n, -100n, 2n ** 53n - 1n, 2n ** 53n + 1n];
  const follower = logFollower(pino({}, { write: (line) => lines.push(line) }));
  await follower.deliver([...amounts.map((amount) => ({ money: money(amount, 'GBP') })), { money: null }]);
  t.strictSame(
    lines.map((line) => /"(?:amount|money)":(-?\d+|null)[,}]/.exec(line)[1]),
    [...amounts.map(String), 'null'],
  );
});
