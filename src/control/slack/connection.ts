/** Runs one Slack app: its socket, and the channel of each workspace that uses it. */
import type { SlackApp } from '../../config/connections.js';
import { plainBlock } from '../notifications/slack-blocks.js';
import { ApiError } from '../responses/errors.js';
import { Channel } from './channel.js';
import { answerClick, type Click, clickPayload } from './click.js';
import { commandPayload, runCommand } from './command.js';
import { findMessage } from './message-store.js';
import type { Services } from './services.js';
import { type Envelope, holdSocket } from './socket.js';

/** Slack sends a click to any one of an app's sockets, so workspaces that share an app must share its socket. */
export class Connection {
  isOpen = false;
  readonly workspaces: string[];
  readonly #stop = new AbortController();
  readonly #services: Services;
  readonly #channels: Channel[];
  readonly #work = new Set<Promise<void>>();

  constructor(shared: Omit<Services, 'signal'>, apps: SlackApp[]) {
    this.workspaces = apps.map(({ workspace }) => workspace);
    this.#services = { ...shared, signal: this.#stop.signal };
    this.#channels = apps.map((app) => new Channel(this.#services, app));
    for (const channel of this.#channels) this.#track(channel.run());
    this.#track(
      holdSocket({ ...this.#services, log: shared.log.child({ workspaces: this.workspaces }) }, apps[0]!, {
        onEnvelope: (envelope) => this.#track(this.#receive(envelope)),
        onState: (isOpen) => (this.isOpen = isOpen),
      }),
    );
  }

  /** Waits for work in progress, because an interrupted post would be sent a second time. */
  async close(): Promise<void> {
    this.#stop.abort();
    while (this.#work.size > 0) await Promise.all(this.#work);
  }

  #track(work: Promise<void>): void {
    const tracked = work
      .catch((error: Error) => this.#warn(error, 'something from Slack could not be handled'))
      .finally(() => this.#work.delete(tracked));
    this.#work.add(tracked);
  }

  #warn({ message: cause }: Error, what: string): void {
    this.#services.log.warn({ workspaces: this.workspaces, cause }, what);
  }

  async #receive({ type, body, ack }: Envelope): Promise<void> {
    if (type === 'slash_commands') {
      const reply = await runCommand(this.#services.context, this.workspaces, commandPayload.parse(body));
      return ack({ response_type: 'ephemeral', text: 'Linking to Countersign', blocks: [plainBlock(reply)] });
    }
    // Slack waits three seconds for this. If the socket has just closed, the click still counts.
    await ack().catch(() => undefined);
    if (type === 'interactive') await this.#click(clickPayload.parse(body));
  }

  async #click(click: Click): Promise<void> {
    const { context, log, metrics } = this.#services;
    const { channel_id, message_ts } = click.container;
    let channel = this.#channels.find(({ app }) => app.channelId === channel_id) ?? this.#channels[0]!;
    try {
      const message = await findMessage(context.database, this.workspaces, channel_id, message_ts);
      if (!message) throw new ApiError('not_found', 'Countersign does not know this message. Use its link to answer.');
      const { workspace, approval_id } = message;
      channel = this.#channels[this.workspaces.indexOf(workspace)]!;
      const result = await answerClick(context, message, click);
      metrics.clicks.inc({ result });
      if (result === 'answered') log.info({ workspace, approval_id, slack_user: click.user.id }, 'answered in Slack');
    } catch (error) {
      const isRefusal = error instanceof ApiError;
      if (!isRefusal) this.#warn(error as Error, 'a click in Slack could not be handled');
      metrics.clicks.inc({ result: isRefusal ? 'refused' : 'failed' });
      const why = isRefusal
        ? `Your click did not count. ${error.message}`
        : 'Countersign had an error, so your click may not have counted. Use the link in the message to check.';
      await channel.tell(channel_id, click.user.id, why);
    }
  }
}
