/** Hashes and checks passwords, and limits failed attempts to sign in. */
import { randomBytes, scrypt, type ScryptOptions, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { z } from 'zod';
import { MIN_PASSWORD_LENGTH } from '../../config/environment.js';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { ApiError } from '../responses/errors.js';

export const givenPassword = z.string().max(1024);
export const newPassword = givenPassword.min(
  MIN_PASSWORD_LENGTH,
  `must have at least ${MIN_PASSWORD_LENGTH} characters`,
);

/**
 * scrypt's N, r and p: the one of OWASP's equivalent settings that uses 32 MiB. Each hash stores its own cost, so these
 * can be raised.
 */
const COST = [2 ** 15, 8, 3];

const ATTEMPTS_AN_ACCOUNT = 10;
const ATTEMPTS_AN_ADDRESS = 100;
const ATTEMPT_MINUTES = 15;

// Hashing shares a thread pool with DNS lookups, and a flood of sign-ins must not stall the proxy.
const oneAtATime = pLimit(1);
const scryptAsync = promisify<string, string, number, ScryptOptions, Buffer>(scrypt);

function derive(password: string, salt: string, [N, r, p]: number[]): Promise<Buffer> {
  return oneAtATime(() => scryptAsync(password.normalize('NFKC'), salt, 32, { N, r, p, maxmem: 2 ** 28 }));
}

export async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16).toString('base64url');
  return ['scrypt', COST.join(','), salt, (await derive(password, salt, COST)).toString('base64url')].join('$');
}

/** Takes the same time whether or not there is a hash, so that timing does not reveal who has an account. */
async function matches(password: string, hash: string | null): Promise<boolean> {
  const [, cost, salt = '', expected] = hash?.split('$') ?? [];
  const actual = await derive(password, salt, cost?.split(',').map(Number) ?? COST);
  return expected !== undefined && timingSafeEqual(actual, Buffer.from(expected, 'base64url'));
}

const accountSubject = (email: string): string => digest(`account ${email}`);

export async function forgetAttempts(sql: Sql, email: string): Promise<void> {
  await sql.query('delete from sign_in_attempts where subject_hash = $1', [accountSubject(email)]);
}

export interface Attempt {
  email: string;
  address: string;
  password: string;
  hash: string | null;
}

/**
 * Counts the attempt in the database before checking it, so that neither parallel guesses nor extra replicas get round
 * the limit.
 */
export async function checkPassword(sql: Sql, { email, address, password, hash }: Attempt): Promise<boolean> {
  const [byAddress, byAccount] = [digest(`address ${address}`), accountSubject(email)];
  await countAttempt(sql, byAccount, ATTEMPTS_AN_ACCOUNT);
  await countAttempt(sql, byAddress, ATTEMPTS_AN_ADDRESS);
  if (!(await matches(password, hash))) return false;
  await forgetAttempts(sql, email);
  await sql.query('update sign_in_attempts set attempts = attempts - 1 where subject_hash = $1', [byAddress]);
  return true;
}

async function countAttempt(sql: Sql, subject: string, limit: number): Promise<void> {
  const counted = await sql.query(
    `insert into sign_in_attempts as a values ($1, 1, clock() + make_interval(mins => $2))
     on conflict (subject_hash) do update set
       attempts = case when a.resets_at > clock() then a.attempts + 1 else 1 end,
       resets_at = case when a.resets_at > clock() then a.resets_at else excluded.resets_at end
     where a.attempts < $3 or a.resets_at <= clock()
     returning 1`,
    [subject, ATTEMPT_MINUTES, limit],
  );
  if (counted.length === 0) {
    throw new ApiError('too_many_attempts', `Too many failed sign-ins. Try again in ${ATTEMPT_MINUTES} minutes.`);
  }
}
