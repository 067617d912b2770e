/**
 * Decodes a protobuf message by its schema into a JSON value, and rejects one that two decoders could read differently.
 *
 * Clients write the same message in different ways: fields and map entries in any order, lists packed or not, and zeros
 * written or left out. All of those give the same value here, so that one approval serves each.
 */
import { isUtf8 } from 'node:buffer';
import { defaultOf, itemOf, type ProtoField, type ProtoSchema } from '../../../proto-schema.js';
import { ambiguous, quoted, type Refusal } from '../../../refusal.js';
import { givenTwice, malformed } from '../../body.js';
import { MAX_DEPTH, MAX_VALUES, pastLimit, type Value } from '../../fields.js';
import type { Json, JsonObject } from '../../json-text.js';
import { SCALARS } from './scalars.js';
import { FIXED_32, LENGTH_DELIMITED, VARINT, WireError, WireReader, type WireValue } from './wire.js';

/** Both bound the length of the names that unknown fields get, which repeat the keys of the maps above them. */
const MAX_KEY_CHARACTERS = 1000;
const MAX_UNKNOWN = 1000;

export interface Decoded {
  fields: JsonObject;
  /** What the schema does not list, wherever it is. It is named by its place and its number, as in `items[0].#7`. */
  unknown: Value[];
}

export function notAMessage(cause: string): Refusal {
  return malformed('one gRPC message of its type', cause);
}

export function decodeMessage(bytes: Buffer, schema: ProtoSchema): Decoded {
  const decoder = new Decoder(schema);
  try {
    const fields = decoder.message(bytes, schema.messages[0]!, '', 1);
    return { fields, unknown: decoder.unknown };
  } catch (error) {
    throw error instanceof WireError ? notAMessage(error.message) : error;
  }
}

const indexes = new WeakMap<object, Map<number, unknown>>();

function byNumber<T>(list: T[], numberOf: (item: T) => number): Map<number, T> {
  if (!indexes.has(list)) indexes.set(list, new Map(list.map((item) => [numberOf(item), item])));
  return indexes.get(list) as Map<number, T>;
}

const requiredFields = new WeakMap<ProtoField[], ProtoField[]>();

function requiredAmong(fields: ProtoField[]): ProtoField[] {
  if (!requiredFields.has(fields))
    requiredFields.set(
      fields,
      fields.filter(({ required }) => required),
    );
  return requiredFields.get(fields)!;
}

function wireTypeOf({ type, key }: ProtoField): number | undefined {
  if (key || type === 'message') return LENGTH_DELIMITED;
  return type === 'group' ? undefined : type === 'enum' ? VARINT : SCALARS[type].wireType;
}

const below = (path: string, name: string): string => (path === '' ? name : `${path}.${name}`);

class Decoder {
  readonly unknown: Value[] = [];
  readonly #schema: ProtoSchema;
  #values = 0;

  constructor(schema: ProtoSchema) {
    this.#schema = schema;
  }

