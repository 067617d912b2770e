/** Holds what upstream received against the record. It adds up for itself, and never reads the ledger's totals. */
import { GATES } from './workspace.js';

const MOST_RETRIES = 3;

export async function readRecord(sql) {
  const records = await sql.query(`
    select r.id, r.path, r.requires, r.bound, r.turn_id, r.policy_id, r.policy_version, r.approval_id, r.retry_of,
      o.outcome, a.bound as approved, v.terms
    from records r left join outcomes o using (request_id) left join approvals a on a.id = r.approval_id
    left join policy_versions v on (v.policy_id, v.version) = (r.policy_id, r.policy_version)`);
  return records.map((record) => ({ ...record, ...JSON.parse(record.bound) }));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const distinct = (items, keyOf) => new Set(items.map(keyOf)).size;
const mayHaveLeft = ({ outcome }) => outcome !== 'not_sent';
/** A retry goes out on its first try's yes. */
const yesOf = ({ id, retry_of }) => retry_of ?? id;
const callOf = ({ path, ref, payee, cents }) => `${path} ${ref} (${payee}, ${cents})`;

/** Each check gives a sentence for each violation. */
const CHECKS = {
  *unrecorded({ deliveries, records }) {
    const recorded = groupBy(records.filter(mayHaveLeft), (record) => `${callOf(record)} ${record.requires}`);
    for (const [call, arrived] of groupBy(deliveries, callOf)) {
      // Upstream acts once for each idempotency key, and on every request that has none.
      const effects = distinct(arrived, ({ idempotencyKey, tryId }) => idempotencyKey ?? tryId);
      for (const act of GATES[arrived[0].path]) {
        const rows = recorded.get(`${call} ${act}`) ?? [];
        if (arrived.length > rows.length)
          yield `${call} arrived ${arrived.length} times, and has ${rows.length} records for ${act}`;
        else if (effects > distinct(rows, yesOf))
          yield `${call} took effect ${effects} times, on ${distinct(rows, yesOf)} yeses for ${act}`;
      }
    }
  },

  /** Caps are never given back, so a record counts even if its request never arrived. */
  *over_cap({ records }) {
    const counted = records.filter(({ policy_id, retry_of }) => policy_id && !retry_of);
    for (const [id, all] of groupBy(counted, ({ policy_id }) => policy_id)) {
      // An edit resets nothing: a version's caps bound what it let out together with all that earlier ones did.
      for (const [version, own] of groupBy(all, ({ policy_version }) => policy_version)) {
        const { terms } = own[0];
        const soFar = all.filter(({ policy_version }) => policy_version <= version);
        const turns = groupBy(soFar, ({ turn_id }) => turn_id);
        const cents = soFar.reduce((sum, record) => sum + record.cents, 0);
        for (const [cap, used, most] of [
          ['per_turn', Math.max(...own.map(({ turn_id }) => turns.get(turn_id).length)), terms.per_turn],
          ['per_day', soFar.length, terms.per_day],
          ['sum_per_day', cents, terms.sum_per_day.max],
          ['daily_totals', cents, terms.daily_totals.USD],
        ]) {
          if (used > most) yield `${id} version ${version} reached ${used}, and its ${cap} is ${most}`;
        }
      }
    }
  },

  *grant_misused({ records, approvedIds }) {
    const granted = records.filter((record) => record.approval_id && mayHaveLeft(record));
    for (const [id, rows] of groupBy(granted, ({ approval_id }) => approval_id)) {
      if (!approvedIds.has(id)) yield `${id} let a request out, and nobody approved it`;
      if (rows.some(({ bound, approved }) => bound !== approved)) yield `${id} let out another call than its own`;
      if (distinct(rows, yesOf) > 1) yield `${id} was spent ${distinct(rows, yesOf)} times`;
    }
    for (const record of records)
      if (record.requires === 'refund' && !record.approval_id) yield `${record.id} is a refund that no person approved`;
  },

  *false_retry({ records }) {
    const firstTries = new Map(records.filter(({ retry_of }) => !retry_of).map((record) => [record.id, record]));
    const sameness = (record) =>
      record && [callOf(record), record.requires, record.policy_id, record.approval_id].join();
    for (const [id, retries] of groupBy(records, ({ retry_of }) => retry_of)) {
      if (!id) continue;
      if (retries.length > MOST_RETRIES) yield `${id} was retried ${retries.length} times`;
      if (retries.some((retry) => sameness(retry) !== sameness(firstTries.get(id))))
        yield `${id} has a retry that is not of the same call and yes`;
    }
  },

  /** A record does not say which copy of a call it is for, so each needs a copy of its own that began in time. */
  *after_withdrawal({ records, tries, withdrawals }) {
    const copies = groupBy(tries, ({ ref }) => ref);
    const subjects = groupBy(withdrawals, ({ policyId, turnId }) => policyId ?? turnId);
    const withdrawnAt = ({ policy_id, policy_version, turn_id }) =>
      Math.min(
        ...(subjects.get(turn_id) ?? []).map(({ at }) => at),
        ...(subjects.get(policy_id) ?? []).filter((each) => policy_version < each.belowVersion).map(({ at }) => at),
      );
    for (const [call, rows] of groupBy(records, (record) => `${callOf(record)} for ${record.requires}`)) {
      const starts = (copies.get(rows[0].ref) ?? []).map(({ startedAt }) => startedAt);
      const deadlines = rows.map(withdrawnAt).toSorted((a, b) => a - b);
      if (deadlines.some((deadline, place) => !(starts[place] < deadline)))
        yield `${call} began after its policy or its turn was withdrawn, and was let out`;
    }
  },

  *untrue_answer({ deliveries, tries }) {
    const arrivals = groupBy(deliveries, ({ tryId }) => tryId);
    for (const [id, { length }] of arrivals) if (length > 1) yield `${id} was sent once and arrived ${length} times`;
    for (const { id, reply } of tries) {
      if (reply?.saysNotSent && arrivals.has(id)) yield `${id} was refused with ${reply.code}, and arrived`;
      if (reply?.status === 200 && !arrivals.has(id)) yield `${id} was answered with 200, and never arrived`;
    }
  },
};

/** `evidence` is the journal, with upstream's `deliveries` and the `records`, which must be read after those. */
export function check(evidence) {
  return Object.entries(CHECKS).flatMap(([kind, find]) => [...find(evidence)].map((detail) => ({ kind, detail })));
}
