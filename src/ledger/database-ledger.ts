/** Calls the ledger's SQL functions, which are in sql/. Requests from every proxy share its transactions. */
import type { Histogram } from 'prom-client';
import { DatabaseError, one, type Sql } from '../db/database.js';
import { type LedgerFindings, findings, type Ledger, type Settlement, type SpendRequest } from '../protocol/ledger.js';
import type { AgentName } from '../protocol/messages.js';
import { Batcher } from './batcher.js';

/** Nothing waits for an outcome, so a pause between batches costs nothing and saves commits. */
const SETTLE_REST_MS = 20;

const isUndone = (error: unknown): boolean => error instanceof DatabaseError && error.isUndone;

type AgentsRequest = SpendRequest & { agent_id: string };

export class DatabaseLedger implements Ledger {
  readonly #sql: Sql;
  readonly #batchSizes: Histogram;
  /** A batcher for each workspace, so that a lock held in one delays no other. */
  readonly #spends = new Map<string, Batcher<AgentsRequest, LedgerFindings>>();
  readonly #settlements = new Batcher((batch: Settlement[]) => this.#settleAll(batch), {
    isUndone,
    restMs: (items) => (items > 1 ? SETTLE_REST_MS : 0),
  });

  constructor(sql: Sql, batchSizes: Histogram) {
    this.#sql = sql;
    this.#batchSizes = batchSizes;
  }

  async spend(
    { workspace, agent_id }: AgentName,
    request: SpendRequest,
    signal?: AbortSignal,
  ): Promise<LedgerFindings> {
    const batcher =
      this.#spends.get(workspace) ??
      new Batcher((batch: AgentsRequest[]) => this.#spendAll(workspace, batch), { isUndone });
    this.#spends.set(workspace, batcher);
    return batcher.add({ ...request, agent_id }, { agent: agent_id, size: request.calls.length, signal });
  }

  async settle(settlement: Settlement): Promise<void> {
    await this.#settlements.add(settlement);
  }

  async #spendAll(workspace: string, requests: AgentsRequest[]): Promise<LedgerFindings[]> {
    this.#batchSizes.observe(requests.length);
    const text = 'select ledger_spend($1, $2) as results';
    const { results } = await one(this.#sql.query<{ results: unknown[] }>(text, [workspace, JSON.stringify(requests)]));
    return results.map((result) => findings.parse(result));
  }

  async #settleAll(settlements: Settlement[]): Promise<Settlement[]> {
    await this.#sql.query('select ledger_settle($1)', [JSON.stringify(settlements)]);
    return settlements;
  }
}

/** What `spend` would find, with its writes undone. With a null turn `id`, the request is the first of a new turn. */
export async function dryRun(
  sql: Sql,
  turn: AgentName & { id: string | null; key_id: string | null },
  request: SpendRequest,
): Promise<LedgerFindings> {
  const values = [JSON.stringify(turn), JSON.stringify(request)];
  return findings.parse(
    (await one(sql.query<{ result: unknown }>('select ledger_dry_run($1, $2) as result', values))).result,
  );
}