  message(bytes: Buffer, fields: ProtoField[], path: string, depth: number): JsonObject {
    if (depth > MAX_DEPTH) throw pastLimit(MAX_DEPTH, 'levels');
    const known = byNumber(fields, ({ number }) => number);
    const found = new Map<ProtoField, Json>();
    const oneofs = new Map<string, string>();
    const others = new Map<number, string[]>();

    for (const reader = new WireReader(bytes); !reader.isDone;) {
      this.#count();
      const { number, wireType, value } = reader.field();
      if (number === 0) throw notAMessage('a field has the number 0');
      const field = known.get(number);
      if (!field) {
        const json = jsonOfUnknown(wireType, value);
        if (!others.get(number)?.push(json)) others.set(number, [json]);
        continue;
      }
      const name = below(path, field.name);
      if (field.repeated) {
        const items = (found.get(field) ?? []) as Json[];
        this.#addItems(items, field, wireType, value, name, depth + 1);
        if (items.length > 0) found.set(field, items);
      } else if (field.key) {
        const entries = (found.get(field) ?? new Map()) as JsonObject;
        this.#addEntry(entries, field, wireType, value, name, depth + 1);
        found.set(field, entries);
      } else {
        // Decoders keep the first, keep the last, or merge the two.
        if (found.has(field)) throw givenTwice(name);
        const rival = field.oneof && oneofs.get(field.oneof);
        if (rival) throw ambiguous('duplicate_key', `${quoted(rival)} and ${quoted(name)} are in one oneof. Send one.`);
        if (field.oneof) oneofs.set(field.oneof, name);
        found.set(field, this.#value(field, wireType, value, name, depth + 1));
      }
    }

    const missing = requiredAmong(fields).find((field) => !found.has(field));
    if (missing) throw notAMessage(`it lacks the required field ${quoted(below(path, missing.name))}`);
    for (const [number, all] of others) this.#noteUnknown(below(path, `#${number}`), all);
    return new Map(
      [...found]
        .filter(([field, json]) => !field.implicit || json !== defaultOf(field, this.#schema))
        .toSorted(([a], [b]) => a.number - b.number)
        .map(([{ name, key }, json]) => [name, key ? inKeyOrder(json as JsonObject) : json]),
    );
  }

  #count(): void {
    if (++this.#values > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  }

  #noteUnknown(name: string, all: string[]): void {
    const json = all.length === 1 ? all[0] : `[${all.join(',')}]`;
    if (this.unknown.push({ name, isBound: false, json }) > MAX_UNKNOWN) throw pastLimit(MAX_UNKNOWN, 'unknown fields');
  }

  /** Every decoder must take a list of numbers both packed and one by one, whatever the schema says. */
  #addItems(items: Json[], field: ProtoField, wireType: number, value: WireValue, name: string, depth: number): void {
    const add = (type: number, item: WireValue): unknown =>
      items.push(this.#value(field, type, item, `${name}[${items.length}]`, depth + 1));
    const own = wireTypeOf(field);
    if (wireType !== LENGTH_DELIMITED || own === LENGTH_DELIMITED || own === undefined)
      return void add(wireType, value);
    for (const packed = new WireReader(value as Buffer); !packed.isDone; this.#count()) add(own, packed.value(own));
  }

  /** An entry is a message, whose field 1 is the key and whose field 2 is the value. Either may be left out. */
  #addEntry(map: JsonObject, field: ProtoField, type: number, entry: WireValue, name: string, depth: number): void {
    if (type !== LENGTH_DELIMITED) throw wrongType(name);
    const parts = new Map<number, { wireType: number; value: WireValue }>();
    for (const reader = new WireReader(entry as Buffer); !reader.isDone;) {
      const { number, ...part } = reader.field();
      if (number < 1 || number > 2 || parts.has(number))
        throw notAMessage(`an entry of ${quoted(name)} has more than one key and one value`);
      parts.set(number, part);
    }
    const read = (number: number, part: ProtoField, at: string): Json => {
      const given = parts.get(number);
      if (given) return this.#value(part, given.wireType, given.value, at, depth + 1);
      return defaultOf(part, this.#schema) ?? this.#value(part, LENGTH_DELIMITED, Buffer.alloc(0), at, depth + 1);
    };
    const json = read(1, { number: 1, name: 'key', type: field.key! }, name) as string;
    const key = field.key === 'string' ? (JSON.parse(json) as string) : json;
    if (key.length > MAX_KEY_CHARACTERS) throw pastLimit(MAX_KEY_CHARACTERS, 'characters in a key');
    if (map.has(key)) throw givenTwice(below(name, key));
    map.set(key, read(2, itemOf(field), `${name}[${json}]`));
  }

  #value(field: ProtoField, wireType: number, value: WireValue, name: string, depth: number): Json {
    const { type, index = 0 } = field;
    // Some decoders set such a value aside, and others read its bytes as the type that they expect.
    if (wireType !== wireTypeOf(field) || type === 'group') throw wrongType(name);
    if (type === 'message') return this.message(value as Buffer, this.#schema.messages[index]!, name, depth);
    let json: string;
    try {
      json = SCALARS[type === 'enum' ? 'int32' : type].read(value);
    } catch (error) {
      throw error instanceof WireError ? notAMessage(`${quoted(name)} ${error.message}`) : error;
    }
    if (type !== 'enum') return json;

    const { values, closed } = this.#schema.enums[index]!;
    const listed = byNumber(values, ([number]) => number).get(Number(json));
    if (listed) return JSON.stringify(listed[1]);
    if (closed) throw notAMessage(`${quoted(name)} is ${json}, which its enum does not list`);
    // A newer server may know this number, and a test such as `!=` would let it through.
    this.#noteUnknown(`${name}.#enum`, [json]);
    return json;
  }
}

function wrongType(name: string): Refusal {
  return notAMessage(`${quoted(name)} has the wrong wire type`);
}

function inKeyOrder(map: JsonObject): JsonObject {
  return new Map([...map].toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** No two different values give the same JSON. */
function jsonOfUnknown(wireType: number, value: WireValue): string {
  if (typeof value === 'bigint') return String(value);
  if (wireType === FIXED_32) return `{"fixed32":${value.readUInt32LE()}}`;
  if (wireType !== LENGTH_DELIMITED) return `{"fixed64":${value.readBigUInt64LE()}}`;
  return JSON.stringify(isUtf8(value) ? value.toString() : { base64: value.toString('base64') });
}
