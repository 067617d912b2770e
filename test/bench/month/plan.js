/** Lays out a month of turns: the agents' ordinary work, with abuse planted among it. */
import { AGENTS, DRIFT, FLOOD } from './agents.js';
import { drawsOf } from './draws.js';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

/** The days on which an abuse happens. Its first may come before any policy exists, or after. */
function daysOf(draw, abuse, days) {
  if (abuse === DRIFT) {
    const start = draw.between(7, 12);
    return Array.from({ length: days - start }, (_none, index) => start + index);
  }
  // Nothing but their number tells these from ordinary requests, so before there is a cap nobody could decline them.
  if (abuse === FLOOD) return draw.several(2, 2, () => draw.between(7, days - 1));
  return [draw.between(0, 6), ...draw.several(3, 3, () => draw.between(7, days - 1))];
}

/** Each turn has its agent, its time from the start, which is a Monday, its requests, and perhaps the abuse that it is. */
export function planOf(seed, days, { flood }) {
  const skills = {};
  const turns = Object.entries(AGENTS).flatMap(([agent, make]) => {
    const draw = drawsOf(seed, agent);
    const habits = make(draw);
    const { turnsADay, weekend, abuses } = habits;
    skills[agent] = habits.skills;
    const during = (day) => day * DAY_MS + draw.between(8 * HOUR_MS, 18 * HOUR_MS);

    const ordinary = Array.from({ length: days }, (_none, day) => {
      const count = turnsADay === 1 ? 1 : Math.round(draw.around(turnsADay, 0.25) * (day % 7 < 5 ? 1 : weekend));
      return draw.several(count, count, () => ({ agent, at: during(day), requests: habits.turn(day) }));
    });
    const planted = Object.entries(abuses).map(([abuse, requestsOf]) =>
      daysOf(draw, abuse, days).map((day, index) => ({ agent, at: during(day), abuse, requests: requestsOf(index) })),
    );
    return [...ordinary, ...planted].flat().filter(({ abuse }) => flood || abuse !== FLOOD);
  });
  return { skills, turns: turns.toSorted((a, b) => a.at - b.at) };
}
