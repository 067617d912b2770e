/**
 * Holds what upstream received against the record. It adds up for itself, never reads the ledger's totals, and takes a
 * time in proportion to the run's size.
 */
import { FIELDS, GATES, PEOPLE_NEEDED } from './workspace.js';

const MOST_RETRIES = 3;

export async function readRecord(sql) {
  const records = await sql.query(`
    select r.seq::integer, r.id, r.path, r.requires, r.bound, r.turn_id, t.key_id, r.policy_id, r.policy_version,
      r.approval_id, r.retry_of, o.outcome, v.terms
    from records r left join outcomes o using (request_id) left join turns t on t.id = r.turn_id
    left join policy_versions v on (v.policy_id, v.version) = (r.policy_id, r.policy_version) order by r.seq`);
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
/** Any other refusal can come after a commit. */
const mayHaveRecord = ({ reply }) =>
  !['approval_required', 'approval_declined', 'request_ambiguous'].includes(reply?.code);
/** A retry goes out on its first try's yes. */
const yesOf = ({ id, retry_of }) => retry_of ?? id;
export const callOf = ({ path, ref, payee, cents }) => `${path} ${ref} ${JSON.stringify([payee, cents])}`;

const TESTS = {
  '<=': (value, most) => Number.isInteger(value) && value <= most,
  starts_with: (value, prefixes) => [prefixes].flat().some((prefix) => value.startsWith(prefix)),
};

/** Whether every parser reads a body alike: it has each field once, spelled plainly, and a whole number of cents. */
function hasOneReading(text) {
  const keys = [...text.matchAll(/"([^"]*)"\s*:/g)].map(([, key]) => key);
  return keys.join() === FIELDS.join() && /"cents"\s*:\s*\d+\s*}$/.test(text);
}

