/** Finds a method in parsed `.proto` files, and keeps of them only the types that its request can hold. */
import type { Enum, Field, MapField, Method, Namespace, ReflectionObject, Root, Type } from 'protobufjs';
import { type ProtoEnum, type ProtoField, type ProtoSchema, type ScalarType } from '../../../engine/proto-schema.js';
import { jsonOfDouble, jsonOfFloat, SCALARS } from '../../../engine/request/formats/protobuf/scalars.js';
import { bytesOfString, protobuf } from './files.js';

/** Every method, by its path: `/package.Service/Method`. */
export function methodsIn(namespace: Namespace | Root): [path: string, method: Method][] {
  const { Namespace, Service } = protobuf();
  return namespace.nestedArray.flatMap((each): [string, Method][] => {
    if (each instanceof Service) return each.methodsArray.map((one) => [`/${each.fullName.slice(1)}/${one.name}`, one]);
    return each instanceof Namespace ? methodsIn(each) : [];
  });
}

export function schemaOf(method: Method): ProtoSchema {
  const types = [(typeNamed(method.requestType, method.parent!) ?? method.resolvedRequestType) as Type];
  const enums: Enum[] = [];
  const placeOf = <T>(list: T[], item: T): number => (list.includes(item) ? list.indexOf(item) : list.push(item) - 1);

  const fieldOf = (field: Field): ProtoField => {
    const target = field.resolvedType && (typeNamed(field.type, field.parent!) ?? field.resolvedType);
    const isMessage = target instanceof protobuf().Type;
    const isOne = !field.repeated && !field.map;
    const declared = isOne && !isMessage ? declaredDefault(field, target) : undefined;
    return {
      number: field.id,
      name: field.protoName ?? field.name,
      type: !target
        ? (field.type as ScalarType)
        : !isMessage
          ? 'enum'
          : field.delimited && !field.map
            ? 'group'
            : 'message',
      ...(target && { index: isMessage ? placeOf(types, target) : placeOf(enums, target) }),
      ...(field.repeated && { repeated: true }),
      ...(field.map && { key: (field as unknown as MapField).keyType as ScalarType }),
      ...(field.partOf && field.partOf.oneof.length > 1 && { oneof: field.partOf.name }),
      ...(isOne && field.required && { required: true }),
      ...(isOne && !isMessage && !field.hasPresence && { implicit: true }),
      ...(declared !== undefined && { default: declared }),
    };
  };

  const messages: ProtoField[][] = [];
  // `fieldOf` adds to `types` on the way. An extension is left out, so it reads as an unknown field.
  for (const { fieldsArray } of types) {
    const own = fieldsArray.filter(({ declaringField }) => !declaringField);
    messages.push(own.toSorted((a, b) => a.id - b.id).map(fieldOf));
  }
  return { messages, enums: enums.map(enumOf) };
}

/** Looks from the innermost scope outwards, as protoc does. The parser's own look-up may prefer a type of another scope. */
function typeNamed(name: string, scope: Namespace): Type | Enum | undefined {
  const { Enum, Namespace, Type } = protobuf();
  if (name.startsWith('.')) return typeNamed(name.slice(1), scope.root);
  const found = name
    .split('.')
    .reduce<ReflectionObject | null>((at, step) => (at instanceof Namespace ? at.get(step) : null), scope);
  if (found instanceof Type || found instanceof Enum) return found;
  return scope.parent ? typeNamed(name, scope.parent) : undefined;
}

/** The parser has no public way to ask this. */
function isClosed(target: Enum): boolean {
  return (target as unknown as Record<'_features', { enum_type: string }>)['_features'].enum_type === 'CLOSED';
}

function enumOf(target: Enum): ProtoEnum {
  const numbers = [...new Set(Object.values(target.values))];
  return {
    values: numbers.map((number) => [number, target.valuesById[number]!]),
    ...(isClosed(target) && { closed: true }),
  };
}

/** A closed enum's first value is its default, and is often a real choice where an open enum has "unspecified". */
function declaredDefault({ type, options, partOf }: Field, target: Enum | null): string | undefined {
  const written = options?.['default'] as string | number | boolean | undefined;
  if (target) {
    const name = written ?? (isClosed(target) && !partOf ? Object.keys(target.values)[0] : undefined);
    return name === undefined ? undefined : JSON.stringify(target.valuesById[target.values[String(name)]!] ?? null);
  }
  if (written === undefined) return undefined;
  if (type === 'string' || type === 'bytes') {
    const bytes = bytesOfString(String(written));
    return type === 'string' ? JSON.stringify(bytes.toString()) : SCALARS.bytes.read(bytes);
  }
  if (type === 'float') return jsonOfFloat(Math.fround(Number(written)));
  if (type === 'double') return jsonOfDouble(Number(written));
  // The parser rounds a larger number. Null fails every test.
  return typeof written === 'number' && !Number.isSafeInteger(written) ? 'null' : String(written);
}
