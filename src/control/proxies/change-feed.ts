/** Tells proxies when an agent's manifest changes or one of its keys is revoked, by answering their long polls. */
import { setTimeout } from 'node:timers/promises';
import { one, type Sql } from '../../db/database.js';
import { agentKeyOf, type AgentName, type Changes, CHANGES_POLL_MS } from '../../protocol/messages.js';

/** The change may be made at another replica, and LISTEN does not work through a pooler, so the database is polled. */
const EVERY_MS = 200;

interface Waiter {
  /** A sidecar's agent. A shared proxy hears of every agent. */
  agent: string | undefined;
  cursor: string | null;
  until: number;
  signal: AbortSignal;
  resolve(changes: Changes): void;
  reject(error: unknown): void;
}

export class ChangeFeed {
  readonly #sql: Sql;
  readonly #waiters = new Set<Waiter>();
  #all: Changes = { cursor: '', revisions: {} };
  #isWatching = false;
  #isClosed = false;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Resolves when the revisions differ from those that came with `cursor`, or else when the poll's time is over. */
  wait(agent: AgentName | undefined, cursor: string | null, signal: AbortSignal): Promise<Changes> {
    return new Promise((resolve, reject) => {
      const until = performance.now() + CHANGES_POLL_MS;
      this.#waiters.add({ agent: agent && agentKeyOf(agent), cursor, until, signal, resolve, reject });
      if (!this.#isWatching) void this.#watch();
    });
  }

  /** Ends every poll at the next query. */
  close(): void {
    this.#isClosed = true;
  }

  async #watch(): Promise<void> {
    this.#isWatching = true;
    while (this.#waiters.size > 0) {
      const waiters = [...this.#waiters];
      try {
        await this.#look();
        for (const waiter of waiters) this.#tell(waiter);
      } catch (error) {
        for (const waiter of waiters) if (this.#waiters.delete(waiter)) waiter.reject(error);
      }
      if (this.#waiters.size > 0) await setTimeout(EVERY_MS);
    }
    this.#isWatching = false;
  }

  #tell(waiter: Waiter): void {
    const { agent, cursor, until, signal } = waiter;
    const current = agent === undefined ? this.#all.cursor : (this.#all.revisions[agent] ?? '');
    if (current === cursor && !this.#isClosed && !signal.aborted && performance.now() < until) return;
    this.#waiters.delete(waiter);
    waiter.resolve(agent === undefined ? this.#all : { cursor: current, revisions: { [agent]: current } });
  }

  /** One query, however many proxies wait. It returns the revisions only if their checksum has changed. */
  async #look(): Promise<void> {
    const { cursor, agents } = await one(
      this.#sql.query<{ cursor: string; agents: (AgentName & { revision: string })[] | null }>(
        `select cursor, (select json_agg(json_build_object('workspace', workspace, 'agent_id', agent_id, 'revision', revision))
           from current_manifests where cursor <> $1) as agents
         from (select coalesce(sum(uuid_hash_extended(revision, 0)), 0)::text as cursor from current_manifests) as total`,
        [this.#all.cursor],
      ),
    );
    if (cursor === this.#all.cursor) return;
    this.#all = {
      cursor,
      revisions: Object.fromEntries((agents ?? []).map((each) => [agentKeyOf(each), each.revision])),
    };
  }
}
