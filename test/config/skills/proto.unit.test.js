import { join } from 'node:path';
import t from 'tap';
import { Faults } from '#src/config/errors.js';
import { loadSkills } from '#src/config/skills/folder.js';
import { parseSkill } from '#src/config/skills/skill.js';
import { folderWith } from '../../support/folders.js';
import { fuzz, mutated, unless } from '../../support/fuzz.js';
import { BANK_PROTO, bankFiles, frame, GRPC, PAY } from '../../support/grpc-skill.js';
import { readerOf } from '../../support/reading.js';

const filesWith = (gate, files) => ({ ...bankFiles({ gates: { pay: { ...PAY, ...gate } } }), ...files });
const gateOf = (gate, files) => parseSkill('bank', filesWith(gate, files)).operations[0].gate;
const withProto = (text) => ({ 'bank.proto': text });
const BARE = { matches: 'POST /S/M', binds: [], free: [], numbers: [], amount: undefined, bands: undefined };
const SERVICE = 'service S { rpc M(R) returns (R); }';

await t.test('a mistake in a gRPC gate is reported with its cause', async (t) => {
  const binds = (...more) => ({ binds: [...PAY.binds, ...more] });
  for (const [gate, message] of [
    [{ proto: 'other.proto' }, /pay\.md:\d+: approval\.proto: there is no \.proto file "other\.proto"/],
    [{ proto: '../bank/bank.proto' }, /there is no \.proto file/],
    [{ proto: undefined }, /grpc needs proto/],
    [{ body: 'json' }, /needs body: grpc/],
    [{ matches: 'POST /bank.v1.Bank/Pai' }, /no method \/bank\.v1\.Bank\/Pai\. The closest is \/bank\.v1\.Bank\/Pay/],
    [{ matches: 'POST /bank.v1.Bank/*' }, /must name one gRPC method/],
    [{ matches: 'POST /bank.v1.Bank/Chat' }, /Chat takes a stream of messages.*body: unread/],
    [binds('dryRun'), /Payment has no field "dryRun": the closest to dryRun is dry_run/],
    [binds('lines.sku'), /lines is a list, so write lines\[\]/],
    [binds('codes'), /write "codes\[\]"/],
    [{ free: ['memo'] }, /no field "memo"/],
    [{ numbers: ['pence', 'payee'] }, /"payee" is not a number/],
    [{ when: { speed: 1 } }, /must be one of NORMAL, URGENT/],
    [{ when: { dry_run: 'false' } }, /must be true or false/],
  ]) {
    t.throws(() => gateOf(gate), message);
  }
});

await t.test('a mistake in a .proto file is reported with its file', async (t) => {
  for (const [from, to, message] of [
    ['service', 'import "a/money.proto";\nservice', /bank\.proto:4: imports "a\/money\.proto", which is not in/],
    ['service', 'import "../../etc/x.proto";\nservice', /imports "\.\.\/\.\.\/etc\/x\.proto", which is not in/],
    ['pence = 2', 'pence 2', /bank\.proto:19: is not a valid \.proto file/],
    [/NORMAL = 0;\s+URGENT = 1;/, '', /approval\.proto: Payment uses an enum that has no values/],
    ['Speed speed', 'Sped speed', /bank\.proto:1: .*Sped/],
  ]) {
    t.throws(() => gateOf({}, withProto(BANK_PROTO.replace(from, to))), message);
  }
});

await t.test("the gate's key follows the request's types, and nothing else in the file", async (t) => {
  const keyWith = (from, to) => gateOf({}, withProto(BANK_PROTO.replaceAll(from, to))).key;
  const { key } = gateOf({});
  t.not(keyWith('int64 pence = 2', 'int64 pence = 20'), key);
  t.not(keyWith('int32 count', 'sint32 count'), key);
  t.not(keyWith('URGENT = 1', 'URGENT = 2'), key);
  t.equal(keyWith('string text = 1;', 'bytes text = 2; // changed'), key);
  t.equal(keyWith('Line', 'Item'), key);
  t.equal(gateOf({ proto: './v1/b.proto' }, { 'v1/b.proto': BANK_PROTO }).key, key);
});

await t.test('a .proto file reads alike however it was saved', async (t) => {
  const commented = `// A comment.\n${BANK_PROTO}`;
  for (const saved of [
    `\uFEFF${commented.replaceAll('\n', '\r\n')}`,
    commented.replaceAll('\n', '\r'),
    Buffer.from(`// caf\xe9\n${BANK_PROTO}`, 'latin1'),
    `${'// A long file.\n'.repeat(70_000)}${BANK_PROTO}`,
  ]) {
    const files = Object.entries(filesWith({}, withProto(saved))).map(([path, text]) => [join('bank', path), text]);
    t.equal(loadSkills(folderWith(Object.fromEntries(files)))[0].operations[0].gate.key, gateOf({}).key);
  }
});

