/** Writes one log line for each request, and updates the metrics about requests. */
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { hostOf } from '../../engine/network/hosts.js';
import { withoutKnownShapes } from '../../engine/request/secrets.js';
import type { Turn } from '../control/turn-cache.js';
import type { RequestContext } from '../request-context.js';
import type { ProxyMetrics } from './metrics.js';

/** Some APIs, such as webhooks and bots, take a secret in the path. Any segment long enough to be one is left out. */
const LONG_SEGMENT = /[^/]{20,}/g;

const MAX_PATH_CHARACTERS = 500;

/** Searching a path for secrets is a twentieth of a request's cost, and agents call the same paths again and again. */
const loggedPaths = new LRUCache<string, string>({ max: 500 });

export function loggedPathOf(path: string): string {
  const known = loggedPaths.get(path);
  if (known !== undefined) return known;
  const logged = withoutKnownShapes(path).replace(LONG_SEGMENT, '…').slice(0, MAX_PATH_CHARACTERS);
  // A path that had something to hide is not kept in memory.
  if (logged === path) loggedPaths.set(path, logged);
  return logged;
}

const turnLogs = new WeakMap<Turn, Logger>();

/** One child logger for each turn, so that the fields which all its lines share are serialised once. */
function logOf(turn: Turn, log: Logger): Logger {
  const known = turnLogs.get(turn);
  if (known) return known;
  const { workspace, agent_id } = turn.manifest;
  const child = log.child({ workspace, agent_id, turn_id: turn.claims.sub });
  turnLogs.set(turn, child);
  return child;
}

/** The line holds no query, header, body or message, any of which could carry a secret. */
export function logRequest(log: Logger, metrics: ProxyMetrics, context: RequestContext): void {
  if (context.isRoutine) return;
  const { decision, turn, head, entry, decidedInMs, status, refusal } = context;
  metrics.countRequest(decision, refusal?.code ?? '');
  if (decidedInMs !== undefined) metrics.observeDecision(decidedInMs / 1000);

  const cause = refusal?.cause instanceof Error ? refusal.cause : undefined;
  const isBug = refusal?.code === 'internal_error';
  const line = {
    decision,
    code: refusal?.code,
    reason: refusal?.details.reason,
    method: head?.method,
    host: head && hostOf(head.origin),
    path: head && loggedPathOf(head.path),
    gates: entry?.calls.map(({ call }) => call.gate.requires),
    record_ids: decision === 'refused' ? undefined : entry?.calls.map(({ recordId }) => recordId),
    rule_ids: refusal?.details.findings?.map(({ rule_id }) => rule_id),
    approval_ids: refusal?.details.approvals?.map(({ id }) => id),
    held: context.wasHeld,
    status,
    decided_in_ms: decidedInMs && Math.round(decidedInMs * 100) / 100,
    cause: isBug ? cause?.stack : cause?.message,
  };
  (turn ? logOf(turn, log) : log)[isBug ? 'error' : cause ? 'warn' : 'info'](line, 'decision');
}
