import { generateKeyPairSync, type JsonWebKey } from 'node:crypto';
import { one, type Sql } from '../../db/database.js';

export interface SigningKeys {
  /** Private. */
  current: JsonWebKey;
  /** Public, and still honoured. */
  retired: JsonWebKey[];
}

export function newKey(): string {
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
