/** Steps 2 to 6 of a request's way, under one manifest. */
import { isIP } from 'node:net';
import { credentialsFor, withoutHeadersOf } from '../../engine/manifest/credentials.js';
import { bytesWanted, isNewHost, matchGates, needsBody } from '../../engine/matching/gates.js';
import { requireReach } from '../../engine/matching/tunnels.js';
import { isInternalName } from '../../engine/network/addresses.js';
import { bare, type Origin } from '../../engine/network/hosts.js';
import type { Refusal } from '../../engine/refusal.js';
import type { RequestHead } from '../../engine/request/head.js';
import { screen } from '../../engine/rules/before-send.js';
import { type Entry, newEntry } from '../../ledger/entry.js';
import { type Findings, isApproved } from '../../protocol/ledger.js';
import type { Turn } from '../control/turn-cache.js';
import type { Outgoing } from '../credentials/store.js';
import type { Exchange } from '../downstream/exchange.js';
import { approvalDeclined, clientLeft, ruleDenied, rulesChanged } from '../refusals/responses.js';
import type { RequestContext } from '../request-context.js';
import type { Payload } from '../upstream/http.js';
import type { AuthorizeServices } from './services.js';

export interface Authorized {
  kind: 'ungated' | 'policy' | 'person';
  outgoing: Outgoing;
  payload: () => Promise<Payload> | Payload;
  entry?: Entry;
}

export interface Unsatisfied {
  kind: 'unsatisfied';
  entry: Entry;
  /** Null if the ledger does not know the turn as a standing one. */
  findings: Findings;
}

/** By the spend rules in this manifest, which a newer one may not have. */
interface DeniedByRules {
  kind: 'ruled_out';
  refusal: Refusal;
}

export async function authorize(
  services: AuthorizeServices,
  exchange: Exchange,
  received: RequestHead,
  turn: Turn,
  context: RequestContext,
): Promise<Authorized | Unsatisfied | DeniedByRules> {
  // 2. Where
  requireReach(turn.manifest, received);
  // A look-up is a message to whoever runs the name, so a name that a person has yet to allow gets none.
  if (!isNewHost(turn.manifest, received.origin) || isLocal(received.origin))
    await services.upstreams.check(received.origin, turn.agent);
  const credentials = credentialsFor(turn.manifest.credentials ?? [], received.origin);
  const head = withoutHeadersOf(credentials, received);
  const outgoing = services.secrets.addTo(head, credentials);

  // 3. Which gates
  const match = matchGates(turn.manifest, head);
  const wanted = (beginning: Buffer): number => bytesWanted(match, beginning);
  const holding = needsBody(match) ? services.bodies.hold(exchange, turn.agent, wanted) : services.bodies.of(exchange);
  const bytes = holding && (await holding);
  if (bytes) await services.waiting.noticeCancellation(turn, head, bytes);

  // 4. Read
  const { calls, rewritten } = await services.readers.calls(turn.agent, match, head, bytes);
  // Once a client has left, its body's memory may hold another's.
  if (bytes && exchange.isOver) throw clientLeft();
  const payload = rewritten ?? (() => bytes);
  if (calls.length === 0) return { kind: 'ungated', outgoing, payload };

  // 5. Decide
  const now = new Date();
  const { rules } = turn.manifest;
  const entry = (context.entry = newEntry(turn.claims, head, calls, rules, now));
  for (const { call, screening } of entry.calls) {
    if (screening?.verdict === 'deny')
      return { kind: 'ruled_out', refusal: ruleDenied(call, head, screening.findings) };
  }

  // 6. Record
  if (exchange.isOver) throw clientLeft();
  const findings = await services.ledger.spend(turn.manifest, entry);
  if (findings?.every(isApproved)) {
    return { kind: findings.some(({ kind }) => kind === 'person') ? 'person' : 'policy', outgoing, payload, entry };
  }
  for (const [index, finding] of (findings ?? []).entries()) {
    const call = calls[index]!;
    if (finding.kind === 'stale') return { kind: 'ruled_out', refusal: rulesChanged() };
    if (finding.kind === 'denied')
      throw ruleDenied(call, head, screen(call, rules, now, finding.windows)?.findings ?? []);
    if (finding.kind === 'declined') throw approvalDeclined(call, head, finding.approval_id, finding.note);
  }
  return { kind: 'unsatisfied', entry, findings };
}

/** An address, or a name that no outside server is asked about. */
function isLocal({ hostname }: Origin): boolean {
  return isIP(bare(hostname)) !== 0 || isInternalName(hostname);
}
