/** Says what to call a gate's fields. */
import type { Gate } from './gate.js';
import { BATCH_COPY, BATCH_SIZE, BODY_UNREAD, STREAM_PROTOCOL } from './request/fields.js';

const OWN_LABELS = new Map([
  [BATCH_SIZE, 'Items in the batch'],
  [BATCH_COPY, 'Copy in the batch'],
  [BODY_UNREAD, 'The body is not read'],
  [STREAM_PROTOCOL, 'Opens an unread stream'],
]);

/** Splits a field's name into lower-case words, without the wrapper that GraphQL or MCP puts around every field. */
export function wordsOf(field: string): string[] {
  return field
    .replace(/^(header:|query:|input\.|params\.arguments\.)/, '')
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .split(/[^\p{L}\p{N}]+/u)
    .filter((word) => word !== '');
}

/** Whether a field is called an ID, as `input.pullRequestId` and `team_id` are. */
export function isIdField(field: string): boolean {
  return wordsOf(field).at(-1) === 'id';
}

/** The skill's label for a field, or else its name in words: `transfer_data[destination]` is "Transfer data destination". */
export function labelOf({ show = [] }: Pick<Gate, 'show'>, field: string): string {
  const words = wordsOf(field).join(' ') || field;
  const fallback = OWN_LABELS.get(field) ?? words.charAt(0).toUpperCase() + words.slice(1);
  return show.find((each) => each.field === field)?.label ?? fallback;
}

export function labelsOf(gate: Gate | null | undefined): Record<string, string> {
  if (!gate) return {};
  return Object.fromEntries([...gate.binds, ...OWN_LABELS.keys()].map((field) => [field, labelOf(gate, field)]));
}
