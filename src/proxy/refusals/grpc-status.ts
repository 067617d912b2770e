/** Formats a refusal as a gRPC status. A gRPC client shows nothing of any other response but its HTTP status. */
import type { Refusal, RefusalCode } from '../../engine/refusal.js';
import type { Header } from '../../engine/request/head.js';
import { type OwnResponse, textResponse } from './responses.js';

const INVALID_ARGUMENT = 3;
const DEADLINE_EXCEEDED = 4;
const PERMISSION_DENIED = 7;
const RESOURCE_EXHAUSTED = 8;
const UNAVAILABLE = 14;

const STATUS: Record<RefusalCode, number> = {
  proxy_auth_required: 16, // UNAUTHENTICATED
  agent_suspended: PERMISSION_DENIED,
  host_not_allowed: PERMISSION_DENIED,
  address_not_allowed: PERMISSION_DENIED,
  operation_not_allowed: PERMISSION_DENIED,
  approval_required: PERMISSION_DENIED,
  approval_declined: PERMISSION_DENIED,
  rule_denied: PERMISSION_DENIED,
  request_ambiguous: INVALID_ARGUMENT,
  not_found: 5, // NOT_FOUND
  body_too_large: RESOURCE_EXHAUSTED,
  too_many_approvals: RESOURCE_EXHAUSTED,
  client_left: 1, // CANCELLED
  ledger_unavailable: UNAVAILABLE,
  control_unavailable: UNAVAILABLE,
  overloaded: UNAVAILABLE,
  credential_unavailable: UNAVAILABLE,
  upstream_unreachable: UNAVAILABLE,
  upstream_timeout: DEADLINE_EXCEEDED,
  internal_error: 13, // INTERNAL
};

/** Many clients take at most 8 KiB of metadata, and report more as an error of their own. */
const MAX_MESSAGE_CHARACTERS = 3000;
const MAX_APPROVALS = 10;

/** With no body, this is what gRPC calls a trailers-only response. `label` is the request's Content-Type. */
export function asGrpcStatus(ordinary: OwnResponse, { code, message, details }: Refusal, label: string): OwnResponse {
  const approvals = details.approvals?.slice(0, MAX_APPROVALS) ?? [];
  const headers: Header[] = [
    ['grpc-status', String(STATUS[code])],
    ['grpc-message', percentEncoded(message)],
    // A negative number stops a client's retry policy, whichever statuses that lists.
    ['grpc-retry-pushback-ms', ordinary.status === 503 ? '1000' : '-1'],
    ['Countersign-Refusal', code],
  ];
  const ids = details.approval_id ?? approvals.map(({ id }) => id).join(', ');
  if (ids) headers.push(['Countersign-Approvals', ids]);
  if (details.reason) headers.push(['Countersign-Reason', details.reason]);
  const contentType = /^application\/grpc(-web(-text)?)?(\+\w+)?/i.exec(label)![0].toLowerCase();
  return textResponse(200, ordinary.phrase, { contentType, body: '' }, headers);
}

/** The trailers for a call whose connection to upstream was lost. Clients reconnect on this status, as they would directly. */
export const CONNECTION_LOST: Header[] = [
  ['grpc-status', String(UNAVAILABLE)],
  ['grpc-message', "Countersign's connection to upstream was lost during the call."],
];

/** A long message is cut between two characters, since half of one would make a client give up on decoding the rest. */
function percentEncoded(message: string): string {
  let encoded = '';
  for (const character of Buffer.from(message).toString()) {
    if (encoded.length >= MAX_MESSAGE_CHARACTERS) return `${encoded}...`;
    encoded += /[ -$&-~]/.test(character) ? character : encodeURIComponent(character);
  }
  return encoded.trim();
}
