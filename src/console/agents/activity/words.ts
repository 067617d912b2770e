/** Types and labels for the lines of an agent's activity. */
import type { lineView } from '../../../control/activity/list.js';
import type { RefusalCode } from '../../../engine/refusal.js';
import type { View } from '../../api/wire.js';
import type { Tone } from '../../components/badge.js';
import { capitalised, inWords } from '../../components/wording.js';

export type Line = View<typeof lineView>;

const REFUSALS: Record<string, string> = {
  host_not_allowed: 'Host not allowed',
  address_not_allowed: 'Private address',
  approval_required: 'Needed approval',
  approval_declined: 'Declined by a person',
  rule_denied: 'Denied by a spend rule',
  request_ambiguous: 'Ambiguous request',
  upstream_unreachable: 'Host unreachable',
} satisfies Partial<Record<RefusalCode, string>>;

/** What happened to the line's requests, unless its section says it all. */
export function resultOf({ decision, code, method }: Line): string | undefined {
  if (code) return REFUSALS[code] ?? capitalised(inWords(code));
  if (decision === 'policy') return 'Approved by a policy';
  if (decision === 'person') return 'Approved by a person';
  return method === 'CONNECT' || method === 'WEBSOCKET' ? 'Not read, so it may hold writes' : undefined;
}

/** What would happen now, if that differs from what happened then. */
export function changeOf({ decision, code, today }: Line): [Tone, string] | undefined {
  if (today === null) return undefined;
  if (code === 'host_not_allowed') return today === 'host_not_allowed' ? undefined : ['good', 'Host now allowed'];
  if (decision !== 'ungated' || today === 'pass' || today === 'tunnel') return undefined;
  if (today === 'gate') return ['good', 'Has a gate'];
  return today === 'ask' || today === 'ask_for_host' ? ['good', 'Now needs approval'] : ['neutral', 'Now refused'];
}

export function operationOf({ method, path }: Line): string {
  if (method === 'CONNECT') return 'A connection';
  return `${method === 'WEBSOCKET' ? 'WebSocket' : method} ${path}`;
}

export function totalOf(lines: Line[]): number {
  return lines.reduce((sum, { count }) => sum + count, 0);
}

export function requestsIn(lines: Line[]): string {
  const total = totalOf(lines);
  return `${total.toLocaleString('en-GB')} request${total === 1 ? '' : 's'}`;
}
