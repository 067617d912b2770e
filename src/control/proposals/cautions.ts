/** Says what a reader must not miss in a change to a policy: what it ends for good, or newly approves. */
import type { Sql } from '../../db/database.js';
import { operationOf } from '../../engine/gate.js';
import { COUNT } from '../../engine/policies/commitment.js';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { allOf, dateInWords } from '../../engine/policies/words.js';
import { operationsInWords } from '../policies/names.js';
import { releasedByRevoking } from '../policies/places.js';
import { freshCountWarnings } from '../policies/revoked-warnings.js';
import type { Actor } from '../responses/views.js';
import { waitingGates } from '../storage/gates.js';
import { readPolicy } from '../storage/policies.js';
import type { Snapshot } from './snapshot.js';
import { widenings } from './widening.js';

const MOST_NAMED = 10;

const hasExpired = ({ expires_at }: Terms, now: Date): boolean => expires_at !== null && new Date(expires_at) <= now;
const isOn = (terms: Terms, now: Date): boolean => terms.mode === 'on' && !hasExpired(terms, now);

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
  if (isOn(terms, now)) cautions.push('This new policy is on, so it approves requests with nobody asked.');
  const [namesake] = [...names].findLast(([, each]) => each === name) ?? [];
  const revoked = namesake === undefined ? undefined : await readPolicy(sql, catalog.workspace, namesake);
  if (!revoked?.revoked_at) return cautions;
  const when = dateInWords(revoked.revoked_at.toISOString());
  return [`This brings back a policy that ${revoked.revoked_by?.name} revoked on ${when}.`, ...cautions];
}

async function ofEditing(sql: Sql, now: Date, old: Policy, fresh: Policy): Promise<string[]> {
  const cautions = old.lapsed && !fresh.lapsed ? ['This policy had lapsed. The change puts it back in force.'] : [];
  if (isOn(old.terms, now) || !isOn(fresh.terms, now)) return cautions;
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

function ofWidening(before: Snapshot, after: Snapshot, old: Policy, fresh: Policy): string[] {
  const ways = isOn(fresh.terms, before.now) ? widenings(before.catalog, after.catalog, old.terms, fresh.terms) : [];
  return ways.length > 0 ? [`This approves more: it ${ways.join('; it ')}.`] : [];
}

/** A policy accepts the gates that it covers for the first time, even those that nobody has reviewed for another. */
function ofAccepting({ catalog }: Snapshot, fresh: Policy): string[] {
  const had = catalog.policies.find(({ id }) => id === fresh.id)?.accepted;
  const gained = new Set([...fresh.accepted].filter((key) => !had?.has(key)));
  const waiting = gained.size > 0 ? catalog.policies.flatMap((policy) => waitingGates(catalog, policy)) : [];
  const names = [...new Set(waiting.flatMap(({ gate }) => (gained.has(gate.key) ? operationOf(gate) : [])))];
  if (names.length === 0) return [];
  const rest = names.length > MOST_NAMED ? [`${names.length - MOST_NAMED} more`] : [];
  return [
    `This accepts what is new or changed, and waited for review: ${allOf([...names.slice(0, MOST_NAMED), ...rest])}.`,
  ];
}

function ofCountingAfresh(before: Snapshot, after: Snapshot, fresh: Policy): string[] {
  const gone = before.catalog.policies
    .filter(({ id }) => BigInt(before.usedBy(id)[COUNT] ?? 0) > 0n)
    .filter(({ id }) => !after.catalog.policies.some((each) => each.id === id))
    .map(({ id }) => ({ id, terms: before.versionsOf(id), used: before.usedBy(id) }));
  return freshCountWarnings(after.catalog, [...before.revoked, ...gone], fresh.terms, after.nameOf);
}

/** `old` and `fresh` are the policies that have one name before and after. An exclusion changes by being replaced. */
export async function cautionsFor(
  sql: Sql,
  before: Snapshot,
  after: Snapshot,
  old: Policy | undefined,
  fresh: Policy | undefined,
): Promise<string[]> {
  if (old && old.id === fresh?.id) {
    const more = [...(await ofEditing(sql, before.now, old, fresh)), ...ofWidening(before, after, old, fresh)];
    return [...more, ...ofAccepting(before, fresh), ...(more.length > 0 ? ofCountingAfresh(before, after, fresh) : [])];
  }
  const revoking = old ? ofRevoking(after, old) : [];
  if (!fresh) return revoking;
  return [
    ...revoking,
    ...(await ofCreating(sql, before, after.nameOf(fresh.id), fresh.terms)),
    ...ofAccepting(before, fresh),
    ...ofCountingAfresh(before, after, fresh),
  ];
}
