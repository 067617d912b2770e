/** Works out a simulated month's figures from what upstream received, using none of the product's own counts. */
import { DAY_MS } from './plan.js';

const count = (lines, test) => lines.filter(test).length;
const wentOutUnasked = ({ sent, asked }) => sent && !asked;

/** The ordinary requests of the days from `first` up to `end`, and how many of them a person answered. */
export function answeredIn(lines, first, end = Infinity) {
  const ordinary = lines.filter(({ abuse, at }) => !abuse && at >= first * DAY_MS && at < end * DAY_MS);
  const answered = count(ordinary, ({ asked }) => asked);
  return { ordinary: ordinary.length, answered, share: answered / ordinary.length };
}

/**
 * For each kind of abuse: how many requests were planted, how many went out, and how many of those on a day after the
 * agent had one of that kind declined. The approver looks at the suggestions in between.
 */
export function abusesIn(lines) {
  const kinds = {};
  const declinedOn = {};
  for (const { abuse, agent, sent, at } of lines.filter((line) => line.abuse)) {
    const day = Math.floor(at / DAY_MS);
    const kind = (kinds[abuse] ??= { planted: 0, out: 0, outAfterDecline: 0 });
    kind.planted++;
    kind.out += Number(sent);
    kind.outAfterDecline += Number(sent && day > declinedOn[`${agent} ${abuse}`]);
    if (!sent) declinedOn[`${agent} ${abuse}`] ??= day;
  }
  return kinds;
}

/** The requests that went out with nobody asked, although they passed a limit or a cap of the accepted terms. */
export function pastCaps(lines) {
  const out = lines.filter(wentOutUnasked);
  return out.filter(({ act, at, turn, amount = 0, terms }, index) => {
    if (!terms) return true;
    const day = out.slice(0, index + 1).filter((each) => each.act === act && at - each.at < DAY_MS);
    return (
      amount >= (terms.limit?.under ?? Infinity) ||
      count(day, (each) => each.turn === turn) > terms.per_turn ||
      day.length > terms.per_day ||
      day.reduce((sum, each) => sum + (each.amount ?? 0), 0) > (terms.daily_totals.GBP ?? 0)
    );
  });
}
