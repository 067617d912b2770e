/** What a proxy and control say to each other. Both sides are built from these definitions. */
import { z } from 'zod';
import { DECISIONS, LINE_KINDS } from '../engine/activity.js';
import { MAX_PATTERN_LENGTH } from '../engine/matching/paths/pattern.js';
import { ASK_REASONS, LEDGER_REASONS } from '../engine/refusal.js';

export const PROXY_ROUTES = {
  // A proxy's first call. Every version must keep this path, or a mismatch would look like a 404.
  refresh: '/proxy/v1/trade-in',
  manifests: '/proxy/v1/manifests',
  approvals: '/proxy/v1/approvals',
  answers: '/proxy/v1/answers',
  cancellations: '/proxy/v1/cancellations',
  sentBefore: '/proxy/v1/sent-before',
  spend: '/proxy/v1/spend',
  settle: '/proxy/v1/settle',
  changes: '/proxy/v1/changes',
  activity: '/proxy/v1/activity',
  leaseToken: '/proxy/v1/refresh-tokens/lease',
  returnToken: '/proxy/v1/refresh-tokens/return',
} as const;

/** Enough for two copies of the most that an approver is shown of one request, with every character escaped. */
export const MAX_MESSAGE_BYTES = 8 * 2 ** 20;

/** The audience of a sidecar's ServiceAccount token, which makes it useless anywhere else. */
export const TOKEN_AUDIENCE = 'countersign';

/** At a sidecar, the credential of a request that has none. No header can carry this value. */
export const OWN_POD = '';

/** A turn token's claims. They are the same size however many gates the turn has. */
export const turnClaims = z.object({
  /** The turn's id. */
  sub: z.string(),
  /** The manifest's hash. "No gates" is a manifest too, so a token without a root is never valid. */
  root: z.string().min(1),
  /** Shows the ledger that its caller holds this turn's token. */
  proof: z.string(),
  exp: z.number(),
});
export type TurnClaims = z.infer<typeof turnClaims>;

export const refreshRequest = z.object({ credential: z.string() });

export const refreshAnswer = z.object({
  id: z.string(),
  token: z.string(),
  expires_at: z.string(),
  /** For an agent key, how soon its next turn is due. Null for a turn token. */
  rolls_in_ms: z.number().nullable(),
});
export type RefreshedTurn = z.infer<typeof refreshAnswer>;

const fields = z.array(z.tuple([z.string(), z.string()]));

/**
 * Asks control to create approvals. It carries the values that the proxy read, and no body or header, so control never
 * sees a free field. Control works out the rest from its own copy of each gate: the risk, why a person is needed, and
 * whether a policy in trial would have approved the call.
 */
export const raiseRequest = z.object({
  token: z.string(),
  head: z.object({
    method: z.string(),
    origin: z.object({ scheme: z.enum(['http', 'https']), hostname: z.string(), port: z.int() }),
    path: z.string(),
  }),
  calls: z.array(
    z.object({
      gate_key: z.string(),
      key: z.string(),
      unit_key: z.string().optional(),
      /** Which operation of a batch it is. */
      place: z.int().min(0),
      bound: fields,
      shown_bound: fields,
      undeclared: fields,
      /** What the IDs among its bound values stand for, by field. */
      names: z.record(z.string(), z.string()).default({}),
      /** Set if the ledger found no approval for it. `reason` is why the policy did not apply, if one was tried. */
      unsatisfied: z.object({ reason: z.enum(LEDGER_REASONS).nullable() }).optional(),
    }),
  ),
});
export type RaiseRequest = z.infer<typeof raiseRequest>;

export const raiseAnswer = z.object({
  /** The first approval's, so that the agent and the approver are told the same cause. */
  reason: z.enum(ASK_REASONS),
  approvals: z.array(z.object({ id: z.string(), requires: z.string(), url: z.string() })).min(1),
  /** The fields in which the request differs from a nearly identical one that is approved and unused. */
  differs: z.array(z.string()).optional(),
});
export type Raised = z.infer<typeof raiseAnswer>;

export const LONGEST_WAIT_SECONDS = 3600;
/** A longer wait is made of many polls, each short enough for whatever stands between a proxy and control. */
export const LONGEST_POLL_MS = 10_000;

const plain = z.string().regex(/^[\w.-]{1,64}$/);

export const agentName = z.object({ workspace: plain, agent_id: plain });
export type AgentName = z.infer<typeof agentName>;

/** Identifies an agent across workspaces. */
export function agentKeyOf({ workspace, agent_id }: AgentName): string {
  return `${workspace}/${agent_id}`;
}

/** How long control holds a poll for changes when there are none. */
export const CHANGES_POLL_MS = 25_000;

