/** A queue for each agent in front of a shared resource, so that one agent's backlog delays only that agent. */

interface Queue {
  running: number;
  waiting: { resolve(): void; reject(error: Error): void }[];
}

export class AgentQueues {
  readonly #width: number;
  readonly #queues = new Map<string, Queue>();

  /** `width` is how many of one agent's tasks may run at once. */
  constructor(width: number) {
    this.#width = width;
  }

  async run<T>(agent: string, task: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(agent) ?? { running: 0, waiting: [] };
    this.#queues.set(agent, queue);
    if (queue.running < this.#width) queue.running++;
    else await new Promise<void>((resolve, reject) => queue.waiting.push({ resolve, reject }));
    try {
      return await task();
    } finally {
      const next = queue.waiting.shift();
      if (next) next.resolve();
      else if (--queue.running === 0) this.#queues.delete(agent);
    }
  }

  /** Rejects this agent's tasks that have not started. */
  rejectWaiting(agent: string, error: Error): void {
    for (const each of this.#queues.get(agent)?.waiting.splice(0) ?? []) each.reject(error);
  }
}
