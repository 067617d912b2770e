/** Builds the webhook and Slack messages that announce new items in the queue. */
import { Webhook } from 'standardwebhooks';
import type { Destination } from '../../config/connections.js';
import { stringify } from '../responses/json.js';
import { moneyFrom } from '../responses/views.js';
import type { Notification } from '../storage/outbox.js';
import type { NotifiedKind } from '../storage/queue-titles.js';

const KINDS: Record<NotifiedKind, { page: string; heading: string }> = {
  approval: { page: 'approvals', heading: 'An approval is waiting' },
  escalation: { page: 'approvals', heading: 'An approval is still waiting' },
  confirmation: { page: 'policies', heading: 'A policy needs another person' },
  event: { page: 'decisions', heading: 'An event needs review' },
  proposal: { page: 'proposals', heading: 'A proposal is waiting' },
  waiting_gates: { page: 'policies', heading: 'Gates are waiting for a policy' },
};

const SLACK_ITEMS = 5;
/** Even after escaping, this many characters fit Slack's limit of 3,000 for a block. */
const SLACK_TITLE = 500;

export interface Message {
  headers: Record<string, string>;
  body: string;
}

/** The link contains no token. It opens a page where the person must still sign in and answer. */
function linkTo(publicUrl: string, { workspace, kind, subject_id }: Notification): string {
  return `${publicUrl}/${KINDS[kind].page}/${subject_id}?workspace=${workspace}`;
}

/** `about` holds one notification, except that a Slack message can cover any number of spend events. */
export function messageFor(destination: Destination, about: Notification[], publicUrl: string): Message {
  return destination.channel === 'slack'
    ? slackMessage(destination.workspace, about, publicUrl)
    : webhookMessage(destination, about[0]!, publicUrl);
}

/** Follows the Standard Webhooks specification. Every attempt has the same id and a new timestamp. */
function webhookMessage(
  { workspace, key }: Destination & { channel: 'webhook' },
  notification: Notification,
  publicUrl: string,
): Message {
  const { id, kind, subject_id, title, created_at } = notification;
  const data = {
    workspace,
    id: subject_id,
    title,
    money: moneyFrom(notification),
    url: linkTo(publicUrl, notification),
  };
  const body = stringify({ type: `queue.${kind}`, timestamp: created_at, data });
  const now = Math.floor(Date.now() / 1000);
  const signature = new Webhook(key, { format: 'raw' }).sign(id, new Date(now * 1000), body);
  return { body, headers: { 'webhook-id': id, 'webhook-timestamp': String(now), 'webhook-signature': signature } };
}

/**
 * Titles contain text from agents and vendors, so they go only in `plain_text` blocks. Escaping is not enough for the
 * `text` field: a bare URL there becomes a link, and services that copy Slack's format interpret `@all` and Markdown in
 * it.
 */
function slackMessage(workspace: string, about: Notification[], publicUrl: string): Message {
  const first = about[0]!;
  const amount = moneyFrom(first);
  const [heading, link] =
    about.length > 1
      ? [`${about.length} events need review in ${workspace}`, `${publicUrl}/?workspace=${workspace}`]
      : [
          `${KINDS[first.kind].heading} in ${workspace}${amount ? ` (${amount.display})` : ''}`,
          linkTo(publicUrl, first),
        ];
  const linkBlock = (url: string, label: string): unknown => ({
    type: 'context',
    elements: [{ type: 'mrkdwn', text: `<${escape(url)}|${label}>`, verbatim: true }],
  });

  const blocks = [
    plainBlock(heading),
    ...about
      .slice(0, SLACK_ITEMS)
      .flatMap((each) => [plainBlock(each.title), linkBlock(linkTo(publicUrl, each), 'Open in Countersign')]),
    ...(about.length > SLACK_ITEMS ? [linkBlock(link, `and ${about.length - SLACK_ITEMS} more`)] : []),
  ];
  const text = escape(`${heading}: ${link}`);
  return { headers: {}, body: JSON.stringify({ text, blocks, unfurl_links: false, unfurl_media: false }) };
}

function plainBlock(text: string): unknown {
  const shown = text.length > SLACK_TITLE ? `${text.slice(0, SLACK_TITLE).replace(/\p{Cs}$/u, '')}… (cut short)` : text;
  return { type: 'section', text: { type: 'plain_text', text: escape(shown), emoji: false } };
}

function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
