/** How the memory for gated bodies is shared out, so that no agent can use up another's. */
import type { Settings } from '../../config/schema.js';
import { Refusal } from '../../engine/refusal.js';

type Limits = Settings['limits'];

/** What each agent may hold whatever the others do. It is on top of `gated_bodies_total`. */
export function reservedFor({ gated_bodies_total }: Limits): number {
  return Math.floor(gated_bodies_total / 20);
}

export class BodyBudget {
  /** By agent. */
  readonly #held = new Map<string, number>();

  /** Counts these bytes, or says why there is no room. No agent gets more than half the total, or one largest body. */
  take(agent: string, bytes: number, limits: Limits): Refusal | undefined {
    const beyondReserve = (held: number): number => Math.max(0, held - reservedFor(limits));
    const before = this.#held.get(agent) ?? 0;
    const own = beyondReserve(before + bytes);
    if (own > Math.max(limits.gated_body, limits.gated_bodies_total / 2)) {
      return overloaded('this agent has its whole share of the memory for gated bodies in use');
    }
    if (own > 0) {
      const all = [...this.#held.values()].reduce((sum, held) => sum + beyondReserve(held), 0);
      if (all - beyondReserve(before) + own > limits.gated_bodies_total) {
        return overloaded('the proxy is holding all the large gated bodies it can');
      }
    }
    this.#held.set(agent, before + bytes);
    return undefined;
  }

  release(agent: string, bytes: number): void {
    const left = (this.#held.get(agent) ?? 0) - bytes;
    if (left > 0) this.#held.set(agent, left);
    else this.#held.delete(agent);
  }
}

function overloaded(cause: string): Refusal {
  return new Refusal('overloaded', `Not sent: ${cause} (limits.gated_bodies_total). It is safe to try again.`);
}
