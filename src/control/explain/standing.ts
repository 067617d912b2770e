/** What the ledger holds for a call apart from a policy's caps: a person's answer, or a first try that this repeats. */
import type { Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import { decide } from '../../engine/policies/verdict.js';
import { flagsOf, type Screening } from '../../engine/rules/before-send.js';
import { grantKeysOf } from '../../ledger/grants.js';
import type { Subject } from './subject.js';

export interface Answer {
  id: string;
  status: 'approved' | 'declined';
  name: string;
}

export interface FirstTry {
  approval_id: string | null;
  policy_id: string | null;
}

const turnRow = ({ manifest, turn }: Subject): string =>
  JSON.stringify({ ...turn, workspace: manifest.workspace, agent_id: manifest.agent_id });

/** `taken` has the approval of each grant that an earlier call of the same request would use. */
export async function standingAnswer(
  sql: Sql,
  subject: Subject,
  call: Call,
  screening: Screening | undefined,
  taken: string[],
): Promise<Answer | undefined> {
  const [answer] = await sql.query<Answer>(
    `select id, status, person(workspace, answered_by)->>'name' as name
     from answers_for(jsonb_populate_record(null::turns, $1), $2, clock())
     where cardinality(array_positions($3::text[], id)) < case extent when 'unit' then uses_left(id) else 1 end
     order by status = 'declined' desc, extent = 'call' desc, seq limit 1`,
    [turnRow(subject), JSON.stringify(grantKeysOf(call, screening)), taken],
  );
  return answer;
}

export async function firstTry(
  sql: Sql,
  subject: Subject,
  call: Call,
  retryKey: string,
  screening: Screening | undefined,
): Promise<FirstTry | undefined> {
  const verdict = decide(call, new Date());
  const { hash, policy_id } = verdict.kind === 'policy' ? verdict.commitment : {};
  const [first] = await sql.query<FirstTry>(
    `select r.approval_id, r.policy_id from records r left join approvals a on a.id = r.approval_id
     where r.id = (select first_try(jsonb_populate_record(null::turns, $1), $2, clock()))
       and coalesce(a.flags, '{}') @> $3`,
    [
      turnRow(subject),
      JSON.stringify({ retry_key: retryKey, gate_key: call.gate.key, commitment: hash, policy_id }),
      flagsOf(screening),
    ],
  );
  return first;
}
