/** Parses the body of a gRPC call that has one request message, and finds a gate's fields in that message. */
import { defaultOf, fieldBelow, type ProtoField, type ProtoSchema, requestOf } from '../../proto-schema.js';
import { quoted } from '../../refusal.js';
import type { BodyOperation, BodyReader, FieldNames } from '../body.js';
import { isInBody } from '../fields.js';
import { isProtobufLabel } from '../grpc-head.js';
import type { Json, JsonObject } from '../json-text.js';
import { framesIn } from './grpc-frames.js';
import { jsonOperation, stepsOf } from './json-fields.js';
import { decodeMessage, notAMessage } from './protobuf/message.js';

/** A compressed message must come unpacked. */
export const readGrpc: BodyReader = (bytes, contentType) => {
  // A server picks its decoder by the label, and one port may also take gRPC-Web, Connect and JSON.
  if (!isProtobufLabel(contentType)) {
    throw notAMessage(`its Content-Type is ${quoted(contentType)}, and not application/grpc`);
  }
  const { frames, rest } = framesIn(bytes, 1);
  const [frame] = frames;
  if (!frame) throw notAMessage(bytes.length === 0 ? 'it is empty' : 'it is cut short');
  if (rest.length > 0) throw notAMessage('more follows its first message');
  if (frame.flag !== 0) throw notAMessage('it is marked as compressed, in no way that its grpc-encoding names');
  return {
    contentType,
    serialise: () => bytes,
    isPlainUnder: () => true,
    operations: (schema) => [operationOf(frame.message, schema!)],
  };
};

function operationOf(message: Buffer, schema: ProtoSchema): BodyOperation {
  const { fields, unknown } = decodeMessage(message, schema);
  return {
    names: [...fields.keys()],
    valuesFor: (gate) => [...jsonOperation(withDefaults(fields, gate, schema)).valuesFor(gate), ...unknown],
    scalarAt: (name) => scalarIn(fields, requestOf(), name.split('.'), schema),
  };
}

/** What a server reads in a field, so that leaving one out cannot avoid a gate whose `when` names its default. */
function scalarIn(
  value: Json | undefined,
  field: ProtoField,
  [step, ...rest]: string[],
  schema: ProtoSchema,
): string | null | undefined {
  if (step === undefined)
    return value === undefined ? defaultOf(field, schema) : typeof value === 'string' ? value : null;
  const next = fieldBelow(field, step, schema);
  const member = (value as JsonObject | undefined)?.get(step);
  return next && (member !== undefined || !field.key) ? scalarIn(member, next, rest, schema) : undefined;
}

/**
 * Gives each bound field that was left out the value that the server will read, so that a policy tests that. The amount is
 * the exception. Many APIs take a zero there to mean the full amount, so it stays absent, and no policy covers it.
 */
function withDefaults(fields: JsonObject, { binds, amount }: FieldNames, schema: ProtoSchema): Json {
  const fill = (value: Json, field: ProtoField, [step, ...rest]: string[]): Json => {
    const next = step === undefined ? undefined : fieldBelow(field, step, schema);
    if (!next || step === undefined) return value;
    if (Array.isArray(value)) return value.map((item) => fill(item, next, rest));
    const member = (value as JsonObject).get(step) ?? (rest.length === 0 ? impliedBy(next, schema) : undefined);
    return member === undefined ? value : new Map(value as JsonObject).set(step, fill(member, next, rest));
  };
  return binds
    .filter((name) => isInBody(name) && (name !== amount?.field || name.includes('[]')))
    .reduce((value: Json, name) => fill(value, requestOf(), stepsOf(name)), fields);
}

/** Undefined for a field whose absence the server can see, unless the schema says what that stands for. */
function impliedBy(field: ProtoField, schema: ProtoSchema): string | undefined {
  return field.implicit || (field.default !== undefined && !field.oneof) ? defaultOf(field, schema) : undefined;
}
