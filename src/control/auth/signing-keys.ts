/** Creates and loads the keys that sign turn tokens. */
import { generateKeyPairSync, type JsonWebKey } from 'node:crypto';
import { one, type Sql } from '../../db/database.js';

export interface SigningKeys {
  /** The private key that signs new tokens. */
  current: JsonWebKey;
  /** Earlier public keys whose tokens are still accepted. */
  retired: JsonWebKey[];
}

export function newKey(): string {
  return JSON.stringify(generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' }));
}

/** Creates the key at the first start, and stores it in the database so that every replica shares it. */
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
