import { Refusal } from '../engine/refusal.js';
import type { Header, RequestHead } from '../engine/request/head.js';
import { OWN_HOST } from '../protocol/messages.js';
import type { AuthorizeServices } from './authorize/services.js';
import { waitOf } from './authorize/waiting-requests.js';
import type { Turn } from './control/turn-cache.js';
import type { Exchange } from './downstream/exchange.js';
import type { Notices } from './notices.js';
import { type Answer, jsonAnswer } from './refusals/responses.js';

const NO_STORE: Header[] = [['Cache-Control', 'no-store']];

interface Caller {
  exchange: Exchange;
  credential: string;
  turn: Turn;
}

export async function answerOwnHost(
  parts: AuthorizeServices,
  caller: Caller,
  { method, path, query }: RequestHead,
): Promise<Answer> {
  if (method === 'POST' && path === '/token') return tradeIn(parts, caller);
  const [, id] = /^\/approvals\/([\w-]{1,64})$/.exec(path) ?? [];
  if (method === 'GET' && id !== undefined) {
    return approval(parts, caller, id, waitOf(new URLSearchParams(query).getAll('wait'), 'wait') ?? 0);
  }
  throw new Refusal('operation_not_allowed', `Not sent: ${OWN_HOST} answers only GET /approvals/{id} and POST /token.`);
}

/** Asked every second, so it opens no turn and leaves no log line. A credential that is not valid has no notices. */
export function noticesAnswer(notices: Notices, credential: string): Answer {
  return jsonAnswer(200, 'OK', { items: notices.of(credential) }, NO_STORE);
}

async function tradeIn({ turns }: AuthorizeServices, { credential }: Caller): Promise<Answer> {
  const { id, token, expires_at, rolls_in_ms } = (await turns.renewed(credential)).tradeIn;
  // With a token for a key's turn, an agent could go on spending that turn's caps and grants beside the next one's.
  if (rolls_in_ms !== null) throw new Refusal('operation_not_allowed', 'Not sent: an agent key needs no trade-in.');
  return jsonAnswer(200, 'OK', { id, token, expires_at }, NO_STORE);
}

async function approval(
  { control, holds }: AuthorizeServices,
  caller: Caller,
  id: string,
  seconds: number,
): Promise<Answer> {
  const { workspace, agent_id } = caller.turn.manifest;
  const until = caller.exchange.startedAt + seconds * 1000;
  const [answered] = await holds.wait({ ...caller, ids: [id], until, bytes: 0, callKeys: [] });
  const question = { workspace, agent_id, ids: [id], wait_ms: 0, call_keys: [], held_ms: 0 };
  const found = answered ?? (await control.answers(question)).approvals[0];
  // Another agent's approval gets the same answer as one that does not exist.
  if (!found) throw new Refusal('not_found', 'This agent has no such approval.');
  return jsonAnswer(200, 'OK', found, NO_STORE);
}
