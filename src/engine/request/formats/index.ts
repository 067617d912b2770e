/** Lists the body formats, chooses the one in which to parse a body, and decides whether the body must be rewritten. */
import type { BodyFormat } from '../../gate.js';
import { ambiguous } from '../../refusal.js';
import type { BodyReader, ParsedBody, Rewritten } from '../body.js';
import { endToEnd, type Header, valuesOf } from '../head.js';
import { readAwsQuery } from './aws-query.js';
import { readForm } from './form.js';
import { readGitPush } from './git-push.js';
import { readGmail } from './gmail.js';
import { readGraphql } from './graphql.js';
import { readGrpc } from './grpc.js';
import { readJson } from './json.js';
import { readMultipart } from './multipart/form-data.js';

export type ReadableFormat = Exclude<BodyFormat, 'opaque' | 'unread'>;

const isReadable = (format: BodyFormat): format is ReadableFormat => format !== 'opaque' && format !== 'unread';

interface Format {
  read: BodyReader;
  /** The content types that choose this format, at a gate that declares several. */
  types?: RegExp;
}

const FORMATS: Record<ReadableFormat, Format> = {
  json: { read: readJson, types: /json(-[\d.]+)?$/ },
  form: { read: readForm, types: /^application\/x-www-form-urlencoded$/ },
  multipart: { read: readMultipart, types: /^multipart\/form-data$/ },
  'aws-query': { read: readAwsQuery },
  graphql: { read: readGraphql },
  'git-push': { read: readGitPush },
  gmail: { read: readGmail },
  grpc: { read: readGrpc },
};

/** The Content-Type that upstream would see, or an empty string. */
export function contentTypeOf(headers: Header[]): string {
  return valuesOf(endToEnd(headers), 'content-type').join(', ');
}

/**
 * The Content-Type only chooses among the formats that the gate declares. If it names none of them, the first is used.
 */
export function chooseFormat(declared: BodyFormat[], headers: Header[]): BodyFormat {
  if (declared.length === 1) return declared[0]!;
  const type = contentTypeOf(headers).split(';', 1)[0]!.trim().toLowerCase();
  return declared.find((format) => isReadable(format) && FORMATS[format].types?.test(type)) ?? declared[0]!;
}

/** Only one body is sent upstream, so gates that parse it in different formats must serialise it to the same bytes. */
export function readBodies(formats: BodyFormat[], bytes: Buffer, contentType: string): Map<BodyFormat, ParsedBody> {
  const readable = [...new Set(formats)].filter(isReadable);
  const bodies = new Map(readable.map((format) => [format, FORMATS[format].read(bytes, contentType)]));
  const [first, ...others] = bodies.values();
  const agrees = (other: ParsedBody): boolean =>
    other.contentType === first?.contentType && first.serialise().equals(other.serialise());
  if (others.every(agrees)) return bodies;
  throw ambiguous('malformed_body', `this request's gates read its body differently, as ${readable.join(' and ')}.`);
}

/**
 * The body to send in place of the original. A plain body is sent unchanged, which keeps any signature over it valid.
 */
export function rewrite(bodies: Map<BodyFormat, ParsedBody>, contentType: string): Rewritten | undefined {
  const [first] = bodies.values();
  if (!first || [...bodies.values()].every((body) => body.isPlainUnder(contentType))) return undefined;
  return { contentType: first.contentType, serialised: first.serialise() };
}
