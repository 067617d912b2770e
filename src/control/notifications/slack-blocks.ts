/** Builds the Block Kit blocks that Slack messages are made of. */
import type { ContextBlock, KnownBlock, SectionBlock } from '@slack/web-api';

/** Even after escaping, this many characters fit Slack's limit of 3,000 for a block. */
const SHORT = 500;

export const NO_PREVIEWS = { unfurl_links: false, unfurl_media: false } as const;

export interface SlackMessage {
  /** What a notification shows. Slack reads markup in it, so it never has text from an agent or a vendor. */
  text: string;
  blocks: KnownBlock[];
}

export function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Text in which Slack reads no mention, link, emoji or formatting. */
export function plainBlock(text: string): SectionBlock {
  return { type: 'section', text: { type: 'plain_text', text: escape(text), emoji: false } };
}

/** A plain block for text that may be cut. */
export function shortBlock(text: string): SectionBlock {
  return plainBlock(text.length > SHORT ? `${text.slice(0, SHORT).replace(/\p{Cs}$/u, '')}… (cut short)` : text);
}

export function linkBlock(url: string, label: string): ContextBlock {
  return { type: 'context', elements: [{ type: 'mrkdwn', text: `<${escape(url)}|${label}>`, verbatim: true }] };
}
