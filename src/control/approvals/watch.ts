/** Serves the long polls in which proxies wait for approvals to be answered or cancelled. */
import { setTimeout } from 'node:timers/promises';
import type { Sql } from '../../db/database.js';
import { type Answers, type AnswersRequest, type CancelRequest, isAnswered } from '../../protocol/messages.js';
import { STATUS } from '../storage/approval-expiry.js';

/**
 * This polls the database, because another replica may receive the answer and LISTEN does not work through a connection
 * pooler.
 */
const POLL_MS = 200;

interface Waiter {
  question: AnswersRequest;
  askedAt: number;
  signal: AbortSignal;
  resolve(answers: Answers): void;
  reject(error: unknown): void;
}

export async function noteCancellations(sql: Sql, { workspace, agent_id, rpc_keys }: CancelRequest): Promise<void> {
  await sql.query(
    `insert into cancellations select distinct $1, $2, key, (select clock()) from unnest($3::text[]) key order by key
     on conflict (workspace, agent_id, rpc_key) do update set at = excluded.at`,
    [workspace, agent_id, rpc_keys],
  );
}

/** Tells waiting proxies when their approvals are answered, using one query for all of them. */
export class AnswerWatch {
  readonly #sql: Sql;
  readonly #waiters = new Set<Waiter>();
  #isWatching = false;
  #isClosed = false;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Resolves when the approvals are answered, the call is cancelled, or `wait_ms` has passed. */
  wait(question: AnswersRequest, signal: AbortSignal): Promise<Answers> {
    return new Promise((resolve, reject) => {
      this.#waiters.add({ question, askedAt: performance.now(), signal, resolve, reject });
      if (!this.#isWatching) void this.#watch();
    });
  }

  /** Makes the next poll resolve every waiter. */
  close(): void {
    this.#isClosed = true;
  }

  async #watch(): Promise<void> {
    this.#isWatching = true;
    while (this.#waiters.size > 0) {
      const waiters = [...this.#waiters];
      try {
        for (const [index, answers] of (await this.#poll(waiters)).entries())
          this.#resolveIfDone(waiters[index]!, answers);
      } catch (error) {
        for (const waiter of waiters) if (this.#waiters.delete(waiter)) waiter.reject(error);
      }
      if (this.#waiters.size > 0) await setTimeout(POLL_MS);
    }
    this.#isWatching = false;
  }

  #resolveIfDone(waiter: Waiter, answers: Answers): void {
    const { question, askedAt, signal } = waiter;
    const isNews = answers.cancelled || answers.approvals.length < question.ids.length || isAnswered(answers.approvals);
    const isOver = this.#isClosed || signal.aborted || performance.now() - askedAt >= question.wait_ms;
    if ((isNews || isOver) && this.#waiters.delete(waiter)) waiter.resolve(answers);
  }

  #poll(waiters: Waiter[]): Promise<Answers[]> {
    const now = performance.now();
    const questions = waiters.map(({ question, askedAt }, place) => ({
      ...question,
      place,
      held_ms: question.held_ms + now - askedAt,
    }));
    return this.#sql.query<Answers>(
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
}
