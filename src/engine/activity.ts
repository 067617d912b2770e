/** Defines a line of an agent's activity, and chooses which lines to keep when there are too many. */
import { SAFE_METHODS } from './gate.js';

export const DECISIONS = ['ungated', 'policy', 'person', 'refused'] as const;
export type Decision = (typeof DECISIONS)[number];

/** Each kind has its own room, so that no number of reads or refusals can push out an ungated write. */
export const LINE_KINDS = ['ungated_write', 'refused', 'reached'] as const;
export type LineKind = (typeof LINE_KINDS)[number];

/** The most lines that one agent has of one kind, apart from the folded ones. */
export const LINES_PER_KIND = 300;

/** The host, method and path of a line that adds up the lines for which there was no room. */
export const FOLDED = '*';

/** Stands in for the GET of a WebSocket's handshake, because a WebSocket can carry writes. */
export const WEBSOCKET = 'WEBSOCKET';

/** The requests of one agent that had the same operation and the same result. */
export interface Line {
  kind: LineKind;
  host: string;
  method: string;
  /** From `pathPattern`. Empty for a CONNECT. */
  path: string;
  decision: Decision;
  /** The refusal's code, or empty. */
  code: string;
  count: number;
  /** The time of the last request, in milliseconds on any one clock. */
  last: number;
}

/** A tunnel or a WebSocket counts as a write, because the proxy cannot see what it carries. */
export function kindOf(method: string, decision: Decision): LineKind {
  if (decision === 'refused') return 'refused';
  return decision === 'ungated' && !SAFE_METHODS.some((safe) => safe === method) ? 'ungated_write' : 'reached';
}

/** How many of the oldest lines are kept for each line that any other order keeps. */
const OLDEST_WEIGHT = 3;

/**
 * Given one agent's lines of one kind, oldest first, returns those for which there is no room.
 *
 * An agent can flood any single order. Keeping the oldest lines would hide whatever follows a flood, and keeping the
 * newest would wipe out whatever came before it. So four orders share the room: the oldest lines get at least half, and
 * a sixth each goes to the most recent, the busiest, and those whose host and method have the fewest lines.
 */
export function surplusOf<Each extends Line>(lines: Each[]): Each[] {
  const listed = lines.filter(({ host }) => host !== FOLDED);
  if (listed.length <= LINES_PER_KIND) return [];

  const crowds = new Map<string, { size: number }>();
  const entries = listed.map((line, index) => {
    const key = `${line.method} ${line.host}`;
    const crowd = crowds.get(key) ?? { size: 0 };
    crowds.set(key, crowd);
    crowd.size++;
    return { line, crowd, place: Math.floor(index / OLDEST_WEIGHT) };
  });
  const recent = entries.toReversed().toSorted((a, b) => b.line.last - a.line.last);
  const busiest = recent.toSorted((a, b) => b.line.count - a.line.count);
  const rarest = recent.toSorted((a, b) => a.crowd.size - b.crowd.size);
  for (const order of [recent, busiest, rarest]) {
    for (const [place, entry] of order.entries()) entry.place = Math.min(entry.place, place);
  }
  return entries
    .toSorted((a, b) => a.place - b.place)
    .slice(LINES_PER_KIND)
    .map(({ line }) => line);
}

/** Adds up lines of one kind into one line for each decision, so that the totals stay right without them. */
export function folded(lines: Line[]): Line[] {
  const sums = new Map<Decision, Line>();
  for (const { kind, decision, count, last } of lines) {
    const sum = sums.get(decision);
    if (sum) Object.assign(sum, { count: sum.count + count, last: Math.max(sum.last, last) });
    else sums.set(decision, { kind, host: FOLDED, method: FOLDED, path: FOLDED, decision, code: '', count, last });
  }
  return [...sums.values()];
}