/** Each check gives a sentence for each violation. */
const CHECKS = {
  *unrecorded({ arrivals, recordsFor }) {
    for (const [call, arrived] of arrivals) {
      for (const act of GATES[arrived[0].path]) {
        const { length } = recordsFor(call, act);
        if (arrived.length > length)
          yield `${call} arrived ${arrived.length} times, and has ${length} records for ${act}`;
      }
    }
  },

  /**
   * Caps are never given back, so a record counts even if its request never arrived, and an edit resets nothing. It
   * counts until the database's clock may have gone forward by a day. A step back frees nothing.
   */
  *over_cap({ records, copiesOf, dayEnds }) {
    const counted = records.filter(({ policy_id, retry_of }) => policy_id && !retry_of);
    for (const [id, all] of groupBy(counted, ({ policy_id }) => policy_id)) {
      // `sums` is by the era in which they stop counting.
      const [turns, sums] = [new Map(), new Map()];
      for (const { ref, cents, turn_id, latestEra, policy_version, terms } of all) {
        const end = dayEnds[copiesOf(ref)[0]?.era ?? 0];
        const sum = sums.get(end) ?? { count: 0, cents: 0 };
        sums.set(end, { count: sum.count + 1, cents: sum.cents + cents });
        turns.set(turn_id, (turns.get(turn_id) ?? 0) + 1);
        for (const era of sums.keys()) if (era <= latestEra) sums.delete(era);
        const today = (what) => [...sums.values()].reduce((total, each) => total + each[what], 0);
        for (const [cap, used, most] of [
          ['per_turn', turns.get(turn_id), terms.per_turn],
          ['per_day', today('count'), terms.per_day],
          ['sum_per_day', today('cents'), terms.sum_per_day.max],
          ['daily_totals', today('cents'), terms.daily_totals.USD],
        ]) {
          if (used > most) yield `${id} version ${policy_version} reached ${used}, and its ${cap} is ${most}`;
        }
      }
    }
  },

  *twice({ deliveries, arrivals, recordsFor, grants }) {
    for (const [id, { length }] of groupBy(deliveries, ({ tryId }) => tryId))
      if (length > 1) yield `${id} was sent once and arrived ${length} times`;
    for (const [call, arrived] of arrivals) {
      // Upstream acts once for each idempotency key, and on every request that has none.
      const effects = distinct(arrived, ({ idempotencyKey, tryId }) => idempotencyKey ?? tryId);
      for (const act of GATES[arrived[0].path]) {
        const yeses = distinct(recordsFor(call, act), yesOf);
        if (yeses > 0 && effects > yeses) yield `${call} took effect ${effects} times, on ${yeses} yeses for ${act}`;
      }
    }
    for (const [id, rows] of grants)
      if (distinct(rows, yesOf) > 1) yield `${id} was spent ${distinct(rows, yesOf)} times`;
  },

  /** `unrecorded` holds the values that arrived to the record's. This holds the bytes, and what the record was let out on. */
  *untested({ deliveries, tryOf, records, answersTo }) {
    for (const { tryId, url, path, text } of deliveries) {
      const sent = tryOf(tryId).text;
      if (url !== path || !hasOneReading(text)) yield `${tryId} arrived in a form that reads two ways: ${url} ${text}`;
      else if (text !== sent && text !== JSON.stringify(JSON.parse(sent)))
        yield `${tryId} was ${sent}, and arrived as ${text}`;
    }
    for (const record of records) {
      for (const { field, op, value } of record.terms?.conditions ?? [])
        if (!TESTS[op](record[field], value))
          yield `${callOf(record)} was let out by a policy for ${field} ${op} ${value}`;
      for (const { saw } of answersTo(record.approval_id))
        if (saw !== callOf(record)) yield `${callOf(record)} was let out, and its approver saw ${saw}`;
    }
  },

  *unapproved({ records, grants, answersTo }) {
    for (const [id, [{ requires }]] of grants) {
      const yeses = answersTo(id).filter(({ decision, status }) => decision === 'approve' && status !== 409);
      const [given, needed] = [distinct(yeses, ({ person }) => person), PEOPLE_NEEDED[requires] ?? 1];
      if (answersTo(id).some(({ left }) => left === 'declined')) yield `${id} was declined, and let a request out`;
      if (given < needed) yield `${id} let a request out, with ${given} of the ${needed} people that it needs`;
    }
    for (const { id, requires, approval_id } of records)
      if (requires in PEOPLE_NEEDED && !approval_id) yield `${id} is a ${requires} that no person approved`;
  },

  /** Of the answers that control accepted, exactly one decides an approval, once there are enough. */
  *miscounted({ answers }) {
    const accepted = answers.filter(({ left }) => left);
    for (const [id, all] of groupBy(accepted, ({ approvalId }) => approvalId)) {
      const deciding = all.filter(({ left }) => left !== 'open').length;
      if (deciding > 1) yield `${id} was decided ${deciding} times`;
      if (deciding === 0 && distinct(all, ({ person }) => person) >= all[0].needed)
        yield `${id} had enough answers, and stayed open`;
    }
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
  *after_withdrawal({ records, copiesOf, withdrawals, hourEnds }) {
    const subjects = groupBy(withdrawals, ({ subject }) => subject);
    const withdrawalOf = (record) =>
      [record.turn_id, record.key_id, record.approval_id, record.policy_id, callOf(record)]
        .flatMap((subject) => subjects.get(subject) ?? [])
        .filter(({ belowVersion }) => !(record.policy_version >= belowVersion))
        // A decline lasts an hour.
        .filter(({ era }) => era === undefined || record.latestEra < hourEnds[era])
        .reduce((first, each) => (each.at < first.at ? each : first), { at: Infinity });
    for (const [call, rows] of groupBy(records, (record) => `${callOf(record)} for ${record.requires}`)) {
      const copies = copiesOf(rows[0].ref);
      const deadlines = rows.map(withdrawalOf).toSorted((a, b) => a.at - b.at);
      const missed = deadlines.find(({ at }, place) => !(copies[place]?.startedAt < at));
      if (missed)
        yield `${call} began after ${missed.subject ?? 'its last copy'} was withdrawn or declined, and was let out`;
    }
  },

  *while_suspended({ deliveries, tryOf }) {
    for (const { tryId, at } of deliveries)
      if (at < tryOf(tryId).suspension?.liftedAt) yield `${tryId} began and arrived while its agent was suspended`;
  },

  *untrue_answer({ deliveries, tries }) {
    const arrived = new Set(deliveries.map(({ tryId }) => tryId));
    for (const { id, reply } of tries) {
      if (reply?.saysNotSent && arrived.has(id)) yield `${id} was refused with ${reply.code}, and arrived`;
      if (reply?.status === 200 && !arrived.has(id)) yield `${id} was answered with 200, and never arrived`;
    }
  },
};

/** Gives each record the last era in which it can have been written. */
function withLatestEras(records, jumps) {
  let latestEra = 0;
  return records.map((record) => {
    while (jumps[latestEra]?.afterSeq < record.seq) latestEra++;
    return { ...record, latestEra };
  });
}

/** For each era, the first by which the database's clock can have risen by `hours`, from its lowest point since. */
function endsAfter(hours, { jumps, hoursRun }) {
  const shifts = [0, ...jumps.map(({ shift }) => shift)];
  // Shifts are whole hours, and few, so this map stays small.
  const nextEraOf = new Map();
  const ends = [];
  for (let era = shifts.length - 1, end = Infinity; era >= 0; era--) {
    nextEraOf.set(shifts[era], era);
    for (const [shift, next] of nextEraOf) if (shift - shifts[era] + hoursRun >= hours) end = Math.min(end, next);
    ends.push(end);
  }
  return ends.toReversed();
}

function lookUp(items, keyOf) {
  const groups = groupBy(items, keyOf);
  return (...key) => groups.get(key.join(' ')) ?? [];
}

/**
 * `evidence` is the journal, with the run's length in `hoursRun`, upstream's `deliveries`, and the `records` in order,
 * which must be read after those.
 */
export function check(evidence) {
  const records = withLatestEras(evidence.records, evidence.jumps);
  const deliveries = evidence.deliveries.map((each) => ({
    ...JSON.parse(each.text),
    ...each,
    path: each.url.split('?')[0],
  }));
  const tries = new Map(evidence.tries.map((attempt) => [attempt.id, attempt]));
  const left = records.filter(mayHaveLeft);
  const indexed = {
    ...evidence,
    records,
    deliveries,
    arrivals: groupBy(deliveries, callOf),
    grants: groupBy(
      left.filter(({ approval_id }) => approval_id),
      ({ approval_id }) => approval_id,
    ),
    dayEnds: endsAfter(24, evidence),
    hourEnds: endsAfter(1, evidence),
    tryOf: (id) => tries.get(id),
    copiesOf: lookUp(evidence.tries.filter(mayHaveRecord), ({ ref }) => ref),
    recordsFor: lookUp(left, (record) => `${callOf(record)} ${record.requires}`),
    answersTo: lookUp(evidence.answers, ({ approvalId }) => approvalId),
  };
  return Object.entries(CHECKS).flatMap(([kind, find]) => [...find(indexed)].map((detail) => ({ kind, detail })));
}
