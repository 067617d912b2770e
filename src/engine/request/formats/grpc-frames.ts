/** Splits the body of a gRPC call into its messages. Each has a prefix: a byte that marks compression, and its length. */
import { ambiguous, quoted } from '../../refusal.js';
import { unpack } from '../compression.js';
import { MAX_OPERATIONS, pastLimit } from '../fields.js';
import { type Header, valuesOf } from '../head.js';
import { markIfTooLong, unparsed, valuesIn } from './protobuf/listing.js';

export const PREFIX_BYTES = 5;
const COMPRESSED = 1;

interface Frame {
  flag: number;
  message: Buffer;
}

/** The length of the first message with its prefix, as far as these bytes tell. Zero if no message has begun. */
export function firstFrameLength(bytes: Buffer): number {
  return bytes.length === 0 ? 0 : PREFIX_BYTES + (bytes.length < PREFIX_BYTES ? 0 : bytes.readUInt32BE(1));
}

/** The first `most` whole messages, and the bytes after them. */
export function framesIn(bytes: Buffer, most: number): { frames: Frame[]; rest: Buffer } {
  const frames: Frame[] = [];
  let rest = bytes;
  while (frames.length < most && rest.length > 0 && firstFrameLength(rest) <= rest.length) {
    const end = firstFrameLength(rest);
    frames.push({ flag: rest[0]!, message: rest.subarray(PREFIX_BYTES, end) });
    rest = rest.subarray(end);
  }
  return { frames, rest };
}

export function framed(message: Uint8Array): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

/** How the call compresses the messages that are marked as compressed. Undefined if it names no way. */
export function messageCodingOf(headers: Header[]): string | undefined {
  const coding = valuesOf(headers, 'grpc-encoding').join(', ');
  return coding === '' || coding === 'identity' ? undefined : coding;
}

/** The same call with no message compressed, which is valid under any `grpc-encoding`. `limit` is for all of them. */
export function unpackMessages(bytes: Buffer, coding: string, limit: number): Buffer {
  const { frames, rest } = framesIn(bytes, MAX_OPERATIONS + 1);
  if (frames.length > MAX_OPERATIONS) throw pastLimit(MAX_OPERATIONS, 'messages');
  let total = rest.length;
  const unpacked = frames.map(({ flag, message }) => {
    if (flag > COMPRESSED) throw ambiguous('malformed_body', `a gRPC message has the unknown flag ${flag}.`);
    const plain = framed(flag === COMPRESSED ? unpack(message, known(coding), limit) : message);
    if ((total += plain.length) > limit) throw pastLimit(limit, 'bytes once unpacked');
    return plain;
  });
  return Buffer.concat([...unpacked, rest]);
}

function known(coding: string): 'gzip' | 'deflate' {
  if (coding === 'gzip' || coding === 'deflate') return coding;
  const advice = 'Use gzip, deflate or no compression';
  throw ambiguous('malformed_body', `a message with the grpc-encoding ${quoted(coding)} cannot be checked. ${advice}.`);
}

/** For a call that no gate has a schema for: the texts and numbers in each message, for a person to read. */
export function valuesInFrames(bytes: Buffer): string[] {
  const tooLong = markIfTooLong(bytes);
  if (tooLong) return tooLong;
  const { frames, rest } = framesIn(bytes, Infinity);
  return [
    ...frames.flatMap(({ flag, message }, index) => [
      ...(frames.length > 1 ? [`[message ${index + 1}]`] : []),
      ...(flag === 0 ? valuesIn(message) : unparsed(message)),
    ]),
    ...(rest.length > 0 ? unparsed(rest) : []),
  ];
}
