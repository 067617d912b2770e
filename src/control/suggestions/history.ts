/** Loads the past requests of one agent and one act, as the examples that suggestions are learnt from. */
import type { Sql } from '../../db/database.js';
import { factsOf } from '../../engine/facts.js';
import { capsOf } from '../../engine/policies/commitment.js';
import { type BandedGate, covers, type Terms } from '../../engine/policies/policy.js';
import { splitFields } from '../../engine/policies/replay.js';
import type { Capped, Example } from '../../engine/suggestions/examples.js';
import { storedValuesOf } from '../policies/evidence.js';

/** Of each kind of example, only the newest are read, up to both of these. The agent chooses how large they are. */
const MOST_ROWS = 3000;
const MOST_BYTES = 8 * 2 ** 20;
/** A broad policy's records are mostly of other acts, so the search for this one's gives up after this many. */
const MOST_SEARCHED = 20_000;

export interface Wanted {
  workspace: string;
  agent_id: string;
  requires: string;
  /** The agent's gates for the act, and the policies that cover any of them. */
  gates: BandedGate[];
  policyIds: string[];
  /** Approved requests are read for this period. Declined ones are read however old they are. */
  from: Date;
  to: Date;
}

interface Row extends Pick<Example, 'at' | 'turn_id' | 'answer'> {
  id: string;
  reason: string | null;
  why: string;
  gate_key: string;
  skill_id: string | null;
  matches: string | null;
  bound: string;
  undeclared: string;
  /** How many of its kind there are, including those that were not read. */
  found: number;
}

interface Version {
  at: Date;
  terms: Terms;
}

const OF_APPROVALS = 'seq, id, reason, why, created_at as at, turn_id, gate_key, skill_id, matches, bound, undeclared';
const OF_RECORDS = `r.seq, r.id, null as reason, '' as why, r.at,
  turn_id, gate_key, null::text as skill_id, null::text as matches, bound, '{}'::text as undeclared`;
const OF_ACT = 'workspace = $1 and agent_id = $2 and requires = $3';

/** No policy approves a request that a spend rule flags, so those teach nothing. */
const EXAMPLES = `
  select id, reason, why, answer, at, turn_id, gate_key, skill_id, matches, bound, undeclared, found from (
    select *, row_number() over newest as place, sum(octet_length(bound) + octet_length(undeclared)) over newest as bytes,
      count(*) over (partition by answer)::int as found
    from (
      select status as answer, ${OF_APPROVALS} from approvals
      where ${OF_ACT} and flags = '{}' and (status = 'declined' or (status = 'approved' and answered_at > $4))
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

/** Oldest first. Empty if there are too many declines to read, because a suggestion must be checked against every one. */
export async function loadExamples(sql: Sql, wanted: Wanted): Promise<Example[]> {
  const { workspace, agent_id, requires, from, to, policyIds, gates } = wanted;
  const rows = await sql.query<Row>(EXAMPLES, [workspace, agent_id, requires, from, to, policyIds]);
  const declined = rows.filter(({ answer }) => answer === 'declined');
  if (declined.length < (declined[0]?.found ?? 0)) return [];

  const versions = await sql.query<Version>(
    'select at, terms from policy_versions where policy_id = any ($1) order by at desc, version desc',
    [policyIds],
  );
  const own = versions.filter(({ terms }) => terms.selector === 'operation' && terms.agent_id === agent_id);

  return rows.flatMap((row) => {
    const { at, turn_id, answer } = row;
    const values = storedValuesOf(row);
    return gatesOfRow(row, gates).map(({ gate, bands }) => ({
      gate,
      bands,
      facts: factsOf(gate, bands, ...splitFields(gate, values)),
      at,
      turn_id,
      answer,
      capped: answer === 'declined' ? cappedOf(row, { gate, bands }, own) : undefined,
    }));
  });
}

/** The cap that sent a request to a person, if one did. `versions` are those of the most specific policies, newest first. */
function cappedOf({ id, reason, why, at }: Row, banded: BandedGate, versions: Version[]): Capped | undefined {
  const { terms } = versions.find((each) => each.at <= at && covers(each.terms, banded)) ?? {};
  const cap = terms && capsOf(terms, banded.gate).find((each) => each.reason === reason);
  return cap && { ...cap, approval_id: id, why };
}

/** If its gate has been edited since, an approval counts only where it surely belongs, and a decline wherever it could. */
function gatesOfRow({ gate_key, skill_id, matches, answer }: Row, gates: BandedGate[]): BandedGate[] {
  const same = gates.filter(({ gate }) => gate.key === gate_key);
  if (same.length > 0) return same;
  const named = gates.filter(({ gate }) => gate.skill_id === skill_id && gate.matches === matches);
  if (answer === 'declined') return named.length > 0 ? named : gates;
  return named.length === 1 ? named : [];
}