const GOOGLE_STYLE = `syntax = "proto3";
package acme.v1;
import "acme/type/money.proto";
import "google/api/annotations.proto";
import "google/api/field_behavior.proto";
import "google/protobuf/descriptor.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
option java_package = "com.acme.v1";
extend google.protobuf.FieldOptions { string unit = 50000; }
service Orders {
  option (google.api.default_host) = "acme.example.com";
  rpc Create(Order) returns (Order) {
    option (google.api.http) = { post: "/v1/{parent=a/*}/orders" body: "*" additional_bindings { get: "/b" } };
  }
}
message Other { message Part { int32 wrong = 1; } }
message Part { string right = 1; }
message Order {
  type.Money price = 1 [(google.api.field_behavior) = REQUIRED, (unit) = "x"];
  google.protobuf.Timestamp at = 2;
  google.protobuf.Struct extra = 3;
  Part part = 4;
  reserved 5 to 9;
}`;
const MONEY = 'syntax = "proto3"; package acme.type; import "acme/v1/o.proto"; message Money { int64 units = 2; }';
const ORDER = { ...BARE, matches: 'POST /acme.v1.Orders/Create', proto: 'protos/acme/v1/o.proto' };
const orderFiles = (text) => ({ 'protos/acme/v1/o.proto': text, 'protos/acme/type/money.proto': MONEY });

await t.test('imports, well-known types and options load', async (t) => {
  const binds = ['price.units', 'at.seconds', 'at.nanos', 'extra.fields.k.string_value', 'part.right'];
  const r = readerOf({ files: filesWith({ ...ORDER, binds }, orderFiles(GOOGLE_STYLE)) });
  const message = frame('0a02 1005 1202 0807 1a0a 0a08 0a016b 1203 1a0176 2203 0a0170');
  t.strictSame(Object.values(r.bound(ORDER.matches, message, GRPC)), [5, 7, 0, 'v', 'p']);
});

await t.test('well-known files that import others load, with their own names for fields', async (t) => {
  const proto = `syntax = "proto3"; import "google/protobuf/api.proto"; import "google/protobuf/type.proto"; ${SERVICE}
    message R { google.protobuf.Method method = 1; }`;
  const r = readerOf({ files: filesWith({ ...BARE, binds: ['method.request_type_url'] }, withProto(proto)) });
  t.strictSame(r.bound(BARE.matches, frame('0a03 120161'), GRPC), { 'method.request_type_url': 'a' });
});

await t.test("a oneof's member that is left out stays absent, even if it declares a default", async (t) => {
  const proto = `syntax = "proto2"; ${SERVICE} message R { oneof limit { int32 most = 1 [default = 5]; bool all = 2; } }`;
  const r = readerOf({ files: filesWith({ ...BARE, binds: ['most', 'all'] }, withProto(proto)) });
  t.strictSame(r.bound(BARE.matches, frame('1001'), GRPC), { all: true });
});

await t.test('proto2 has declared defaults, required fields and closed enums', async (t) => {
  const proto = `syntax = "proto2"; ${SERVICE} enum Role { ADMIN = 1; USER = 2; }
    message R { required int32 id = 1; optional int32 most = 2 [default = 100]; optional Role role = 3;
      optional bool plain = 4; optional group G = 5 { optional int32 x = 1; } extensions 10 to 20; }
    extend R { optional int32 more = 10; }`;
  const r = readerOf({ files: filesWith({ ...BARE, binds: ['id', 'most', 'role', 'plain'] }, withProto(proto)) });
  t.strictSame(r.bound(BARE.matches, frame('0800'), GRPC), { id: 0, most: 100, role: 'ADMIN' });
  t.strictSame(r.undeclared(BARE.matches, frame('0800 5001'), GRPC), { '#10': 1 });
  const rejected = ['', '0800 1803', '0800 2b 2c', '0800 2a00'].map((each) => frame(each));
  r.each(t, 'malformed_body', BARE.matches, rejected, GRPC);
});

await t.test('a declared default is read as bytes, however it is escaped', async (t) => {
  const proto = String.raw`syntax = "proto2"; ${SERVICE} message R { /* it's */ optional bytes raw = 1 [default = 'é\377\xfe' "\\u0041"];
    optional string text = 2 [default = "\303\251é\u00e9\U0001F600//"]; }`;
  const r = readerOf({ files: filesWith({ ...BARE, binds: ['raw', 'text'] }, withProto(proto)) });
  const raw = Buffer.from('\xc3\xa9\xff\xfe\\u0041', 'latin1').toString('base64');
  t.strictSame(r.bound(BARE.matches, frame(''), GRPC), { raw, text: 'ééé😀//' });
});

await t.test("an edition's features say which fields have presence", async (t) => {
  const proto = `edition = "2023"; ${SERVICE} message R { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`;
  const r = readerOf({ files: filesWith({ ...BARE, binds: ['a', 'b'] }, withProto(proto)) });
  t.strictSame(r.bound(BARE.matches, frame(''), GRPC), { b: 0 });
});

await t.test('a damaged .proto file loads or gives a fault', async (t) => {
  const pieces = ['{', '}', ';', '"', '.', '=', '0', 'stream ', 'repeated ', 'enum E {}', 'Order', 'Part', '//', '/*'];
  const load = (text) => unless(Faults, () => gateOf(ORDER, orderFiles(text))) !== undefined;
  await fuzz(t, mutated([GOOGLE_STYLE], pieces), 200, load);
});
