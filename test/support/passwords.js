import { scryptSync } from 'node:crypto';
import { newId } from '#src/engine/ids.js';

/** A stored hash names its own cost. This gives someone one that is cheap to check, where the real cost is 0.3 s of CPU. */
export async function setQuickPassword(sql, { email, password }) {
  const [N, r, p, salt] = [16, 1, 1, 'salt'];
  const hash = ['scrypt', [N, r, p].join(), salt, scryptSync(password, salt, 32, { N, r, p }).toString('base64url')];
  await sql.query('update people set password_hash = $2 where email = $1', [email, hash.join('$')]);
}

/** Adds the rows that `POST /v1/people` would, without its costly hash, and without an entry in the audit log. */
export async function addQuickPerson(sql, workspace, person) {
  const id = newId('per');
  await sql.query('insert into people (id, email) values ($1, $2)', [id, person.email]);
  await setQuickPassword(sql, person);
  const member = [workspace, id, person.name, person.role_ids];
  await sql.query('insert into members (workspace, person_id, name, role_ids) values ($1, $2, $3, $4)', member);
  return { id };
}
