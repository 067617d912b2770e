/** A queue for each agent in front of something that agents share, so that one agent's backlog delays only itself. */

interface Lane {
  running: number;
  waiting: { resolve(): void; reject(error: Error): void }[];
}

export class Lanes {
  readonly #width: number;
  readonly #lanes = new Map<string, Lane>();

  /** `width` is how many of one agent's tasks may run at once. */
  constructor(width: number) {
    this.#width = width;
  }

  async run<T>(agent: string, task: () => Promise<T>): Promise<T> {
    const lane = this.#lanes.get(agent) ?? { running: 0, waiting: [] };
    this.#lanes.set(agent, lane);
    if (lane.running < this.#width) lane.running++;
    else await new Promise<void>((resolve, reject) => lane.waiting.push({ resolve, reject }));
    try {
      return await task();
    } finally {
      const next = lane.waiting.shift();
      if (next) next.resolve();
      else if (--lane.running === 0) this.#lanes.delete(agent);
    }
  }

  rejectWaiting(agent: string, error: Error): void {
    for (const each of this.#lanes.get(agent)?.waiting.splice(0) ?? []) each.reject(error);
  }
}
