/** Lists a mutation's root fields with their arguments resolved, whatever aliases, fragments or variables wrap them. */
import { OperationTypeNode } from 'graphql/language/index.js';
import type { BodyOperation } from '../body.js';
import type { JsonObject } from '../json-text.js';
import { addOnce, type Budget, type Document } from './graphql-document.js';
import { fieldsOf, resolver, type Selected } from './graphql-fields.js';
import { jsonOperation } from './json-fields.js';

/** The field that holds the mutation's name, for `when`. The other fields are its arguments. */
export const MUTATION_FIELD = 'mutation';

export function mutationsOf(document: Document, given: JsonObject, budget: Budget): BodyOperation[] {
  if (document.operation.operation !== OperationTypeNode.MUTATION) return [];
  const membersOf = resolver(document, given, budget);
  const roots = new Map<string, Selected>();
  for (const root of fieldsOf(document.operation, document)) {
    // A strict server runs two fields with the same name as one mutation, and a lax server runs both.
    if (root.field.name.value !== '__typename') addOnce(roots, root.key, root);
  }
  return [...roots.values()].map(({ field, directives }) => {
    const value: JsonObject = new Map([[MUTATION_FIELD, JSON.stringify(field.name.value)]]);
    for (const [name, argument] of membersOf(field.arguments)) addOnce(value, name, argument);
    for (const each of directives) addOnce(value, `@${each.name.value}`, membersOf(each.arguments));
    return jsonOperation(value);
  });
}
