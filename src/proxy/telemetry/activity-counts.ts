/** Counts each agent's requests by operation, in bounded memory, until they are taken to be sent to control. */
import {
  type Decision,
  folded,
  kindOf,
  type Line,
  type LineKind,
  LINES_PER_KIND,
  surplusOf,
  WEBSOCKET,
} from '../../engine/activity.js';
import { SAFE_METHODS } from '../../engine/gate.js';
import { MAX_PATTERN_LENGTH, pathPattern } from '../../engine/matching/paths/pattern.js';
import { hostOf, type Origin } from '../../engine/network/hosts.js';
import { type AgentName, INTERNAL_HOST, type ReportedLine } from '../../protocol/messages.js';
import type { Turn } from '../control/turn-cache.js';
import type { RequestContext } from '../request-context.js';

/** By `keyOf`, oldest first. */
type Lines = Map<string, Line>;

type Seen = Pick<Line, 'method' | 'path' | 'decision' | 'code' | 'last'> & { turn: Turn; origin: Origin };

/** Requests are counted this many at a time. Between requests the code is out of the CPU's cache, and much slower. */
const COUNT_AT = 128;

/** Choosing which lines to fold takes a sort, so it waits until there are this many. */
const FOLD_AT = 2 * LINES_PER_KIND;

function keyOf(host: string, method: string, path: string, decision: Decision, code: string): string {
  return `${host} ${method} ${path} ${decision} ${code}`;
}

export class ActivityCounts {
  #agents = new Map<string, AgentName & Record<LineKind, Lines>>();
  readonly #uncounted: Seen[] = [];

  /** Leaves out a request whose agent or destination is unknown. */
  add({ turn, head, decision, refusal }: RequestContext): void {
    if (!turn || !head) return;
    const { origin, path } = head;
    const method = head.upgrade && SAFE_METHODS.some((safe) => safe === head.method) ? WEBSOCKET : head.method;
    const code = decision === 'refused' ? (refusal?.code ?? '') : '';
    this.#uncounted.push({ turn, origin, method, path, decision, code, last: performance.now() });
    // A long path is slow to read, and many of them together would delay other agents.
    if (this.#uncounted.length >= COUNT_AT || path.length > MAX_PATTERN_LENGTH) this.#countAll();
  }

  /** Gives the counts so far, and starts again from none. */
  take(): ReportedLine[] {
    this.#countAll();
    const agents = [...this.#agents.values()];
    this.#agents = new Map();
    const now = performance.now();
    return agents.flatMap(({ workspace, agent_id, ...kinds }) =>
      Object.values(kinds).flatMap((lines) => {
        foldSurplus(lines);
        return [...lines.values()].map(({ last, ...line }) => ({ workspace, agent_id, ...line, age_ms: now - last }));
      }),
    );
  }

  #countAll(): void {
    const patterns = new Map<string, string>([['', '']]);
    for (const seen of this.#uncounted.splice(0)) {
      if (!patterns.has(seen.path)) patterns.set(seen.path, pathPattern(seen.path));
      if (seen.origin.hostname !== INTERNAL_HOST) this.#count(seen, patterns.get(seen.path)!);
    }
  }

  #count({ turn, origin, method, decision, code, last }: Seen, pattern: string): void {
    const kind = kindOf(method, decision);
    let agent = this.#agents.get(turn.agent);
    if (!agent) {
      const { workspace, agent_id } = turn.manifest;
      agent = { workspace, agent_id, ungated_write: new Map(), refused: new Map(), reached: new Map() };
      this.#agents.set(turn.agent, agent);
    }

    const lines = agent[kind];
    const key = keyOf(hostOf(origin), method, pattern, decision, code);
    const known = lines.get(key);
    if (known) {
      known.count++;
      known.last = last;
      return;
    }
    // Taken from the key, because a string that was cut from the request would keep its whole URL in memory.
    const [host = '', , path = ''] = key.split(' ');
    lines.set(key, { kind, host, method, path, decision, code, count: 1, last });
    if (lines.size >= FOLD_AT) foldSurplus(lines);
  }
}

function foldSurplus(lines: Lines): void {
  const surplus = new Set(surplusOf([...lines.values()]));
  for (const [key, line] of lines) if (surplus.has(line)) lines.delete(key);
  for (const sum of folded([...surplus])) {
    const key = keyOf(sum.host, sum.method, sum.path, sum.decision, sum.code);
    const earlier = lines.get(key);
    lines.set(key, earlier ? folded([earlier, sum])[0]! : sum);
  }
}