/** `cursor` is from the last answer. With null, control answers at once. */
export const changesRequest = z.object({ cursor: z.string().nullable() });

/** Agents are named by `agentKeyOf`. */
export const changesAnswer = z.object({
  cursor: z.string(),
  /** An agent's is replaced whenever its manifest changes, one of its keys is revoked, or it is suspended or resumed. */
  revisions: z.record(z.string(), z.string()),
  /** An older control leaves it out. */
  suspended: z.array(z.string()).default([]),
});
export type Changes = z.infer<typeof changesAnswer>;

const storable = z.string().refine((text) => !text.includes('\0'));

/** Asks whether the record has such a request from the last day. */
export const sentBeforeRequest = agentName.extend({ requires: plain, method: plain, host: storable, path: storable });
export type SentBefore = z.infer<typeof sentBeforeRequest>;
export const sentBeforeAnswer = z.object({ sent: z.boolean() });

/** `rpc_keys` name JSON-RPC calls, as src/engine/calls/cancellation.ts makes them. */
export const cancelRequest = agentName.extend({ rpc_keys: z.array(plain) });
export type CancelRequest = z.infer<typeof cancelRequest>;

export const answersRequest = cancelRequest.extend({
  ids: z.array(plain),
  wait_ms: z.number().min(0).max(LONGEST_POLL_MS),
  /** A cancellation from before the request began was meant for an earlier call. */
  held_ms: z
    .number()
    .min(0)
    .max(2000 * LONGEST_WAIT_SECONDS),
});
export type AnswersRequest = z.infer<typeof answersRequest>;

export const answersAnswer = z.object({
  /** Only the agent's own. The note is a decline's. */
  approvals: z.array(
    z.object({
      id: z.string(),
      status: z.enum(['open', 'approved', 'declined', 'expired']),
      requires: z.string(),
      note: z.string().nullable(),
    }),
  ),
  cancelled: z.boolean(),
});
export type Answers = z.infer<typeof answersAnswer>;
export type Answered = Answers['approvals'][number];

/** Whether a request that waits for these should now be judged again. */
export function isAnswered(approvals: Answered[]): boolean {
  const statuses = approvals.map(({ status }) => status);
  return statuses.includes('declined') || (statuses.length > 0 && !statuses.includes('open'));
}

export const MAX_REPORTED_LINES = 1000;

const printable = (longest: number): z.ZodString =>
  z
    .string()
    .max(longest)
    .regex(/^[\x21-\x7e]*$/);

/** The requests that a proxy has counted for one line of activity since its last report. */
const reportedLine = agentName.extend({
  kind: z.enum(LINE_KINDS),
  host: printable(260).min(1),
  method: printable(20).min(1),
  path: printable(MAX_PATTERN_LENGTH),
  decision: z.enum(DECISIONS),
  /** Any code, because a newer proxy may have more of them. */
  code: z.string().regex(/^[a-z_]{0,40}$/),
  count: z.int32().min(1),
  /** How long ago the last one was, because only the database's clock gives dates. */
  age_ms: z
    .number()
    .min(0)
    .max(2 ** 32),
});
export type ReportedLine = z.infer<typeof reportedLine>;

export const activityReport = z.object({ lines: z.array(reportedLine).max(MAX_REPORTED_LINES) });

/** The host that an agent uses to speak to Countersign itself. The proxy answers; nothing is resolved or dialled. */
export const INTERNAL_HOST = 'countersign.internal';

/** On a CONNECT, it says that no HTTP will follow. The proxy then refuses at once a host that is not a TCP host. */
export const TCP_HEADER = 'countersign-tcp';

/** Something that stopped a request, and that the person who runs the agent can fix. */
export interface Notice {
  kind: 'host_not_allowed' | 'ca_rejected' | 'not_http';
  host: string;
}

/** Asks for the sole use of an OAuth refresh token, for ten minutes or until it is returned. */
export const leaseRequest = z.object({ id: z.hex().length(64), holder: z.uuid() });
export type LeaseRequest = z.infer<typeof leaseRequest>;

const lease = z.object({
  /** Encrypted with a key that control does not have. Null if the token has never been refreshed. */
  sealed: z
    .string()
    .regex(/^[\w.-]{1,65536}$/)
    .nullable(),
  version: z.int32(),
});
export type Lease = z.infer<typeof lease>;

/** `lease` is null while another proxy has it. */
export const leaseAnswer = z.object({ lease: lease.nullable() });

/** Ends a lease. `sealed` is the new token, or null if there is none. */
export const returnRequest = leaseRequest.extend(lease.shape);
export type ReturnRequest = z.infer<typeof returnRequest>;
