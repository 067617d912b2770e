/** The part of step 4 for a multipart upload that is too large for memory. Its gates read an outline of it. */
import type { Call } from '../../engine/calls/call.js';
import { isOutlineEnough, needsBody } from '../../engine/matching/buffering.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import { pastLimit } from '../../engine/request/fields.js';
import { contentTypeOf } from '../../engine/request/formats/index.js';
import { Outliner } from '../../engine/request/formats/multipart/outline.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { PendingRequest } from './pending-request.js';
import type { AuthorizeServices } from './services.js';

/** An upload of unknown length goes to disk once it has this many bytes. */
const UNDECLARED_IN_MEMORY = 2 ** 20;

/** This may read the body's start to find out, and puts that back. */
export async function isTooLargeForMemory(
  { bodies }: AuthorizeServices,
  { exchange, turn }: PendingRequest,
): Promise<boolean> {
  const { body } = exchange;
  if (!body.isPresent || body.isRead || exchange.upgrade) return false;
  const limit = bodies.limits.gated_body;
  if (body.declaredLength !== undefined) return body.declaredLength > limit;
  const enough = Math.min(limit, UNDECLARED_IN_MEMORY);
  return (await bodies.buffer(exchange, turn.agent, () => enough)).length >= enough;
}

/** The outline is made from the very chunks that are written, so what is sent later is what was hashed. */
export async function spoolUpload(
  { bodies, uploads }: AuthorizeServices,
  { exchange, turn }: PendingRequest,
  head: RequestHead,
): Promise<void> {
  const reserve = (bytes: number): void => bodies.charge(exchange, turn.agent, bytes);
  const outliner = new Outliner(contentTypeOf(head.headers), bodies.limits.gated_body, reserve);
  await uploads.store(exchange, turn.agent, (chunk) => outliner.write(chunk));
  bodies.setStandIn(exchange, outliner.end());
}

export async function callsOfSpooled(
  { bodies, readers }: AuthorizeServices,
  { exchange, turn }: PendingRequest,
  head: RequestHead,
  match: GateMatch,
  needsWhole: boolean,
): Promise<Call[]> {
  // A newer manifest may have other gates, or a credential, for which an outline is not enough.
  if (needsWhole || (needsBody(match) && !isOutlineEnough(match, head)))
    throw pastLimit(bodies.limits.gated_body, 'bytes');
  const { calls } = await readers.calls(turn.agent, { ...match, isOutline: true }, head, bodies.standInFor(exchange));
  return calls;
}
