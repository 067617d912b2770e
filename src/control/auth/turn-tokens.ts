/** Signs and verifies turn tokens. */
import { createPrivateKey, createPublicKey } from 'node:crypto';
import { errors, jwtVerify, SignJWT } from 'jose';
import type { Sql } from '../../db/database.js';
import { type TurnClaims, turnClaims } from '../../protocol/messages.js';
import { ApiError } from '../responses/errors.js';
import { ensureSigningKey, signingKeys } from './signing-keys.js';

export interface Tokens {
  sign(claims: TurnClaims): Promise<string>;
  /** Throws unless we signed the token, it names a manifest root, and it has not expired. */
  verify(token: string): Promise<TurnClaims>;
}

export function badCredential(what: string): ApiError {
  return new ApiError('proxy_auth_required', `Not sent: ${what}. Get a new turn token or agent key.`);
}

/** Reads the keys on every use, so that a rotation takes effect on every replica at once. */
export async function loadTokens(sql: Sql): Promise<Tokens> {
  await ensureSigningKey(sql);
  return {
    async sign(claims) {
      const key = createPrivateKey({ key: (await signingKeys(sql)).current, format: 'jwk' });
      return new SignJWT(claims).setProtectedHeader({ alg: 'EdDSA' }).sign(key);
    },
    async verify(token) {
      // This is outside the `try`, so that a database outage is not reported as an invalid token.
      const { current, retired } = await signingKeys(sql);
      for (const key of [current, ...retired]) {
        try {
          const { payload } = await jwtVerify(token, createPublicKey({ key, format: 'jwk' }), {
            algorithms: ['EdDSA'],
          });
          return turnClaims.parse(payload);
        } catch (error) {
          if (error instanceof errors.JWTExpired) throw badCredential('this turn token has expired');
        }
      }
      throw badCredential('this is not a valid turn token or agent key');
    },
  };
}
