import { createPrivateKey, createPublicKey, generateKeyPairSync, type JsonWebKey } from 'node:crypto';
import { errors, jwtVerify, SignJWT } from 'jose';
import { one, type Sql } from '../../db/database.js';
import { type TurnClaims, turnClaims } from '../../engine/protocol.js';
import { ApiError } from '../http/errors.js';

export interface Tokens {
  sign(claims: TurnClaims): Promise<string>;
  /** Throws unless the token is ours, has a root and has not expired. */
  verify(token: string): Promise<TurnClaims>;
}

export function badCredential(what: string): ApiError {
  return new ApiError('proxy_auth_required', `Not sent: ${what}. Get a new turn token or agent key.`);
}

/** The signing key is made at the first start and kept in the database, where every replica finds it. */
export async function loadTokens(sql: Sql): Promise<Tokens> {
  const fresh = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
  await sql.query('insert into deployment (signing_key) values ($1) on conflict do nothing', [JSON.stringify(fresh)]);
  const { key } = await one(sql.query<{ key: JsonWebKey }>('select signing_key as key from deployment'));
  const privateKey = createPrivateKey({ key, format: 'jwk' });
  const publicKey = createPublicKey(privateKey);

  return {
    sign: (claims) => new SignJWT(claims).setProtectedHeader({ alg: 'EdDSA' }).sign(privateKey),
    async verify(token) {
      try {
        return turnClaims.parse((await jwtVerify(token, publicKey, { algorithms: ['EdDSA'] })).payload);
      } catch (error) {
        const expired = error instanceof errors.JWTExpired;
        throw badCredential(expired ? 'this turn token has expired' : 'this is not a valid turn token or agent key');
      }
    },
  };
}
