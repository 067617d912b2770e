/** Step 4 of the pipeline: takes in as much of the body as the gates need, and parses the request into calls. */
import type { Call } from '../../engine/calls/call.js';
import { settleAfter } from '../../engine/matching/after.js';
import {
  bytesWanted,
  codingToUndo,
  goesUnpacked,
  isOutlineEnough,
  needsBody,
  schemaAt,
  testsBody,
} from '../../engine/matching/buffering.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import { type Coding, unpackedHead } from '../../engine/request/compression.js';
import { firstFrameLength, messageCodingOf } from '../../engine/request/formats/grpc-frames.js';
import { contentTypeOf } from '../../engine/request/formats/index.js';
import { isGrpcCall } from '../../engine/request/grpc-head.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { Payload } from '../io/outgoing.js';
import { clientLeft } from '../refusals/responses.js';
import type { PendingRequest } from './pending-request.js';
import type { AuthorizeServices } from './services.js';
import { callsOfSpooled, isTooLargeForMemory, spoolUpload } from './uploads.js';

/** Gives the body to send. It is a function, so that a body is serialised again only for a request that is allowed. */
export type PayloadSource = () => Promise<Payload> | Payload;

export interface ReadBody {
  /** What was read of the body, unpacked. Undefined if it was not buffered. */
  bytes: Buffer | undefined;
  payload: PayloadSource;
}

type ReadRequest = ReadBody & { calls: Call[] };

/**
 * With `needsWhole`, all of the body is buffered, whatever the gates need. Undefined if a large upload was taken in
 * instead. That can take an hour, so the steps must then start again.
 */
export async function readRequest(
  services: AuthorizeServices,
  request: PendingRequest,
  head: RequestHead,
  byHead: GateMatch,
  needsWhole: boolean,
): Promise<ReadRequest | undefined> {
  const { bodies, control, uploads } = services;
  const { exchange, turn } = request;
  const match = byHead.after
    ? await settleAfter(byHead, turn.manifest, head, (earlier) => control.wasSentBefore(earlier, turn.agent))
    : byHead;
  if (uploads.has(exchange)) {
    const calls = await callsOfSpooled(services, request, head, match, needsWhole);
    return { calls, bytes: undefined, payload: () => uploads.streamOf(exchange) };
  }
  if (!needsWhole && isOutlineEnough(match, head) && (await isTooLargeForMemory(services, request))) {
    await spoolUpload(services, request, head);
    return undefined;
  }

  const coding = exchange.body.isPresent ? codingToUndo(match, head) : undefined;
  if (!coding && testsBody(match) && isGrpcCall(head)) return readGrpcCall(services, request, head, match, needsWhole);
  const wanted = (beginning: Buffer): number => (needsWhole || coding ? Infinity : bytesWanted(match, beginning));
  const buffering = needsWhole || needsBody(match) ? bodies.buffer(exchange, turn.agent, wanted) : bodies.of(exchange);
  const bytes = buffering && (await buffering);
  if (coding && bytes?.length) return readCompressed(services, request, head, match, bytes, coding);
  return readBytes(services, request, head, match, bytes);
}

async function readBytes(
  { readers, waiting }: AuthorizeServices,
  { exchange, turn }: PendingRequest,
  head: RequestHead,
  match: GateMatch,
  bytes: Buffer | undefined,
  original: Payload = bytes,
): Promise<ReadRequest> {
  if (bytes) await waiting.noticeCancellation(turn, head, bytes);
  const { calls, rewritten } = await readers.calls(turn.agent, match, head, bytes);
  // Once a client has disconnected, its buffer may be reused for another request's body.
  if (bytes && exchange.isOver) throw clientLeft();
  return { calls, bytes, payload: rewritten ?? (() => original) };
}

/** A body that is only searched for an override is searched both ways, since it goes out as it came. */
async function readCompressed(
  services: AuthorizeServices,
  request: PendingRequest,
  packedHead: RequestHead,
  match: GateMatch,
  packed: Buffer,
  coding: Coding,
): Promise<ReadRequest> {
  const { bodies, readers } = services;
  const { exchange, turn } = request;
  const head = unpackedHead(packedHead);
  let bytes = bodies.standInFor(exchange);
  if (!bytes) {
    bytes = await readers.unpack(turn.agent, packed, coding, bodies.limits.gated_body);
    bodies.charge(exchange, turn.agent, Math.max(0, bytes.length - packed.length));
    bodies.setStandIn(exchange, bytes);
  }
  const unpacked = { contentType: contentTypeOf(head.headers), serialised: bytes };
  if (goesUnpacked(match, head)) return readBytes(services, request, head, match, bytes, unpacked);
  if (testsBody(match)) return readBytes(services, request, head, { ...match, packed }, bytes, packed);
  await readers.calls(turn.agent, match, head, packed);
  return readBytes(services, request, head, match, bytes, packed);
}

/**
 * Without a schema, nothing says whether the client will end its side of the call before it has an answer. One that has
 * not done so within a second is read only up to its first message. Compressed messages go out unpacked, as they were read.
 */
async function readGrpcCall(
  services: AuthorizeServices,
  request: PendingRequest,
  head: RequestHead,
  match: GateMatch,
  needsWhole: boolean,
): Promise<ReadRequest> {
  const { bodies, readers } = services;
  const { exchange, turn } = request;
  const arrived = await (needsWhole || schemaAt(match) || !exchange.isHttp2
    ? bodies.buffer(exchange, turn.agent)
    : bodies.bufferUnlessOpen(exchange, turn.agent, (beginning) => beginning.length >= firstFrameLength(beginning)));
  const isOpen = exchange.body.isPresent && !exchange.body.isRead;
  const packed = isOpen ? arrived.subarray(0, firstFrameLength(arrived)) : arrived;

  const coding = messageCodingOf(head.headers);
  let bytes = coding ? bodies.standInFor(exchange) : packed;
  if (!bytes) {
    bytes = await readers.unpackMessages(turn.agent, packed, coding!, bodies.limits.gated_body);
    bodies.charge(exchange, turn.agent, Math.max(0, bytes.length - packed.length));
    if (!isOpen) bodies.setStandIn(exchange, bytes);
  }
  if (isOpen) return readBytes(services, request, head, { ...match, isOpenStream: true }, bytes, arrived);
  const unpacked = { contentType: contentTypeOf(head.headers), serialised: bytes };
  return readBytes(services, request, head, match, bytes, coding ? unpacked : packed);
}
