/** Gives a gate with `body: grpc` the schema of its method's request, and checks the gate's fields against that. */
import { posix } from 'node:path';
import { closest } from 'fastest-levenshtein';
import type { Method } from 'protobufjs';
import type { Declaration, When } from '../../../engine/gate.js';
import { fieldBelow, type ProtoField, type ProtoSchema, requestOf } from '../../../engine/proto-schema.js';
import { isInBody } from '../../../engine/request/fields.js';
import { stepsOf } from '../../../engine/request/formats/json-fields.js';
import type { Block } from '../approval-block.js';
import { isProtoFile, parseProto } from './files.js';
import { methodsIn, schemaOf } from './schema.js';

type Report = (path: PropertyKey[], cause: string) => undefined;

/** Reports each problem with the block. Throws the faults of a `.proto` file. */
export type SchemaFinder = (block: Block, report: Report) => Declaration['request_schema'];

/** Each file is parsed once, however many gates name it. */
export function schemaFinder(folder: string, files: Record<string, string>): SchemaFinder {
  const parsed = new Map<string, Map<string, Method>>();
  return (block, report) => {
    const file = posix.normalize(block.proto!);
    if (!isProtoFile(file) || !Object.hasOwn(files, file)) {
      return report(['proto'], `there is no .proto file "${block.proto}" in the skill's folder`);
    }
    if (!parsed.has(file)) parsed.set(file, new Map(methodsIn(parseProto(folder, files, file))));
    const methods = parsed.get(file)!;

    const path = block.matches.slice('POST '.length);
    const method = methods.get(path);
    if (!method) {
      const hint = methods.size > 0 ? `The closest is ${closest(path, [...methods.keys()])}` : 'It has no service';
      return report(['matches'], `${file} has no method ${path}. ${hint}`);
    }
    if (method.requestStream) {
      const advice = 'Use body: unread, which decides before the first one';
      return report(['body'], `${method.name} takes a stream of messages, and grpc reads only one. ${advice}`);
    }
    const schema = schemaOf(method);
    if (schema.enums.some(({ values }) => values.length === 0))
      return report(['proto'], `${method.requestType} uses an enum that has no values`);
    checkFields(block, schema, method.requestType, report);
    return schema;
  };
}

function checkFields(block: Block, schema: ProtoSchema, request: string, report: Report): void {
  const { binds, free = [], numbers, amount, when = {} } = block;
  const find = (path: PropertyKey[], name: string): ProtoField | undefined => {
    const found = isInBody(name) ? fieldNamed(name, schema) : undefined;
    return typeof found === 'string' ? report(path, `${request} has no field "${name}": ${found}`) : found;
  };
  for (const [index, name] of free.entries()) find(['free', index], name);
  for (const [index, name] of binds.entries()) {
    const field = find(['binds', index], name);
    if (field?.repeated) report(['binds', index], `"${name}" is a list; write "${name}[]"`);
    const isDecimalText = amount?.decimal && amount.field === name && field?.type === 'string';
    if (field && numbers.includes(name) && !isNumber(field) && !isDecimalText) {
      report(['numbers', numbers.indexOf(name)], `"${name}" is not a number in ${request}`);
    }
  }
  for (const [name, values] of Object.entries(when)) {
    const field = find(['when', name], name);
    const cause = field && whyNever(values, field, schema);
    if (cause) report(['when', name], cause);
  }
}

/** The field, or why there is none. */
function fieldNamed(name: string, schema: ProtoSchema): ProtoField | string {
  let field = requestOf();
  for (const step of stepsOf(name)) {
    const next = fieldBelow(field, step, schema);
    if (next) field = next;
    else if (field.repeated) return `${field.name} is a list, so write ${field.name}[]`;
    else if (step.startsWith('[')) return `${field.name} is not a list`;
    else {
      const names = field.type === 'message' ? schema.messages[field.index!]!.map((each) => each.name) : [];
      return names.length > 0 ? `the closest to ${step} is ${closest(step, names)}` : `there is nothing at ${step}`;
    }
  }
  return field;
}

const isNumber = ({ type, key }: ProtoField): boolean => !key && /\d|double|float/.test(type);

/** A gate whose `when` no request can have would gate nothing. */
function whyNever(values: When[string], field: ProtoField, { enums }: ProtoSchema): string | undefined {
  const { type, repeated, key, index = 0 } = field;
  if (repeated || key || type === 'message' || type === 'group') return 'must be a field that holds one plain value';
  const given = [values].flat();
  if (type === 'enum') {
    const names = enums[index]!.values.map(([, name]) => name);
    return given.every((value) => names.includes(value as string)) ? undefined : `must be one of ${names.join(', ')}`;
  }
  const [kind, words] = isNumber(field)
    ? ['number', 'a number']
    : type === 'bool'
      ? ['boolean', 'true or false']
      : ['string', 'text'];
  return given.every((value) => typeof value === kind)
    ? undefined
    : `must be ${words}, since the field's type is ${type}`;
}
