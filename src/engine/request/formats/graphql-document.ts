/** Parses a GraphQL document, and picks the one operation in it that would run. */
import {
  type DefinitionNode,
  type DocumentNode,
  type FragmentDefinitionNode,
  Kind,
  Lexer,
  type OperationDefinitionNode,
  OperationTypeNode,
  parse,
  Source,
  TokenKind,
  visit,
} from 'graphql/language/index.js';
import { quoted, Refusal } from '../../refusal.js';
import { givenTwice, malformed } from '../body.js';
import { MAX_VALUES, pastLimit } from '../fields.js';

export const EXPECTED = 'a GraphQL request';

const MAX_NESTING = 64;
export const MAX_CHARACTERS = 2 ** 20;

/** Servers disagree on whether these end a line, and so on whether what follows is still a comment. */
const DOUBTFUL_LINE_END = /\r(?!\n)|[\0\u0085\u2028\u2029]/;

export interface Document {
  operation: OperationDefinitionNode;
  fragments: Map<string, FragmentDefinitionNode>;
  /** The text to send upstream. */
  source: string;
}

/**
 * What is left of the limits on parsing one request, including its whole batch. A variable counts each time that it is
 * used.
 */
export interface Budget {
  characters: number;
  values: number;
  argumentText: number;
}

export function newBudget(bodyLength: number): Budget {
  return { characters: MAX_CHARACTERS, values: MAX_VALUES, argumentText: bodyLength + MAX_CHARACTERS };
}

export function parseDocument(source: string, operationName: string | undefined, budget: Budget): Document {
  if ((budget.characters -= source.length) < 0) throw pastLimit(MAX_CHARACTERS, 'characters of GraphQL');
  if (DOUBTFUL_LINE_END.test(source)) throw malformed(EXPECTED, 'it has an unusual line end. Write that as an escape');

  const operations = new Map<string, OperationDefinitionNode>();
  const fragments = new Map<string, FragmentDefinitionNode>();
  for (const definition of parseWithin(source, budget).definitions) {
    if (definition.kind === Kind.OPERATION_DEFINITION) addOnce(operations, definition.name?.value ?? '', definition);
    else if (definition.kind === Kind.FRAGMENT_DEFINITION) addOnce(fragments, definition.name.value, definition);
    else throw malformed(EXPECTED, 'it holds a definition of a schema');
  }

  const all = [...operations.values()];
  const operation = operationName === undefined && all.length === 1 ? all[0] : operations.get(operationName ?? ' ');
  if (!operation) throw malformed(EXPECTED, 'its operationName does not pick one of its operations');
  // Remove a mutation that `operationName` did not pick, in case the server would run it anyway.
  const hasUnpickedMutation = all.some((each) => each !== operation && each.operation === OperationTypeNode.MUTATION);
  return { operation, fragments, source: hasUnpickedMutation ? sourceOf(operation, fragments, source) : source };
}

export function addOnce<T>(map: Map<string, T>, name: string, value: T): void {
  if (map.has(name)) throw givenTwice(name);
  map.set(name, value);
}

/**
 * The parser recurses, and keeps every token and comment. So run the lexer first, to limit both the depth and the
 * number of tokens.
 */
function parseWithin(text: string, budget: Budget): DocumentNode {
  try {
    const lexer = new Lexer(new Source(text));
    for (let depth = 0; lexer.advance().kind !== TokenKind.EOF;) {
      const { kind } = lexer.token;
      if (kind === TokenKind.BRACE_L || kind === TokenKind.BRACKET_L) depth++;
      if (kind === TokenKind.BRACE_R || kind === TokenKind.BRACKET_R) depth--;
      if (depth > MAX_NESTING) throw pastLimit(MAX_NESTING, 'levels of GraphQL');
      if (--budget.values < 0) throw pastLimit(MAX_VALUES, 'values');
    }
    return parse(text);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    // The parser's own message quotes the text, which may be a secret.
    const [at] = (error as { positions?: number[] }).positions ?? [];
    throw malformed(EXPECTED, `its query has a syntax error at character ${at}`);
  }
}

/** An operation and the fragments that it uses, each as it was written. */
function sourceOf(operation: DefinitionNode, fragments: Document['fragments'], source: string): string {
  const used = new Set([operation]);
  for (const definition of used) {
    visit(definition, { FragmentSpread: ({ name }) => void used.add(fragmentNamed(name.value, fragments)) });
  }
  return [...used].map(({ loc }) => source.slice(loc?.start, loc?.end)).join('\n');
}

export function fragmentNamed(name: string, fragments: Document['fragments']): FragmentDefinitionNode {
  const fragment = fragments.get(name);
  if (!fragment) throw malformed(EXPECTED, `it has no fragment ${quoted(name)}`);
  return fragment;
}
