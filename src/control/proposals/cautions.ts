/** Says what a change to a policy does that its terms do not show: what it ends for good, or starts again. */
import type { Sql } from '../../db/database.js';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { dateInWords } from '../../engine/policies/words.js';
import { operationsInWords } from '../policies/names.js';
import { releasedByRevoking } from '../policies/places.js';
import type { Actor } from '../responses/views.js';
import { readPolicy } from '../storage/policies.js';
import type { Snapshot } from './snapshot.js';

const hasExpired = ({ expires_at }: Terms, now: Date): boolean => expires_at !== null && new Date(expires_at) <= now;

function ofRevoking(after: Snapshot, old: Policy): string[] {
  const ifKept = { ...after, catalog: { ...after.catalog, policies: [...after.catalog.policies, old] } };
  const released = [...releasedByRevoking(ifKept, old)].map(
    ([{ id }, gates]) =>
      `Without it, the policy “${after.nameOf(id)}” starts to approve ${operationsInWords(after.catalog, gates)}.`,
  );
  return [`This revokes the ${old.terms.effect === 'exclude' ? 'exclusion' : 'policy'}, which is final.`, ...released];
}

async function ofCreating(sql: Sql, { names, catalog, now }: Snapshot, name: string, terms: Terms): Promise<string[]> {
  const cautions = hasExpired(terms, now) ? ['Its expiry is past, so it approves nothing until it is renewed.'] : [];
  const [namesake] = [...names].findLast(([, each]) => each === name) ?? [];
  const revoked = namesake === undefined ? undefined : await readPolicy(sql, catalog.workspace, namesake);
  if (!revoked?.revoked_at) return cautions;
  const when = dateInWords(revoked.revoked_at.toISOString());
  return [`This brings back a policy that ${revoked.revoked_by?.name} revoked on ${when}.`, ...cautions];
}

async function ofEditing(sql: Sql, now: Date, old: Policy, fresh: Policy): Promise<string[]> {
  const cautions = old.lapsed && !fresh.lapsed ? ['This policy had lapsed. The change puts it back in force.'] : [];
  const isOn = (terms: Terms): boolean => terms.mode === 'on' && !hasExpired(terms, now);
  if (isOn(old.terms) || !isOn(fresh.terms)) return cautions;
  if (!old.was_on) return ['This turns the policy on for the first time.', ...cautions];

  const versions = await sql.query<{ terms: Terms; cause: string; actor: Actor; at: Date }>(
    'select terms, cause, actor, at from policy_versions where policy_id = $1 order by version',
    [old.id],
  );
  const lastOn = versions.findLastIndex(({ terms, cause }) => terms.mode === 'on' && cause !== 'expired');
  const stop = versions[lastOn + 1];
  if (!stop) return ['This switches back on a policy that has expired.', ...cautions];
  const who = stop.cause === 'suspended' ? `a dispute by ${stop.actor.name}` : stop.actor.name;
  return [`This switches back on a policy that ${who} stopped on ${dateInWords(stop.at.toISOString())}.`, ...cautions];
}

/** `old` and `fresh` are the policies that have one name before and after. An exclusion changes by being replaced. */
export async function cautionsFor(
  sql: Sql,
  before: Snapshot,
  after: Snapshot,
  old: Policy | undefined,
  fresh: Policy | undefined,
): Promise<string[]> {
  if (old && old.id === fresh?.id) return ofEditing(sql, before.now, old, fresh);
  return [
    ...(old ? ofRevoking(after, old) : []),
    ...(fresh ? await ofCreating(sql, before, after.nameOf(fresh.id), fresh.terms) : []),
  ];
}
