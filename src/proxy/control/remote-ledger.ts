/** The ledger, reached through control's API. Requests that arrive together share one call. */
import { Batcher } from '../../ledger/batcher.js';
import {
  type LedgerFindings,
  type Ledger,
  MAX_BATCH,
  type Settlement,
  type SpendRequest,
  type SpendResult,
} from '../../protocol/ledger.js';
import { agentKeyOf, type AgentName, MAX_MESSAGE_BYTES } from '../../protocol/messages.js';
import type { ControlClient } from './client.js';

/** A request counts as one more call for each this many bytes, which keeps a batch under control's limit. */
const BYTES_PER_CALL = Math.floor(MAX_MESSAGE_BYTES / (MAX_BATCH + 1));
/** A call to control costs a sidecar as much as the request that it is about, so outcomes that nobody awaits share one. */
const SENT_REST_MS = 100;

export class RemoteLedger implements Ledger {
  readonly #control: ControlClient;
  /** A batcher for each agent, so that none waits for another here. */
  readonly #spends = new Map<string, Batcher<SpendRequest, SpendResult>>();
  readonly #sent: Batcher<Settlement, unknown>;
  /** The agent is not answered until these are written. */
  readonly #failed: Batcher<Settlement, unknown>;

  constructor(control: ControlClient) {
    this.#control = control;
    const settleAll = (batch: Settlement[]): Promise<unknown[]> => control.settle(batch).then(() => batch);
    this.#sent = new Batcher(settleAll, { restMs: () => SENT_REST_MS });
    this.#failed = new Batcher(settleAll);
  }

  async spend({ workspace, agent_id }: AgentName, request: SpendRequest): Promise<LedgerFindings> {
    const agent = agentKeyOf({ workspace, agent_id });
    const batcher =
      this.#spends.get(agent) ??
      new Batcher((requests: SpendRequest[]) => this.#control.spend({ workspace, agent_id, requests }));
    this.#spends.set(agent, batcher);
    const size = request.calls.length + Math.floor(Buffer.byteLength(JSON.stringify(request)) / BYTES_PER_CALL);
    const result = await batcher.add(request, { agent, size });
    if (result === 'failed') throw new Error("control could not commit it, and control's log has the cause");
    return result;
  }

  async settle(settlement: Settlement): Promise<void> {
    await (settlement.outcome === 'sent' ? this.#sent : this.#failed).add(settlement);
  }
}
