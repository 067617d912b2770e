/** Divides the memory for gated bodies among agents, so that no agent can use up another's share. */
import type { Settings } from '../../config/schema.js';
import { Refusal } from '../../engine/refusal.js';

type Limits = Settings['limits'];

/** The bytes that each agent may buffer whatever the others do. This is in addition to `gated_bodies_total`. */
export function reservedFor({ gated_bodies_total }: Limits): number {
  return Math.floor(gated_bodies_total / 20);
}

export class BodyBudget {
  /** The bytes in use, by agent. */
  readonly #held = new Map<string, number>();

  /**
   * Reserves these bytes, or returns a refusal. Beyond its reserve, an agent gets at most half of the total, or one
   * body of the largest size if that is more.
   */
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
