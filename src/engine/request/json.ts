import { type BodyOperation, type BodyReader, malformed, utf8Of } from './body.js';
import { MAX_OPERATIONS, pastLimit } from './fields.js';
import { jsonOperation } from './json-fields.js';
import { itemsOf, type Json, type JsonObject, parseJson, textOf } from './json-text.js';

export const readJson: BodyReader = (bytes) => {
  const value = parseJson(utf8Of(bytes, 'JSON'));
  return {
    contentType: 'application/json',
    serialised: Buffer.from(textOf(value)),
    operations: () => batchOf(value).map(jsonOperation),
    ...(Array.isArray(value) && { whole: listOperation(value) }),
  };
};

/** One object, or a list of them. A list inside a list could hide an operation from everything but a lax server. */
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
