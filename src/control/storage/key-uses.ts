/** Remembers when each agent key was last used, and saves that later, so that no request waits for the write. */
import type { Sql } from '../../db/database.js';

export class KeyUses {
  readonly #sql: Sql;
  /** By key id, in `performance.now()` time, because only the database's clock gives dates. */
  readonly #unsaved = new Map<string, number>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  note(keyId: string): void {
    this.#unsaved.set(keyId, performance.now());
  }

  /** Leaves a locked key for next time. Waiting for it could deadlock with a revocation of several. */
  async save(): Promise<void> {
    if (this.#unsaved.size === 0) return;
    const uses = new Map(this.#unsaved);
    const ages = [...uses].map(([id, at]) => [id, performance.now() - at]);
    const saved = await this.#sql.query<{ id: string }>(
      `update agent_keys set
         last_used_at = greatest(last_used_at, clock() - ($1::jsonb->>id)::float8 * interval '1 millisecond')
       where id in (select id from agent_keys where id = any ($2) for no key update skip locked) returning id`,
      [JSON.stringify(Object.fromEntries(ages)), [...uses.keys()]],
    );
    for (const { id } of saved) if (this.#unsaved.get(id) === uses.get(id)) this.#unsaved.delete(id);
  }
}
