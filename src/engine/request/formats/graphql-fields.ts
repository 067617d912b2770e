/** Lists the fields that a GraphQL selection asks for, through its fragments, and resolves their arguments. */
import {
  type ArgumentNode,
  type DirectiveNode,
  type FieldNode,
  Kind,
  type ObjectFieldNode,
  type OperationDefinitionNode,
  type SelectionSetNode,
  type ValueNode,
} from 'graphql/language/index.js';
import { quoted } from '../../refusal.js';
import { givenTwice, malformed } from '../body.js';
import { MAX_OPERATIONS, MAX_VALUES, pastLimit } from '../fields.js';
import type { Json, JsonObject } from '../json-text.js';
import { addOnce, type Budget, type Document, EXPECTED, fragmentNamed, MAX_CHARACTERS } from './graphql-document.js';
import { rejectCaseDuplicates } from './json-fields.js';

/**
 * These directives are ignored, so a field that they skip is still gated. Any other directive might change what the
 * field does.
 */
const CONDITIONS = ['skip', 'include'];

export interface Selected {
  field: FieldNode;
  /** Where the response has the field's value: under its alias, or else its name. */
  key: string;
  /** The unknown directives on the field, on the fragments around it, and on its parent. */
  directives: DirectiveNode[];
}

export function fieldsOf(parent: OperationDefinitionNode | FieldNode, { fragments }: Document): Selected[] {
  const fields: Selected[] = [];
  const spread = new Set<string>();
  let visited = 0;

  const collect = (set: SelectionSetNode | undefined, around: DirectiveNode[]): void => {
    for (const selection of set?.selections ?? []) {
      if (++visited > MAX_OPERATIONS) throw pastLimit(MAX_OPERATIONS, 'operations');
      const directives = [...around, ...unknownAmong(selection.directives)];
      if (selection.kind === Kind.INLINE_FRAGMENT) {
        collect(selection.selectionSet, directives);
      } else if (selection.kind === Kind.FRAGMENT_SPREAD) {
        if (spread.has(selection.name.value)) throw givenTwice(`...${selection.name.value}`);
        spread.add(selection.name.value);
        const fragment = fragmentNamed(selection.name.value, fragments);
        collect(fragment.selectionSet, [...directives, ...unknownAmong(fragment.directives)]);
      } else {
        fields.push({ field: selection, key: (selection.alias ?? selection.name).value, directives });
      }
    }
  };
  collect(parent.selectionSet, unknownAmong(parent.directives));
  return fields;
}

function unknownAmong(directives: readonly DirectiveNode[] = []): DirectiveNode[] {
  return directives.filter(({ name }) => !CONDITIONS.includes(name.value));
}

type Members = readonly (ArgumentNode | ObjectFieldNode)[];
export type Resolver = (members?: Members) => JsonObject;

/**
 * Returns a function that turns arguments into JSON. It omits an argument whose variable has no value, as a server
 * does.
 */
export function resolver({ operation }: Document, given: JsonObject, budget: Budget): Resolver {
  const defaults = new Map<string, ValueNode | undefined>();
  for (const { variable, defaultValue } of operation.variableDefinitions ?? []) {
    addOnce(defaults, variable.name.value, defaultValue);
  }
  // A server that ignores case would use an extra `ID` in place of an `id` that was left out.
  rejectCaseDuplicates(new Map([...defaults.keys(), ...given.keys()].map((name) => [name, ''])));

  const charge = (text: string): void => {
    if (--budget.values < 0) throw pastLimit(MAX_VALUES, 'values');
    if ((budget.argumentText -= text.length) < 0)
      throw pastLimit(MAX_CHARACTERS, 'characters in repeats of a variable');
  };
  const chargeAll = (value: Json): void => {
    if (typeof value === 'string') return charge(value);
    for (const [key, member] of value.entries()) {
      charge(String(key));
      chargeAll(member);
    }
  };

  const variable = (name: string): Json | undefined => {
    if (!defaults.has(name)) throw malformed(EXPECTED, `it does not define the variable ${quoted(name)}`);
    const [value, fallback] = [given.get(name), defaults.get(name)];
    if (value === undefined) return fallback && valueOf(fallback);
    chargeAll(value);
    return value;
  };

  const valueOf = (node: ValueNode): Json | undefined => {
    charge('value' in node ? String(node.value) : '');
    if (node.kind === Kind.VARIABLE) return variable(node.name.value);
    if (node.kind === Kind.LIST) return node.values.map((item) => valueOf(item) ?? 'null');
    if (node.kind === Kind.OBJECT) return membersOf(node.fields);
    if (node.kind === Kind.NULL) return 'null';
    return node.kind === Kind.STRING || node.kind === Kind.ENUM ? JSON.stringify(node.value) : String(node.value);
  };

  const membersOf = (members: Members = []): JsonObject => {
    const values = new Map<string, Json | undefined>();
    charge('');
    for (const { name, value } of members) {
      charge(name.value);
      addOnce(values, name.value, valueOf(value));
    }
    return new Map([...values].filter((entry): entry is [string, Json] => entry[1] !== undefined));
  };
  return membersOf;
}
