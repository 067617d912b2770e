import { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';
import { type Answer, jsonAnswer } from './refuse.js';
import type { Turns } from './turns.js';

/** The host that an agent uses to speak to Countersign itself. The proxy answers; nothing is resolved or dialled. */
export const OWN_HOST = 'countersign.internal';

export async function answerOwnHost(turns: Turns, credential: string, head: RequestHead): Promise<Answer> {
  if (head.method !== 'POST' || head.path !== '/token') {
    throw new Refusal('operation_not_allowed', `Not sent: ${OWN_HOST} answers only POST /token.`);
  }
  const { id, token, expires_at, rolls_in_ms } = (await turns.renewed(credential)).tradeIn;
  // With a token for a key's turn, an agent could go on spending that turn's caps and grants beside the next one's.
  if (rolls_in_ms !== null) throw new Refusal('operation_not_allowed', 'Not sent: an agent key needs no trade-in.');
  return jsonAnswer(200, 'OK', { id, token, expires_at }, [['Cache-Control', 'no-store']]);
}
