/** What a proxy and control say to each other. Both sides are built from these definitions. */
import { z } from 'zod';
import { ASK_REASONS, LEDGER_REASONS } from './refusal.js';

export const PROXY_ROUTES = {
  tradeIn: '/proxy/v1/trade-in',
  manifests: '/proxy/v1/manifests',
  approvals: '/proxy/v1/approvals',
} as const;

/** The audience of a sidecar's ServiceAccount token, which makes it useless anywhere else. */
export const TOKEN_AUDIENCE = 'countersign';

/** At a sidecar, the credential of a request that shows none. No header can carry it. */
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

export const tradeInRequest = z.object({ credential: z.string() });

export const tradeInAnswer = z.object({
  id: z.string(),
  token: z.string(),
  expires_at: z.string(),
  /** For an agent key, how soon its next turn is due. Null for a turn token. */
  rolls_in_ms: z.number().nullable(),
});
export type TradeIn = z.infer<typeof tradeInAnswer>;

/** The request itself goes to control, which derives the gates, the risk and the trial mark for itself. */
export const raiseRequest = z.object({
  token: z.string(),
  head: z.object({
    method: z.string(),
    origin: z.object({ scheme: z.enum(['http', 'https']), hostname: z.string(), port: z.int() }),
    path: z.string(),
    query: z.string(),
    headers: z.array(z.tuple([z.string(), z.string()])),
    websocket: z.boolean(),
  }),
  body_base64: z.string().optional(),
  /** Each call that the ledger found no yes for, with what it had against the policy, if one was tried. */
  unsatisfied: z.array(z.object({ key: z.string(), reason: z.enum(LEDGER_REASONS).nullable() })),
});
export type RaiseRequest = z.infer<typeof raiseRequest>;

export const raiseAnswer = z.object({
  /** The first approval's, so that the agent and the approver are told the same cause. */
  reason: z.enum(ASK_REASONS),
  approvals: z.array(z.object({ id: z.string(), requires: z.string(), url: z.string() })).min(1),
});
export type Raised = z.infer<typeof raiseAnswer>;
