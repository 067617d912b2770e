import { LRUCache } from 'lru-cache';
import type { Sql } from '../../db/database.js';
import { type Manifest, narrow, seal, unseal } from '../../engine/manifest.js';
import { found } from '../http/errors.js';

export async function storeManifest(sql: Sql, manifest: Manifest): Promise<string> {
  const { root, text } = seal(manifest);
  await sql.query('insert into manifests values ($1, $2) on conflict do nothing', [root, text]);
  return root;
}

/** Stored manifests by root. A root's manifest never changes, so all of this can be cached. */
export class Manifests {
  readonly #sql: Sql;
  readonly #parsed = new LRUCache<string, Manifest>({ max: 100 });
  readonly #narrowed = new LRUCache<string, string>({ max: 10_000 });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async text(root: string): Promise<string> {
    const [row] = await this.#sql.query<{ body: string }>('select body from manifests where root = $1', [root]);
    return found(row, 'manifest').body;
  }

  async get(root: string): Promise<Manifest> {
    const manifest = this.#parsed.get(root) ?? unseal(root, await this.text(root));
    this.#parsed.set(root, manifest);
    return manifest;
  }

  /** The root that a turn has after a trade-in. */
  async narrowed(turnRoot: string, todayRoot: string): Promise<string> {
    if (turnRoot === todayRoot) return turnRoot;
    const key = turnRoot + todayRoot;
    const root =
      this.#narrowed.get(key) ??
      (await storeManifest(this.#sql, narrow(await this.get(turnRoot), await this.get(todayRoot))));
    this.#narrowed.set(key, root);
    return root;
  }
}
