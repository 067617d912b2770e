/** The ledger, reached through control's API. Requests that arrive together share one call. */
import { Batcher } from '../../ledger/batcher.js';
import {
  type Findings,
  type Ledger,
  MAX_BATCH,
  type Settlement,
  type SpendRequest,
  type SpendResult,
} from '../../protocol/ledger.js';
import { agentKeyOf, type AgentName, MAX_MESSAGE_BYTES } from '../../protocol/messages.js';
import type { ControlClient } from './client.js';

/** A request counts as one more call for each this many bytes, which keeps a batch under control's limit. */
const BYTES_A_CALL = Math.floor(MAX_MESSAGE_BYTES / (MAX_BATCH + 1));
const SETTLE_REST_MS = 20;

export class RemoteLedger implements Ledger {
  readonly #control: ControlClient;
  /** A batcher for each agent, so that none waits for another here. Control then serves the agents in turn. */
  readonly #spends = new Map<string, Batcher<SpendRequest, SpendResult>>();
  readonly #settlements: Batcher<Settlement, unknown>;

  constructor(control: ControlClient) {
    this.#control = control;
    this.#settlements = new Batcher((batch) => control.settle(batch).then(() => batch), { restMs: SETTLE_REST_MS });
  }

  async spend({ workspace, agent_id }: AgentName, request: SpendRequest): Promise<Findings> {
    const agent = agentKeyOf({ workspace, agent_id });
    const batcher =
      this.#spends.get(agent) ??
      new Batcher((requests: SpendRequest[]) => this.#control.spend({ workspace, agent_id, requests }));
    this.#spends.set(agent, batcher);
    const size = request.calls.length + Math.floor(Buffer.byteLength(JSON.stringify(request)) / BYTES_A_CALL);
    const result = await batcher.add(request, agent, size);
    if (result === 'failed') throw new Error("control could not commit it, and control's log has the cause");
    return result;
  }

  async settle(settlement: Settlement): Promise<void> {
    await this.#settlements.add(settlement);
  }
}
