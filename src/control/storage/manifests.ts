/** Reads manifests by root, and narrows a running turn's manifest when its token is refreshed. */
import { LRUCache } from 'lru-cache';
import type { Sql } from '../../db/database.js';
import { type Manifest, narrow, seal, unseal } from '../../engine/manifest/manifest.js';
import { found } from '../responses/errors.js';

export async function storeManifest(sql: Sql, manifest: Manifest): Promise<string> {
  const { root, text } = seal(manifest);
  // `do update` locks the row even if it changes nothing, so the sweep cannot delete a manifest that is being reused.
  await sql.query(
    `insert into manifests as m (root, body) values ($1, $2)
     on conflict (root) do update set unused_since = null where m.unused_since is not null`,
    [root, text],
  );
  return root;
}

/** Stored manifests by root. A root's manifest never changes, so all of this can be cached. */
export class Manifests {
  readonly #sql: Sql;
  readonly #parsed = new LRUCache<string, Manifest>({ max: 100 });
  /**
   * Pairs of roots for which a refresh leaves the turn's manifest unchanged. Other results are not cached: they are
   * stored again each time, because the sweep may have deleted them.
   */
  readonly #unchangedPairs = new LRUCache<string, true>({ max: 10_000 });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async text(root: string): Promise<string> {
    const [row] = await this.#sql.query<{ text: string | null }>('select manifest_text($1) as text', [root]);
    return found(row?.text ?? undefined, 'manifest');
  }

  async get(root: string): Promise<Manifest> {
    const manifest = this.#parsed.get(root) ?? unseal(root, await this.text(root));
    this.#parsed.set(root, manifest);
    return manifest;
  }

  /** Returns the root that a turn has after a refresh. `currentRoot` is the root of the agent's current manifest. */
  async narrowed(turnRoot: string, currentRoot: string): Promise<string> {
    const pair = turnRoot + currentRoot;
    if (turnRoot === currentRoot || this.#unchangedPairs.get(pair)) return turnRoot;
    const root = await storeManifest(this.#sql, narrow(await this.get(turnRoot), await this.get(currentRoot)));
    if (root === turnRoot) this.#unchangedPairs.set(pair, true);
    return root;
  }
}
