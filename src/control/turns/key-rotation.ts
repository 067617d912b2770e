/** Replaces the key that signs turn tokens. */
import type { Database } from '../../db/database.js';
import { newKey } from '../auth/signing-keys.js';
import { beginChange, COMMAND_LINE } from '../storage/audited.js';
import { endTurnsWhere } from './ending.js';

/**
 * Replaces the signing key, and returns the number of turns that it ended. Running turns keep their tokens unless
 * `endTurns` is set. Set it if the database has leaked: the turns' proofs have then leaked too, so a new key alone is
 * not enough.
 */
export function rotateSigningKey(database: Database, endTurns: boolean): Promise<number> {
  return database.transaction(async (sql) => {
    await sql.query(
      `with old as (select signing_key from deployment for update)
       insert into retired_signing_keys select signing_key - 'd', clock() + interval '24 hours' from old`,
    );
    await sql.query('update deployment set signing_key = $1', [newKey()]);
    for (const { name } of await sql.query<{ name: string }>('select name from workspaces order by name')) {
      const { audit } = await beginChange(sql, { workspace: name, actor: COMMAND_LINE });
      await audit('signing_key.rotated', name, { ended_turns: endTurns });
    }
    if (!endTurns) return 0;

    await sql.query('delete from retired_signing_keys');
    return endTurnsWhere(sql, 'true', []);
  });
}
