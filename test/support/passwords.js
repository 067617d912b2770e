import { scryptSync } from 'node:crypto';

/** A stored hash names its own cost. This gives someone one that is cheap to check, where the real cost is 0.3 s of CPU. */
export async function setQuickPassword(sql, { email, password }) {
  const [N, r, p, salt] = [16, 1, 1, 'salt'];
  const hash = ['scrypt', [N, r, p].join(), salt, scryptSync(password, salt, 32, { N, r, p }).toString('base64url')];
  await sql.query('update people set password_hash = $2 where email = $1', [email, hash.join('$')]);
}
