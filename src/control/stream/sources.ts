/**
 * Turns the rows of each sealed table into events. An event is the same whenever it is read, apart from a person's
 * current name and address, and an approval's time if the clock has stepped back.
 */
import type { PostedSpend } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { money, type Money } from '../../engine/money.js';
import { RECORD_APPROVERS } from '../records/view.js';
import { type Actor, type MoneyColumns, moneyFrom } from '../responses/views.js';
import { approversOf } from '../storage/answers.js';
import { shownDetail } from './audit-detail.js';
import type { StreamEvent } from './event.js';

type Of<Type> = Extract<StreamEvent, { type: Type }>;
type Unplaced<Event> = Event extends unknown ? Omit<Event, 'id' | 'workspace' | 'position'> : never;

/** An event, without what comes from its place in the stream. */
export type Facts = Unplaced<StreamEvent>;

/** The row for an event of this type. Its money is still in columns. */
type RowOf<Type> = Omit<Unplaced<Of<Type>>, 'type' | 'money'> & MoneyColumns;

export const NOBODY = { money: null, by: null, approved_by: [], requested_by: [] };

/** Returns the facts of the rows that have these keys, by key. */
type Source = (sql: Sql, workspace: string, keys: string[]) => Promise<Map<string, Facts>>;

/**
 * `query` finds the rows for one `wanted` key in the workspace `$1`. `offset 0` makes PostgreSQL look each key up by
 * index, whatever its statistics say.
 */
function source<Row>(query: string, factsOf: (first: Row, all: Row[]) => Facts): Source {
  return async (sql, workspace, keys) => {
    const rows = await sql.query<Row & { wanted: string }>(
      `select wanted, found.* from unnest($2::text[]) as wanted, lateral (${query} offset 0) as found`,
      [workspace, keys],
    );
    const byKey = new Map<string, Row[]>();
    for (const { wanted, ...row } of rows) {
      if (!byKey.has(wanted)) byKey.set(wanted, []);
      byKey.get(wanted)!.push(row as Row);
    }
    return new Map([...byKey].map(([key, all]) => [key, factsOf(all[0]!, all)]));
  };
}

function withMoney<Row extends MoneyColumns>(row: Row): Omit<Row, keyof MoneyColumns> & { money: Money | null } {
  const { amount: _amount, currency: _currency, minor_units: _units, ...rest } = row;
  return { ...rest, money: moneyFrom(row) };
}

/** The workspace is compared outside the index, or the planner could scan an index on it in place of the key's. */
const inWorkspace = (table: string): string => `${table}.workspace || '' = $1`;

const actor = (personId: string): string => `person($1, ${personId}) || '{"kind": "person"}'`;

/** An approval's own `requested_by` grows when another turn asks again, so the requesters come from its first turn. */
const requestOf = (row: string): string => `
  ${row}.agent_id, ${row}.turn_id, ${row}.method, ${row}.host, ${row}.amount, ${row}.currency, ${row}.minor_units,
  to_json(array(select json_build_object('email', email) from turns t, unnest(t.requested_by) as email
    where t.id = ${row}.turn_id)) as requested_by`;

const APPROVAL = `a.id as approval_id, a.requires, ${requestOf('a')}`;

const RECORD = `
  r.id as record_id, r.request_id, r.requires, ${requestOf('r')}, ${RECORD_APPROVERS} as approved_by,
  case when r.policy_id is null then 'person' else 'policy' end as via,
  r.approval_id, r.policy_id, r.policy_version, r.retry_of`;

const approvals = source<Omit<RowOf<'approval.raised'>, 'by' | 'approved_by'>>(
  `select a.created_at as at, ${APPROVAL} from approvals a where a.id = wanted and ${inWorkspace('a')}`,
  (row) => ({ type: 'approval.raised', ...NOBODY, ...withMoney(row) }),
);

/** An approval is closed in the transaction of its last answer, so an answer that did not close it never will. */
const answers = source<Omit<RowOf<'approval.answered'>, 'up_to'> & { up_to: string | null }>(
  `select y.at, ${actor('y.person_id')} as by, y.decision, y.extent, y.up_to, ${APPROVAL},
     case when closes then a.status else 'open' end as status,
     case when closes then ${approversOf('a.id')} else '[]' end as approved_by
   from answers y join approvals a on a.id = y.approval_id, lateral (
     select a.answered_at is not null and not exists (select from answers where approval_id = a.id and seq > y.seq)
   ) as last (closes)
   where y.seq = wanted::bigint and ${inWorkspace('a')}`,
  (row) => ({ type: 'approval.answered', ...withMoney(row), up_to: moneyFrom({ ...row, amount: row.up_to }) }),
);

/** Every gated request has a record and an outcome. Naming their fields is several times faster than spreading a row. */
function recordFacts(type: 'record.written' | 'record.disputed', row: RowOf<'record.written'>): Facts {
  return {
    type,
    at: row.at,
    money: moneyFrom(row),
    by: row.by,
    approved_by: row.approved_by,
    requested_by: row.requested_by,
    record_id: row.record_id,
    request_id: row.request_id,
    agent_id: row.agent_id,
    turn_id: row.turn_id,
    method: row.method,
    host: row.host,
    requires: row.requires,
    via: row.via,
    approval_id: row.approval_id,
    policy_id: row.policy_id,
    policy_version: row.policy_version,
    retry_of: row.retry_of,
  };
}

const records = source<RowOf<'record.written'>>(
  `select r.at, ${actor('r.person_id')} as by, ${RECORD} from records r where r.id = wanted and ${inWorkspace('r')}`,
  (row) => recordFacts('record.written', row),
);

