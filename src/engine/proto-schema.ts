/**
 * Describes a gRPC method's request message, as a gate carries it. It is plain data, because it travels in the manifest and
 * is part of the gate's key. It has nothing that does not affect how a request is read, such as the names of types.
 */

// prettier-ignore
export const SCALAR_TYPES = [
  'double', 'float', 'int32', 'int64', 'uint32', 'uint64', 'sint32', 'sint64', 'fixed32', 'fixed64', 'sfixed32',
  'sfixed64', 'bool', 'string', 'bytes',
] as const;
export type ScalarType = (typeof SCALAR_TYPES)[number];

export const FIELD_TYPES = [...SCALAR_TYPES, 'enum', 'message', 'group'] as const;

export interface ProtoField {
  number: number;
  name: string;
  /** For a map, the type of its values. */
  type: (typeof FIELD_TYPES)[number];
  /** The place of its type in the schema's `messages` or `enums`. */
  index?: number | undefined;
  repeated?: true | undefined;
  /** Set for a map: the type of its keys. */
  key?: ScalarType | undefined;
  oneof?: string | undefined;
  required?: true | undefined;
  /** The server cannot tell this field's zero from its absence. That is the rule in proto3. */
  implicit?: true | undefined;
  /** The JSON of the default that the field declares. */
  default?: string | undefined;
}

export interface ProtoEnum {
  /** Each number once, with its first name. The first is the default. */
  values: [number: number, name: string][];
  /** Decoders set aside a number that is not listed. That is the rule in proto2. */
  closed?: true | undefined;
}

export interface ProtoSchema {
  /** The fields of each message type that the request can hold, by number. The request's own come first. */
  messages: ProtoField[][];
  enums: ProtoEnum[];
}

/** The JSON that a server reads for a scalar or an enum that is absent. Undefined for a message. */
export function defaultOf(field: ProtoField, { enums }: ProtoSchema): string | undefined {
  if (field.default !== undefined) return field.default;
  if (field.type === 'message' || field.type === 'group') return undefined;
  if (field.type === 'enum') return JSON.stringify(enums[field.index!]!.values[0]![1]);
  return field.type === 'bool' ? 'false' : field.type === 'string' || field.type === 'bytes' ? '""' : '0';
}

/** One item of a list, or one value of a map, described as a field by itself. */
export function itemOf({ number, name, type, index }: ProtoField): ProtoField {
  return { number, name, type, index };
}

export const requestOf = (): ProtoField => ({ number: 0, name: '', type: 'message', index: 0 });

/** What one step of a field's name leads to: `[]` in a list, any key in a map, or a field's name in a message. */
export function fieldBelow(field: ProtoField, step: string, { messages }: ProtoSchema): ProtoField | undefined {
  if (field.repeated || field.key) return step.startsWith('[') === !!field.repeated ? itemOf(field) : undefined;
  return field.type === 'message' ? messages[field.index!]!.find(({ name }) => name === step) : undefined;
}
