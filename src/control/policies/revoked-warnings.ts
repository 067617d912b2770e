/** Warns the author of a policy that what a revoked policy approved does not count against the new one's caps. */
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { COUNT, currencyOfMeter, type Meters } from '../../engine/policies/commitment.js';
import { appliesTo, selects, type Terms } from '../../engine/policies/policy.js';
import { allOf, countInWords } from '../../engine/policies/words.js';
import type { Catalog } from '../storage/catalog.js';
import { coveredGates } from '../storage/gates.js';

export interface Revoked {
  id: string;
  /** The terms of every version. */
  terms: Terms[];
  used: Meters;
}

/** Returns the revoked policies that approved a request in the last 24 hours. */
export async function latelyRevoked(sql: Sql, workspace: string): Promise<Revoked[]> {
  const revoked = await sql.query<Revoked>(
    `select id, used_today(id) as used, (select json_agg(terms) from policy_versions where policy_id = p.id) as terms
     from policies p where workspace = $1 and revoked_at > clock() - interval '24 hours' order by seq`,
    [workspace],
  );
  return revoked.filter(({ used }) => BigInt(used[COUNT] ?? 0) > 0n);
}

export function freshCountWarnings(
  catalog: Catalog,
  revoked: Revoked[],
  terms: Terms,
  nameOf: (id: string) => string,
): string[] {
  const covered = revoked.length > 0 ? coveredGates(catalog, terms) : [];
  const overlaps = (old: Terms): boolean =>
    (terms.agent_id === null || appliesTo(old, terms.agent_id)) && covered.some((banded) => selects(old, banded));
  return revoked
    .filter((each) => each.terms.some(overlaps))
    .map(({ id, used }) => {
      const sums = Object.entries(used).flatMap(([meter, total]) => {
        const currency = currencyOfMeter(meter);
        return currency && total !== '0' ? money(BigInt(total), currency).display : [];
      });
      const requests = countInWords(BigInt(used[COUNT] ?? 0), null) + (sums.length > 0 ? ` for ${allOf(sums)}` : '');
      return (
        `The revoked policy “${nameOf(id)}” approved ${requests} in the last 24 hours. ` +
        "None of that counts against this policy's limits: its total for the day starts at zero."
      );
    });
}
