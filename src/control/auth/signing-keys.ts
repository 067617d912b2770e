import { generateKeyPairSync, type JsonWebKey } from 'node:crypto';
import { type Database, one, type Sql } from '../../db/database.js';
import { beginChange, COMMAND_LINE } from '../storage/change.js';

export interface SigningKeys {
  /** Private. */
  current: JsonWebKey;
  /** Public, and still honoured. */
  retired: JsonWebKey[];
}

function newKey(): string {
  return JSON.stringify(generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' }));
}

/** The key is made at the first start and kept in the database, where every replica finds it. */
export async function ensureSigningKey(sql: Sql): Promise<void> {
  await sql.query('insert into deployment (signing_key) values ($1) on conflict do nothing', [newKey()]);
}

export function signingKeys(sql: Sql): Promise<SigningKeys> {
  return one(
    sql.query<SigningKeys>(
      `select signing_key as current,
         (select coalesce(jsonb_agg(public_key), '[]') from retired_signing_keys where honoured_until > clock()) as retired
       from deployment`,
    ),
  );
}

/**
 * Replaces the signing key, and gives the number of turns that this ended. Running turns keep their tokens, unless
 * `endTurns` says that the store has leaked: their proofs have then leaked too, so a new key alone would not do.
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
    const ended = await sql.query(
      'update turns set ended_at = clock() where ended_at is null and ends_by > (select clock()) returning 1',
    );
    return ended.length;
  });
}
