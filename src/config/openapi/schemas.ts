/** A schema → the values that it describes, under the names that a gate gives them. */
import { type Document, entriesOf, listOf, type Node } from './node.js';
import { oneLine } from './words.js';

export interface Field {
  name: string;
  /** The keys from the top of the body, or the parameter's name, down to it. */
  keys: string[];
  /** `unknown` is for what the document does not spell out, such as an object with any keys. A `choice` has a few values. */
  type: 'integer' | 'number' | 'choice' | 'scalar' | 'unknown';
  /** It and everything above it. */
  isRequired: boolean;
  description: string;
  /** The text values that the document gives for it, the likeliest first. */
  samples: string[];
}

export interface Walk {
  document: Document;
  unfollowed: Set<string>;
}

/** How a key follows its parent: `a.b` in JSON, and `a[b]` in a form or a query. */
export type Spelling = 'json' | 'form';

/** A few lines of references or aliases can describe billions of values. What lies past these stays undeclared. */
const [MAX_DEPTH, MAX_PLACES, MAX_PARTS] = [4, 400, 50];

interface Place extends Pick<Field, 'name' | 'keys' | 'isRequired'> {
  schemas: unknown[];
  above: Node[];
}

/** Breadth first, so that the values nearest the top come first and are the last to be left out. */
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

/** Every schema that a value may have to satisfy. A gate must be ready for any of the alternatives. */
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
  // A gate reads a lone value as a list of one, so a list stands for both.
  if (items.length > 0) return [{ name: `${name}[]`, keys, isRequired, schemas: items, above: within }];

  const members = new Map<string, unknown[]>();
  for (const part of parts) {
    for (const [key, schema] of entriesOf(part.properties).slice(0, MAX_PLACES)) {
      // A key that holds a name's own punctuation would be taken for some other field.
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

function fieldAt({ name, keys, isRequired }: Place, parts: Node[], hasMore: boolean): Field {
  const types = parts.flatMap(({ type }) => (typeof type === 'string' ? [type] : listOf(type).slice(0, 8)));
  const isOpen = hasMore || parts.length === 0 || types.includes('object') || types.includes('array');
  // Some APIs write a whole number as text, so that no JSON reader rounds it.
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
    description: oneLine(parts.find(({ description }) => description)?.description, 500),
    samples: samples.filter((sample) => typeof sample === 'string'),
  };
}
