import { Refusal } from '../engine/refusal.js';
import type { Header, RequestHead } from '../engine/request/head.js';
import { INTERNAL_HOST } from '../protocol/messages.js';
import type { AuthorizeServices } from './authorize/services.js';
import { waitOf } from './authorize/waiting-requests.js';
import type { Turn } from './control/turn-cache.js';
import type { Exchange } from './downstream/exchange.js';
import type { Notices } from './notices.js';
import { jsonResponse, type OwnResponse } from './refusals/responses.js';

const NO_STORE: Header[] = [['Cache-Control', 'no-store']];

interface Caller {
  exchange: Exchange;
  credential: string;
  turn: Turn;
}

export async function answerInternalApi(
  services: AuthorizeServices,
  caller: Caller,
  { method, path, query }: RequestHead,
): Promise<OwnResponse> {
  if (method === 'POST' && path === '/token') return refresh(services, caller);
  const [, id] = /^\/approvals\/([\w-]{1,64})$/.exec(path) ?? [];
  if (method === 'GET' && id !== undefined) {
    return approval(services, caller, id, waitOf(new URLSearchParams(query).getAll('wait'), 'wait') ?? 0);
  }
  throw new Refusal(
    'operation_not_allowed',
    `Not sent: ${INTERNAL_HOST} answers only GET /approvals/{id} and POST /token.`,
  );
}

/** Asked every second, so it opens no turn and leaves no log line. A credential that is not valid has no notices. */
export function noticesAnswer(notices: Notices, credential: string): OwnResponse {
  return jsonResponse(200, 'OK', { items: notices.of(credential) }, NO_STORE);
}

async function refresh({ turns }: AuthorizeServices, { credential }: Caller): Promise<OwnResponse> {
  const { id, token, expires_at, rolls_in_ms } = (await turns.renewed(credential)).issued;
  // With a token for a key's turn, an agent could go on spending that turn's caps and grants beside the next one's.
  if (rolls_in_ms !== null) throw new Refusal('operation_not_allowed', 'Not sent: an agent key needs no refresh.');
  return jsonResponse(200, 'OK', { id, token, expires_at }, NO_STORE);
}

async function approval(
  { control, waiting }: AuthorizeServices,
  caller: Caller,
  id: string,
  seconds: number,
): Promise<OwnResponse> {
  const { workspace, agent_id } = caller.turn.manifest;
  const until = caller.exchange.startedAt + seconds * 1000;
  const [answered] = await waiting.wait({ ...caller, ids: [id], until, bytes: 0, rpcKeys: [] });
  const question = { workspace, agent_id, ids: [id], wait_ms: 0, rpc_keys: [], held_ms: 0 };
  const found = answered ?? (await control.answers(question)).approvals[0];
  // Another agent's approval gets the same answer as one that does not exist.
  if (!found) throw new Refusal('not_found', 'This agent has no such approval.');
  return jsonResponse(200, 'OK', found, NO_STORE);
}
