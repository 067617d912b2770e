/** Encodes a message that is given as JSON, so that `explain` reads it just as the proxy would read a client's. */
import type { Writer } from 'protobufjs';
import { protobuf } from '../../config/skills/proto/files.js';
import { schemaAt } from '../../engine/matching/buffering.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import { itemOf, type ProtoField, type ProtoSchema } from '../../engine/proto-schema.js';
import { stringOf } from '../../engine/request/fields.js';
import { framed } from '../../engine/request/formats/grpc-frames.js';
import { contentTypeOf } from '../../engine/request/formats/index.js';
import { SCALARS } from '../../engine/request/formats/protobuf/scalars.js';
import { LENGTH_DELIMITED } from '../../engine/request/formats/protobuf/wire.js';
import type { Header, RequestHead } from '../../engine/request/head.js';
import { itemsOf, type Json, parseJson } from '../../engine/request/json-text.js';
import { invalid } from '../responses/errors.js';

/**
 * Changes only a request to a gate with `body: grpc`. Fields have their names in the `.proto` file. An enum is its name,
 * bytes are Base64, and a number may be in quotes.
 */
export function asClientSends(match: GateMatch, head: RequestHead, json: Buffer): [RequestHead, Buffer] {
  const schema = schemaAt(match);
  if (!schema) return [head, json];
  const writer = new (protobuf().Writer)();
  writeMessage(writer, parseJson(json.toString() || '{}'), schema.messages[0]!, schema);
  const label: Header[] = contentTypeOf(head.headers) === '' ? [['content-type', 'application/grpc']] : [];
  return [{ ...head, headers: [...head.headers, ...label] }, framed(writer.finish())];
}

function writeMessage(writer: Writer, message: Json, fields: ProtoField[], schema: ProtoSchema): void {
  if (!(message instanceof Map)) throw invalid('body', 'must give each gRPC message as a JSON object');
  for (const [name, value] of message) {
    const field = fields.find((each) => each.name === name);
    if (!field) throw invalid('body', `has "${name}", which the gate's .proto file does not have there`);
    if (!field.key) for (const item of itemsOf(value)) writeField(writer, item, field, schema);
    else if (!(value instanceof Map)) throw invalid('body', `must give the map "${name}" as a JSON object`);
    else {
      for (const [key, item] of value) {
        writer.uint32(field.number * 8 + LENGTH_DELIMITED).fork();
        writeField(writer, JSON.stringify(key), { number: 1, name, type: field.key }, schema);
        writeField(writer, item, { ...itemOf(field), number: 2 }, schema);
        writer.ldelim();
      }
    }
  }
}

function writeField(writer: Writer, value: Json, field: ProtoField, schema: ProtoSchema): void {
  const { number, name, type, index = 0 } = field;
  if (type === 'message') {
    writeMessage(writer.uint32(number * 8 + LENGTH_DELIMITED).fork(), value, schema.messages[index]!, schema);
    return void writer.ldelim();
  }
  const unfit = (): Error => invalid('body', `has a value for "${name}" that is not a valid ${type}`);
  if (typeof value !== 'string' || type === 'group') throw unfit();
  let text = stringOf(value) ?? value;
  if (type === 'enum') text = String(schema.enums[index]!.values.find((each) => each[1] === text)?.[0] ?? text);
  const scalar = type === 'enum' ? 'int32' : type;
  writer.uint32(number * 8 + SCALARS[scalar].wireType);

  if (scalar === 'string' && value.startsWith('"')) writer.string(text);
  else if (scalar === 'bytes' && /^"[\w+/-]*=*"$/.test(value)) writer.bytes(Buffer.from(text, 'base64'));
  else if (scalar === 'bool' && /^(true|false)$/.test(text)) writer.bool(text === 'true');
  else if ((scalar === 'double' || scalar === 'float') && !Number.isNaN(Number(text))) writer[scalar](Number(text));
  else if (!isInteger(text, scalar)) throw unfit();
  else if (scalar.endsWith('32')) writer[scalar as 'int32'](Number(text));
  else writer[scalar as 'int64'](text);
}

function isInteger(text: string, type: string): boolean {
  const [, unsigned, bits] = /^(uint|fixed)?\D*(32|64)$/.exec(type) ?? [];
  if (bits === undefined || !/^-?\d{1,20}$/.test(text)) return false;
  return BigInt[unsigned ? 'asUintN' : 'asIntN'](Number(bits), BigInt(text)) === BigInt(text);
}
