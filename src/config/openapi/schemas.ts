/** Flattens a JSON Schema into a list of fields, named as a gate would name them. */
import { type Document, entriesOf, listOf, type Node } from './node.js';
import { oneLine } from './text.js';

export interface Field {
  name: string;
  /** The keys that lead to the field, starting from the top of the body or from the parameter's name. */
  keys: string[];
  /**
   * `unknown` means that the document does not specify it, as with an object that takes any keys. `choice` means one of
   * a few values.
   */
  type: 'integer' | 'number' | 'choice' | 'scalar' | 'unknown';
  /** True only if the field and all its parents are required. */
  isRequired: boolean;
  description: string;
  /** The string values that the document gives for the field, the most likely first. */
  samples: string[];
  /** Set for a file in a multipart body. */
  isFile?: boolean | undefined;
}

export interface Walk {
  document: Document;
  unfollowed: Set<string>;
}

/** How a nested key is written: `a.b` in JSON, and `a[b]` in a form or a query. */
export type Spelling = 'json' | 'form';

/** A few lines of references or aliases can describe billions of values. Fields beyond these limits stay undeclared. */
const [MAX_DEPTH, MAX_PLACES, MAX_PARTS] = [4, 400, 50];

interface Place extends Pick<Field, 'name' | 'keys' | 'isRequired'> {
  schemas: unknown[];
  above: Node[];
}

/** Walks breadth first, so that top-level fields come first and the limits drop the deepest ones. */
export function fieldsOf(walk: Walk, top: Omit<Place, 'above'>, spelling: Spelling): Field[] {
  const fields: Field[] = [];
  const places: Place[] = [{ ...top, above: [] }];
  for (const place of places) {
    const parts = partsOf(walk, place.schemas);
    const isCyclic = parts.some((part) => (part.properties || part.items) && place.above.includes(part));
    const below = placesBelow(place, parts, spelling);
    if (below.length === 0 || isCyclic || place.keys.length >= MAX_DEPTH || places.length >= MAX_PLACES) {
      fields.push(fieldAt(place, parts, below.length > 0));
    } else places.push(...below.slice(0, MAX_PLACES - places.length));
  }
  return fields.filter(({ name }) => name !== '');
}

/** Collects every schema that a value may have to satisfy, because a gate must handle any of the alternatives. */
function partsOf({ document, unfollowed }: Walk, schemas: unknown[]): Node[] {
  const parts = new Set<Node>();
  const waiting = schemas.slice(0, MAX_PARTS);
  for (const schema of waiting) {
    const part = document.follow(schema, unfollowed);
    if (!part || parts.has(part)) continue;
    parts.add(part);
    const inner = [part.allOf, part.oneOf, part.anyOf].flatMap((list) => listOf(list).slice(0, MAX_PARTS));
    waiting.push(...inner.slice(0, MAX_PARTS - waiting.length));
  }
  return [...parts];
}

function placesBelow({ name, keys, isRequired, above }: Place, parts: Node[], spelling: Spelling): Place[] {
  const within = [...above, ...parts];
  const items = parts.flatMap((part) => (part.items ? [part.items] : []));
  // A gate reads a single value as a list of one, so the list's name works for both.
  if (items.length > 0) return [{ name: `${name}[]`, keys, isRequired, schemas: items, above: within }];

  const members = new Map<string, unknown[]>();
  for (const part of parts) {
    for (const [key, schema] of entriesOf(part.properties).slice(0, MAX_PLACES)) {
      // Skip a key that contains the punctuation of field names, because it would be mistaken for another field.
      const canBeSent = (schema as Node | null)?.readOnly !== true;
      const canBeNamed = spelling === 'form' ? /^[^:*]+$/.test(key) : /^[^:.[\]]+$/.test(key);
      if (canBeSent && canBeNamed) members.set(key, [...(members.get(key) ?? []), schema]);
    }
  }
  return [...members].map(([key, schemas]) => ({
    name: name === '' ? key : spelling === 'json' || name.endsWith('[]') ? `${name}.${key}` : `${name}[${key}]`,
    keys: [...keys, key],
    isRequired: isRequired && parts.some(({ required }) => listOf(required).includes(key)),
    schemas,
    above: within,
  }));
}

/** Swagger 2, OpenAPI 3.0 and OpenAPI 3.1 each say it in their own way. */
function describesFile({ type, format, contentMediaType, contentEncoding }: Node): boolean {
  return type === 'file' || format === 'binary' || (contentMediaType !== undefined && contentEncoding === undefined);
}

function fieldAt({ name, keys, isRequired }: Place, parts: Node[], hasMore: boolean): Field {
  const types = parts.flatMap(({ type }) => (typeof type === 'string' ? [type] : listOf(type).slice(0, 8)));
  const isOpen = hasMore || parts.length === 0 || types.includes('object') || types.includes('array');
  // Some APIs send an integer as a string, so that no JSON parser rounds it.
  if (parts.some(({ format }) => typeof format === 'string' && /^u?int\d*$/.test(format)))
    types.splice(0, Infinity, 'integer');
  const numeric = (['number', 'integer'] as const).find((type) => types.includes(type));
  const isChoice = types.includes('boolean') || parts.some((part) => listOf(part.enum).some((each) => each !== ''));
  const samples = parts.flatMap((part) => [
    part.const,
    part.default,
    part.example,
    listOf(part.examples)[0],
    listOf(part.enum)[0],
  ]);
  return {
    name,
    keys,
    type: isOpen ? 'unknown' : (numeric ?? (isChoice ? 'choice' : 'scalar')),
    isRequired,
    ...(parts.some(describesFile) && { isFile: true }),
    description: oneLine(parts.find(({ description }) => description)?.description, 500),
    samples: samples.filter((sample) => typeof sample === 'string'),
  };
}
