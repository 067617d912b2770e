/** Parses a JSON body, which is one operation or a batch of them. */
import { type BodyOperation, type BodyReader, malformed, type ParsedBody, plainTypeOf, utf8Of } from '../body.js';
import { MAX_OPERATIONS, pastLimit } from '../fields.js';
import { itemsOf, type Json, type JsonObject, parseJson, textOf } from '../json-text.js';
import { jsonOperation } from './json-fields.js';

/**
 * Some servers choose a parser by the start of the Content-Type, so a `+json` type must not start like another
 * format's. JSON is also YAML, and Kubernetes clients send it under a YAML type that asks for a server-side apply.
 */
const JSON_TYPE = /^application\/(json|apply-patch\+yaml|x-amz-json-[\d.]+|(?!x-www-form|xml)[\w.+-]+\+json)$/;

export const readJson: BodyReader = (bytes) => {
  const { value, contentType, serialise, isPlainUnder } = parseJsonBody(bytes, 'JSON');
  return {
    contentType,
    serialise,
    isPlainUnder,
    operations: () => batchOf(value).map(jsonOperation),
    ...(Array.isArray(value) && { whole: listOperation(value) }),
  };
};

/**
 * Some servers compare keys before decoding them, so a body with an escape in a key is not plain, and is serialised
 * again.
 */
export function parseJsonBody(bytes: Buffer, expected: string): Omit<ParsedBody, 'operations'> & { value: Json } {
  let hasEscapedKey = false;
  const value = parseJson(utf8Of(bytes, expected), () => (hasEscapedKey = true));
  return {
    value,
    contentType: 'application/json',
    serialise: () => Buffer.from(textOf(value)),
    isPlainUnder: (contentType) => !hasEscapedKey && JSON_TYPE.test(plainTypeOf(contentType) ?? ''),
  };
}

/**
 * Accepts one object, or a list of objects. A nested list could hide an operation that a lax server would still run.
 */
export function batchOf(value: Json): JsonObject[] {
  const items = itemsOf(value);
  if (items.length > MAX_OPERATIONS) throw pastLimit(MAX_OPERATIONS, 'operations');
  if (items.every((item) => item instanceof Map)) return items;
  throw malformed('a JSON object', 'it is not');
}

function listOperation(list: Json[]): BodyOperation {
  const operation = jsonOperation(list);
  return {
    ...operation,
    size: list.length,
    valuesFor(gate) {
      if (![...gate.binds, ...gate.free].some((name) => name.startsWith('[]'))) {
        throw malformed('a JSON object', 'it is a list');
      }
      return operation.valuesFor(gate);
    },
  };
}
