/** Chooses which of a workspace's waiting notifications is posted next, because Slack takes only one a second. */
import type { Sql } from '../../db/database.js';
import { STATUS } from '../storage/approval-expiry.js';
import { claim, type Notification } from '../storage/outbox.js';

const DUE = `(o.workspace, o.channel, o.kind = 'event') = ($1, 'slack_app', false) and o.due_at <= (select clock())`;

export class Backlog {
  /** When each agent last had its turn. The items that are not approvals share the turn of `null`. */
  readonly #lastTurns = new Map<string | null, number>();
  #turn = 0;

  constructor(
    private readonly sql: Sql,
    private readonly workspace: string,
  ) {}

  /** Agents take turns, so that a flood from one does not delay the others. */
  async claimNext(): Promise<Notification[]> {
    const { sql, workspace } = this;
    await this.#dropClosed();
    const oldest = await sql.query<{ agent_id: string | null; seq: string }>(
      `select a.agent_id, min(o.seq) as seq from outbox o left join approvals a on a.id = o.subject_id
       where ${DUE} group by a.agent_id order by min(o.seq)`,
      [workspace],
    );
    const lastTurn = (agentId: string | null): number => this.#lastTurns.get(agentId) ?? 0;
    const [next] = oldest.toSorted((a, b) => lastTurn(a.agent_id) - lastTurn(b.agent_id));
    if (next) this.#lastTurns.set(next.agent_id, ++this.#turn);
    return claim(sql, { workspace, channel: 'slack_app' }, next?.seq);
  }

  /** Nobody can answer an approval that has closed, so its message would only delay the open ones. */
  async #dropClosed(): Promise<void> {
    await this.sql.query(
      `delete from outbox where seq in (
         select o.seq from outbox o join approvals a on a.id = o.subject_id
         where ${DUE} and o.kind in ('approval', 'escalation') and ${STATUS} <> 'open' for update of o skip locked)`,
      [this.workspace],
    );
  }
}
