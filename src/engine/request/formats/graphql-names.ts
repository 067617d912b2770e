/**
 * Finds what the IDs in the response to a GraphQL query stand for. The agent chooses the response's keys, by aliases,
 * so the response means nothing by itself. Each key is traced back to the real field that the query put there.
 */
import type { FieldNode, OperationDefinitionNode } from 'graphql/language/index.js';
import type { GraphqlNames } from '../../gate.js';
import { Refusal } from '../../refusal.js';
import { stringOf } from '../fields.js';
import { type Json, parseJson } from '../json-text.js';
import { type Document, newBudget, parseDocument } from './graphql-document.js';
import { fieldsOf, resolver, type Resolver, type Selected } from './graphql-fields.js';

/** `{repository.owner}` is an argument of a field on the way to an object, and `{number}` is a field of that object. */
export const PLACEHOLDER = /\{(\w+(?:\.\w+)?)\}/;

/** A longer ID or name is left out whole, because a part of a name could mislead. */
const LONGEST = 200;

export type Named = [id: string, name: string];

/** Reads one value from an object in the response. */
type Getter = (object: unknown) => unknown;

/**
 * Returns a function that reads the names in the response to this request. Returns undefined if the request asks for
 * none, or leaves any doubt about its response, as a batch or a document with several operations does.
 */
export function namesReader(templates: GraphqlNames, body: string): ((response: unknown) => Named[]) | undefined {
  try {
    const request = parseJson(body);
    if (!(request instanceof Map)) return undefined;
    const [query, variables] = [request.get('query'), request.get('variables')];
    const budget = newBudget(body.length);
    const document = parseDocument((typeof query === 'string' && stringOf(query)) || '', undefined, budget);
    const argumentsOf = resolver(document, variables instanceof Map ? variables : new Map(), budget);
    const readers = Object.entries(templates).flatMap(
      ([path, template]) => readerAt(path.split('.'), template, document, argumentsOf) ?? [],
    );
    return readers.length > 0 ? (response) => readers.flatMap((read) => read(response)) : undefined;
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function readerAt(
  path: string[],
  template: string,
  document: Document,
  argumentsOf: Resolver,
): ((response: unknown) => Named[]) | undefined {
  const keys = ['data'];
  const given = new Map<string, Json>();
  let parent: OperationDefinitionNode | FieldNode = document.operation;
  for (const name of path) {
    const [only, rival] = sharingKeyWith(name, fieldsOf(parent, document));
    if (!only || rival || only.directives.length > 0) return undefined;
    keys.push(only.key);
    for (const [argument, value] of argumentsOf(only.field.arguments)) given.set(`${name}.${argument}`, value);
    parent = only.field;
  }

  const fields = fieldsOf(parent, document);
  const idOf = fieldGetter('id', fields);
  const parts = template.split(PLACEHOLDER).map((part, index): Getter => {
    if (index % 2 === 0) return () => part;
    return part.includes('.') ? constant(given.get(part)) : fieldGetter(part, fields);
  });
  return (response) =>
    keys
      .reduce((objects, key) => objects.flatMap((object) => memberOf(object, key) ?? []), [response])
      .flatMap((object): Named[] => {
        const [id, values] = [idOf(object), parts.map((partOf) => partOf(object))];
        const isWhole = values.every((value) => typeof value === 'string' || Number.isSafeInteger(value));
        if (typeof id !== 'string' || !isWhole) return [];
        const name = values.join('');
        return id.length <= LONGEST && name.length <= LONGEST ? [[id, name]] : [];
      });
}

/** The first field with this real name, and every other field that could put a value under the same key. */
function sharingKeyWith(name: string, fields: Selected[]): Selected[] {
  const key = fields.find(({ field }) => field.name.value === name)?.key;
  return fields.filter((each) => each.key === key);
}

/** A plain field may be selected several times, as it is by a fragment for each type of a union. */
function fieldGetter(name: string, fields: Selected[]): Getter {
  const sharing = sharingKeyWith(name, fields);
  const isPlain = ({ field, directives }: Selected): boolean =>
    field.name.value === name && !field.arguments?.length && directives.length === 0;
  const key = sharing.every(isPlain) ? sharing[0]?.key : undefined;
  return (object) => (key === undefined ? undefined : memberOf(object, key));
}

function constant(json: Json | undefined): Getter {
  const value: unknown = typeof json === 'string' ? JSON.parse(json) : undefined;
  return () => value;
}

function memberOf(object: unknown, key: string): unknown {
  return typeof object === 'object' && object !== null && Object.hasOwn(object, key)
    ? Reflect.get(object, key)
    : undefined;
}
