/** Loads the past requests of one agent and one act, which suggestions are learnt from. */
import type { Sql } from '../../db/database.js';
import type { PastRequest, PolicyVersion } from '../../engine/suggestions/for-act.js';

/** Of each kind of request, only the newest are read, up to both of these. The agent chooses how large they are. */
const MOST_ROWS = 3000;
const MOST_BYTES = 8 * 2 ** 20;
/** A broad policy's records are mostly of other acts, so the search for this one's gives up after this many. */
const MOST_SEARCHED = 20_000;

export interface Wanted {
  workspace: string;
  agent_id: string;
  requires: string;
  /** The policies that cover any of the agent's gates for the act. */
  policyIds: string[];
  /** The keys of the active spend rules. */
  ruleKeys: string[];
  /** Approved requests are read for this period. Declined ones are read however old they are. */
  from: Date;
  to: Date;
}

const OF_APPROVALS = 'seq, id, reason, why, created_at as at, turn_id, gate_key, skill_id, matches, bound, undeclared';
const OF_RECORDS = `r.seq, r.id, null as reason, '' as why, r.at,
  turn_id, gate_key, null::text as skill_id, null::text as matches, bound, '{}'::text as undeclared`;
const OF_ACT = 'workspace = $1 and agent_id = $2 and requires = $3';

/** No policy approves a request that a spend rule flags, so those teach nothing while the rule stands. */
const EXAMPLES = `
  select id, reason, why, answer, at, turn_id, gate_key, skill_id, matches, bound, undeclared, found from (
    select *, row_number() over newest as place, sum(octet_length(bound) + octet_length(undeclared)) over newest as bytes,
      count(*) over (partition by answer)::int as found
    from (
      select status as answer, ${OF_APPROVALS} from approvals
      where ${OF_ACT} and not flags && $7::text[] and (status = 'declined' or (status = 'approved' and answered_at > $4))
      union all
      select 'declined', ${OF_RECORDS} from disputes, lateral (select * from records where id = record_id offset 0) as r
      where ${OF_ACT}
      union all
      select 'automatic', ${OF_RECORDS} from unnest($6::text[]) as policies (id), lateral (
        select * from records where policy_id = policies.id and at > $4 and at <= $5
        order by at desc, seq desc limit ${MOST_SEARCHED}) as r
      where ${OF_ACT} and retry_of is null) as examples
    window newest as (partition by answer order by at desc, seq desc)) as placed
  where place <= ${MOST_ROWS} and bytes <= ${MOST_BYTES} order by at, seq`;

/** There are no requests if there are too many declines to read, because a suggestion must be checked against every one. */
export async function loadHistory(
  sql: Sql,
  wanted: Wanted,
): Promise<{ requests: PastRequest[]; versions: PolicyVersion[] }> {
  const { workspace, agent_id, requires, from, to, policyIds, ruleKeys } = wanted;
  const requests = await sql.query<PastRequest & { found: number }>(EXAMPLES, [
    workspace,
    agent_id,
    requires,
    from,
    to,
    policyIds,
    ruleKeys,
  ]);
  const declined = requests.filter(({ answer }) => answer === 'declined');
  const versions = await sql.query<PolicyVersion>(
    'select at, terms from policy_versions where policy_id = any ($1) order by at desc, version desc',
    [policyIds],
  );
  return { requests: declined.length < (declined[0]?.found ?? 0) ? [] : requests, versions };
}
