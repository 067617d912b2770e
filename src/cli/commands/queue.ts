/** The `queue` command, which lists one page of what waits for a person. */
import type { z } from 'zod';
import type { queueView } from '../../control/queue/routes.js';
import { payeeWordsOf } from '../../engine/approval-words.js';
import { type ClientFlags, connect } from '../api/client.js';
import type { Received } from '../api/control-api.js';
import { type Result, timeInWords, wrapped } from '../api/output.js';
import { fieldsOf, progressInWords, valueLine } from '../approvals/show.js';
import { type Suspension, suspensionInWords } from './suspend.js';

/** Each flag, with the API's name for it. */
const FILTERS = {
  agent: 'agent_id',
  requires: 'requires',
  risk: 'risk',
  kind: 'kind',
  search: 'q',
  id: 'id',
  sort: 'sort',
  limit: 'limit',
  cursor: 'cursor',
};

export type QueueFlags = ClientFlags & Partial<Record<keyof typeof FILTERS, string>>;
type Listing = Received<z.infer<typeof queueView>>;

export async function queue(flags: QueueFlags): Promise<Result> {
  const client = await connect(flags);
  const query = new URLSearchParams();
  for (const [flag, name] of Object.entries(FILTERS)) {
    const value = flags[flag as keyof typeof FILTERS];
    if (value !== undefined) query.set(name, value);
  }
  const [listing, suspensions] = await Promise.all([
    client.call<Listing>('GET', `/v1/queue?${query.toString()}`),
    client.call<{ items: Suspension[] }>('GET', '/v1/suspensions?limit=500'),
  ]);
  const lines = [
    ...listing.items.flatMap((item) => [...linesOf(item), '']),
    ...wrapped(process.stdout, suspensions.items.map(suspensionInWords)),
    ...summaryOf(listing),
  ];
  return { json: listing, lines };
}

function linesOf(item: Listing['items'][number]): string[] {
  const { id, at, title, detail, risk, approval, progress, money = null } = item;
  const heading = [id, timeInWords(at), ...(risk ? [`${risk} risk`] : [])].join('  ');
  const facts = approval
    ? [
        `${approval.method} ${approval.host}${approval.path}`,
        ...fieldsOf(approval.bound).map((field) => valueLine(field, { ...approval, money })),
        ...approval.left_out.map((field) => `${JSON.stringify(field)} is too long for this list.`),
        ...(approval.has_new_payee ? [payeeWordsOf(approval)[0]] : []),
        ...(progress && progress.approvers_needed > 1 ? [progressInWords(progress)] : []),
        ...(progress?.is_escalated ? ['Escalated'] : []),
      ]
    : [detail, 'Answer it in the console.'];
  return [
    heading,
    ...wrapped(
      process.stdout,
      [title, ...facts].map((line) => `  ${line}`),
    ),
  ];
}

function summaryOf({ items, total, groups, next }: Listing): string[] {
  const waiting = groups.reduce((sum, group) => sum + group.waiting, 0);
  if (waiting === 0) return ['Nothing is waiting.'];
  const all = total === waiting ? `${total} waiting` : `${total} that match, of ${waiting} waiting`;
  return [`Showing ${items.length} of ${all}.`, ...(next ? [`For the next page, add --cursor=${next}`] : [])];
}
