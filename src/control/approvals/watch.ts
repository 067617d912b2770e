/** Serves the long polls in which proxies wait for approvals to be answered or cancelled. */
import type { Sql } from '../../db/database.js';
import { type Answers, type AnswersRequest, type CancelRequest, isAnswered } from '../../protocol/messages.js';
import { LongPolls, type Poll } from '../http/long-polls.js';
import { STATUS } from '../storage/approval-expiry.js';

export async function noteCancellations(sql: Sql, { workspace, agent_id, rpc_keys }: CancelRequest): Promise<void> {
  await sql.query(
    `insert into cancellations select distinct $1, $2, key, (select clock()) from unnest($3::text[]) key order by key
     on conflict (workspace, agent_id, rpc_key) do update set at = excluded.at`,
    [workspace, agent_id, rpc_keys],
  );
}

export type AnswerWatch = LongPolls<AnswersRequest, Answers>;

/** A poll has news when its approvals are answered, one of them is unknown, or the call is cancelled. */
export function createAnswerWatch(sql: Sql): AnswerWatch {
  return new LongPolls(async (polls) =>
    (await readAnswers(sql, polls)).map((answer, index) => {
      const { approvals, cancelled } = answer;
      return {
        answer,
        isNews: cancelled || approvals.length < polls[index]!.question.ids.length || isAnswered(approvals),
      };
    }),
  );
}

function readAnswers(sql: Sql, polls: Poll<AnswersRequest>[]): Promise<Answers[]> {
  const now = performance.now();
  const questions = polls.map(({ question, askedAt }, place) => ({
    ...question,
    place,
    held_ms: question.held_ms + now - askedAt,
  }));
  return sql.query<Answers>(
    `select
       (select coalesce(json_agg(json_build_object('id', a.id, 'status', ${STATUS}, 'requires', a.requires,
          'note', case a.status when 'declined' then a.note end)), '[]')
        from approvals a where a.id = any (q.ids) and (a.workspace, a.agent_id) = (q.workspace, q.agent_id)) as approvals,
       exists (select from cancellations c
        where (c.workspace, c.agent_id) = (q.workspace, q.agent_id) and c.rpc_key = any (q.rpc_keys)
          and c.at >= (select clock()) - q.held_ms * interval '1 millisecond') as cancelled
     from jsonb_to_recordset($1)
       as q (place integer, workspace text, agent_id text, ids text[], rpc_keys text[], held_ms float8)
     order by q.place`,
    [JSON.stringify(questions)],
  );
}