const disputes = source<RowOf<'record.disputed'>>(
  `select d.at, d.actor as by, ${RECORD} from disputes d join records r on r.id = d.record_id
   where d.record_id = wanted and ${inWorkspace('r')}`,
  (row) => recordFacts('record.disputed', row),
);

/** An outcome has one of these for each record of its request. */
type OutcomeRow = Omit<RowOf<'record.outcome'>, 'record_ids'> & { record_id: string; gate_key: string };

/**
 * What a request was for in all, or null if it mixes currencies. As in the record's totals, two gates that read one
 * amount have seen one payment, and one gate that reads it twice has seen two.
 */
function totalOf(rows: OutcomeRow[]): Money | null {
  const paying = rows.filter(({ amount }) => amount !== null);
  const [first] = paying;
  if (!first || paying.some((row) => row.currency !== first.currency || row.minor_units !== first.minor_units))
    return null;
  const readings = new Map<string, number>();
  const payments = new Map<string, bigint>();
  for (const { amount, gate_key } of paying) {
    const nth = (readings.get(`${amount} ${gate_key}`) ?? 0) + 1;
    readings.set(`${amount} ${gate_key}`, nth);
    payments.set(`${amount} ${nth}`, BigInt(amount!));
  }
  return moneyFrom({ ...first, amount: String([...payments.values()].reduce((sum, each) => sum + each)) });
}

function approversAmong(rows: OutcomeRow[]): OutcomeRow['approved_by'] {
  return [...new Map(rows.flatMap((row) => row.approved_by).map((each) => [each?.id, each])).values()];
}

const outcomes = source<OutcomeRow>(
  `select o.at, o.request_id, o.outcome, o.upstream_status, o.upstream_body, r.id as record_id, r.gate_key,
     ${actor('r.person_id')} as by, ${RECORD_APPROVERS} as approved_by, ${requestOf('r')}
   from outcomes o, lateral (select * from records where request_id = o.request_id offset 0) r
   where o.request_id = wanted and ${inWorkspace('r')} order by r.seq`,
  (first, all) => ({
    type: 'record.outcome',
    at: first.at,
    money: all.length === 1 ? moneyFrom(first) : totalOf(all),
    by: first.by,
    approved_by: all.length === 1 ? first.approved_by : approversAmong(all),
    requested_by: first.requested_by,
    request_id: first.request_id,
    record_ids: all.map(({ record_id }) => record_id),
    agent_id: first.agent_id,
    turn_id: first.turn_id,
    method: first.method,
    host: first.host,
    outcome: first.outcome,
    upstream_status: first.upstream_status,
    upstream_body: first.upstream_body,
  }),
);

/** JSON that came from outside is taken apart here, because PostgreSQL's operators reject some strings in it. */
const decisions = source<
  Pick<Of<'spend.decided'>, 'at' | 'decision_id' | 'event_id' | 'verdict' | 'rules_version'> & {
    findings: { rule_id: string }[];
    body: PostedSpend;
  }
>(
  `select d.at, d.id as decision_id, d.event_id, d.verdict, d.rules_version, d.findings,
     (select body from events e where (e.workspace, e.id) = (d.workspace, d.event_id))
   from decisions d where d.id = wanted and ${inWorkspace('d')}`,
  ({ findings, body, ...row }) => ({
    type: 'spend.decided',
    ...NOBODY,
    ...row,
    money: money(body.amount, body.currency),
    record_id: body.record_id ?? null,
    employee: body.employee ?? null,
    rule_ids: findings.map(({ rule_id }) => rule_id),
  }),
);

type AuditRow = Omit<RowOf<'approval.withdrawn'>, 'approval_id' | 'detail' | 'by'> & {
  by: Actor;
  subject_id: string;
  detail: Record<string, unknown> | null;
  /** This and the approval's other columns are null unless the entry ended a grant. */
  approval_id: string | null;
  disputed: MoneyColumns | null;
  reviewed: PostedSpend | null;
};

const auditLog = source<AuditRow>(
  `select l.at, 'aud_' || l.seq as audit_id, l.actor as by, l.action, l.subject_id,
     case when l.action <> 'configuration.changed' then l.detail end as detail,
     ${APPROVAL}, ${approversOf('a.id')} as approved_by,
     (select json_build_object('amount', amount::text, 'currency', currency, 'minor_units', minor_units)
      from records where l.action = 'record.disputed' and id = l.subject_id) as disputed,
     (select body from decisions d join events e on (e.workspace, e.id) = (d.workspace, d.event_id)
      where l.action = 'event.reviewed' and d.id = l.subject_id) as reviewed
   from audit_log l left join approvals a on l.action in ('grant.withdrawn', 'grant.ended') and a.id = l.subject_id
   where l.seq = wanted::bigint and ${inWorkspace('l')}`,
  ({ approval_id, subject_id, disputed, reviewed, ...row }) => {
    const detail = shownDetail(row.detail);
    if (approval_id) return { type: 'approval.withdrawn', ...withMoney(row), approval_id, detail };
    const { at, by, audit_id, action } = row;
    const amount = reviewed ? money(reviewed.amount, reviewed.currency) : disputed && moneyFrom(disputed);
    return { type: 'audit.entry', ...NOBODY, at, money: amount, by, audit_id, action, subject_id, detail };
  },
);

/** By the name of the table, as `seal_entries` has it. */
export const SOURCES: Record<string, Source> = {
  approvals,
  answers,
  records,
  outcomes,
  disputes,
  decisions,
  audit_log: auditLog,
};
