import { deepStrictEqual } from 'node:assert';
import { create, createFileRegistry, fromBinary, toBinary, toJson } from '@bufbuild/protobuf';
import { FieldDescriptorProto_Type as Type, FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import fc from 'fast-check';
import t from 'tap';
import { parseSkill } from '#src/config/skills/skill.js';
import { SCALAR_TYPES } from '#src/engine/proto-schema.js';
import { Refusal } from '#src/engine/refusal.js';
import { decodeMessage } from '#src/engine/request/formats/protobuf/message.js';
import { fuzz, unless } from '../../../support/fuzz.js';
import { holdsForAll } from '../../../support/seeded.js';
import { skillFiles } from '../../../support/skills.js';

// One message with every type, alone and in a list. We read it from a .proto file, and Buf from a descriptor.
const fields = [
  ...[...SCALAR_TYPES, 'Kind', 'All'].flatMap((type) => [
    { name: `one_${type}`, type },
    { name: `many_${type}`, type, isList: true },
  ]),
  { name: 'left', type: 'int32', oneofIndex: 0 },
  { name: 'right', type: 'string', oneofIndex: 0 },
  { name: 'pairs', type: 'All.PairsEntry', isList: true },
].map((field, index) => ({ ...field, number: index + 1 }));

const declared = ({ name, type, isList, number }) => `${isList ? 'repeated' : ''} ${type} ${name} = ${number};`;
const PROTO = `syntax = "proto3"; service S { rpc M(All) returns (All); } enum Kind { A = 0; B = 1; C = -1; }
  message All { ${fields.slice(0, -3).map(declared).join(' ')}
    oneof side { ${fields.slice(-3, -1).map(declared).join(' ')} } map<sint32, string> pairs = ${fields.length}; }`;
const gate = { requires: 'm', matches: 'POST /S/M', body: 'grpc', proto: 'a.proto', binds: [] };
const files = { ...skillFiles({ name: 's', hosts: ['a.test'], gates: { gate } }), 'a.proto': PROTO };
const schema = parseSkill('', files).operations[0].gate.request_schema;

const described = ({ type, isList, ...rest }) => ({
  ...rest,
  jsonName: rest.name,
  label: isList ? 3 : 1,
  type: Type[type.toUpperCase()] ?? (type === 'Kind' ? Type.ENUM : Type.MESSAGE),
  ...(!SCALAR_TYPES.includes(type) && { typeName: `.${type}` }),
});
const entry = [
  { name: 'key', type: 'sint32', number: 1 },
  { name: 'value', type: 'string', number: 2 },
];
const descriptor = create(FileDescriptorProtoSchema, {
  name: 'a.proto',
  syntax: 'proto3',
  enumType: [
    { name: 'Kind', value: Object.entries({ A: 0, B: 1, C: -1 }).map(([name, number]) => ({ name, number })) },
  ],
  messageType: [
    {
      name: 'All',
      field: fields.map(described),
      oneofDecl: [{ name: 'side' }],
      nestedType: [{ name: 'PairsEntry', field: entry.map(described), options: { mapEntry: true } }],
    },
  ],
});
const All = createFileRegistry(descriptor, () => undefined).getMessage('All');

const text = fc.string({ unit: 'binary', maxLength: 6 }).filter((each) => !each.startsWith('\uFEFF'));
const int32 = fc.integer();
const uint32 = fc.nat(2 ** 32 - 1);
const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
const uint64 = fc.bigInt(0n, 2n ** 64n - 1n);
const { All: messages } = fc.letrec((tie) => {
  // prettier-ignore
  const values = {
    int32, sint32: int32, sfixed32: int32, uint32, fixed32: uint32, int64, sint64: int64, sfixed64: int64, uint64,
    fixed64: uint64, double: fc.double(), float: fc.float(), bool: fc.boolean(), string: text,
    bytes: fc.uint8Array({ maxLength: 6 }), Kind: fc.integer({ min: -1, max: 3 }), All: tie('All'),
  };
  const members = All.fields.slice(0, -3).map(({ localName }, index) => {
    const { type, isList } = fields[index];
    return (isList ? fc.array(values[type], { maxLength: 2 }) : values[type]).map((value) => [localName, value]);
  });
  const side = fc.oneof(int32, text).map((value) => ({ case: typeof value === 'number' ? 'left' : 'right', value }));
  const others = [
    side.map((value) => ['side', value]),
    fc.tuple(fc.constant('pairs'), fc.dictionary(int32.map(String), text, { maxKeys: 3 })),
  ];
  return { All: fc.array(fc.oneof(...members, ...others), { maxLength: 6 }).map(Object.fromEntries) };
});
const encoded = messages.map((message) => Buffer.from(toBinary(All, create(All, message))));

/** Our reading in protobuf's own JSON, where a 64-bit number is text. */
function plain(json, name = '') {
  if (typeof json === 'string') return name.endsWith('64') ? json : JSON.parse(json);
  if (Array.isArray(json)) return json.map((item) => plain(item, name));
  return Object.fromEntries([...json].map(([key, value]) => [key, plain(value, name === 'pairs' ? '' : key)]));
}

/** Buf's JSON of a float has more digits than the float, and so may be past the largest that it reads back. */
const rounded = (key, value) =>
  key.endsWith('float') ? [value].flat().map((each) => Math.fround(Number(each))) : value;
const comparable = (json) => JSON.parse(JSON.stringify(json, rounded));

/** Buf writes no -0 where it would write no 0, though it reads one. */
function withoutLoneZeros(key, value) {
  return /^one_(float|double)$/.test(key) && value === 0 ? undefined : value;
}

function assertReadAlike(bytes, { fields: ours }) {
  const both = [plain(ours), toJson(All, fromBinary(All, bytes))];
  deepStrictEqual(...both.map((json) => comparable(JSON.parse(JSON.stringify(json, withoutLoneZeros)))));
}

await t.test('every message that Buf writes is read as Buf reads it', async (t) => {
  const property = fc.property(encoded, (bytes) => assertReadAlike(bytes, decodeMessage(bytes, schema)));
  await holdsForAll(t, property, 1000);
});

await t.test('a damaged message is rejected, or read as Buf reads it', async (t) => {
  const edit = fc.tuple(fc.noBias(fc.nat()), fc.nat(2), fc.oneof(fc.uint8Array({ maxLength: 2 }), encoded));
  const damaged = fc.tuple(encoded, fc.array(edit, { minLength: 1, maxLength: 2 })).map(([message, edits]) =>
    edits.reduce((bytes, [place, length, added]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + length)]);
    }, message),
  );
  await fuzz(t, damaged, 4000, (bytes) => {
    const decoded = unless(Refusal, () => decodeMessage(bytes, schema));
    if (decoded) assertReadAlike(bytes, decoded);
    return decoded !== undefined;
  });
});
