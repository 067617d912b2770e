/** The text of an OpenAPI document → its data, with a way to follow the references that stay inside it. */
import { $RefParser } from '@apidevtools/json-schema-ref-parser';
import { CORE_SCHEMA, load, mergeTag, YAMLException } from 'js-yaml';
import { SetupError } from '../faults.js';
import { oneLine } from './words.js';

/** A mapping from a document. Nothing in it can be taken on trust. */
export type Node = Record<string, unknown>;

export interface Document {
  root: Node;
  /** The mapping that a value is or refers to. A reference that leads nowhere is added to `unfollowed`. */
  follow(value: unknown, unfollowed: Set<string>): Node | undefined;
}

/** Why an import cannot be made. `input` says which of the things that were given must change. */
export class ImportError extends SetupError {
  constructor(
    readonly input: string,
    message: string,
  ) {
    super(message);
  }
}

/** What pasting leaves in a file. The parser trips over these only further on, and blames something else. */
const SLIPS: [RegExp, string][] = [
  [/^```/, 'a Markdown fence surrounds it'],
  [/^[ \t]*\/\/ /m, 'neither has // comments'],
  [/^ *([\w"]+:)?\u00a0/m, 'a no-break space stands for a plain one'],
];

const NOTHING_OUTSIDE = { resolve: { external: false, file: false, http: false } } as const;

export async function readDocument(text: string): Promise<Document> {
  const root = requireOpenApi(parse(text));
  // Dereferencing the whole would fail on one broken reference among the responses, which no gate needs.
  const references = await $RefParser.resolve(root, NOTHING_OUTSIDE);
  const targetOf = (reference: string): Node | undefined => {
    try {
      const target = reference.startsWith('#') ? nodeOf(references.get(reference, NOTHING_OUTSIDE)) : undefined;
      return typeof target?.$ref === 'string' ? undefined : target;
    } catch {
      return undefined;
    }
  };

  const targets = new Map<string, Node | undefined>();
  return {
    root,
    follow(value, unfollowed) {
      const node = nodeOf(value);
      if (typeof node?.$ref !== 'string') return node;
      const { $ref, ...beside } = node;
      if (!targets.has($ref)) targets.set($ref, targetOf($ref));
      const target = targets.get($ref);
      if (!target) unfollowed.add(oneLine($ref, 120));
      if (!target || Object.keys(beside).length === 0) return target;
      // In 3.1 a schema may have properties both beside a reference and behind it.
      return { ...target, ...beside, allOf: [target, ...listOf(beside.allOf)] };
    },
  };
}

/** JSON is YAML too. The parser of the operator's files remembers every position, which is too slow for megabytes. */
function parse(text: string): unknown {
  try {
    return load(text, { schema: CORE_SCHEMA.withTags(mergeTag) });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const [slip, cause = oneLine(error.reason, 120)] = SLIPS.find(([pattern]) => pattern.test(text)) ?? [];
    const line = slip ? text.slice(0, text.search(slip)).split('\n').length : error.mark && error.mark.line + 1;
    throw notOpenApi(`it cannot be read as JSON or YAML (${cause}${line ? `, at line ${line}` : ''})`);
  }
}

function requireOpenApi(data: unknown): Node {
  const root = nodeOf(data) ?? {};
  if ('swagger' in root) throw notOpenApi('it is Swagger 2.0, so convert it first');
  if (!('openapi' in root)) throw notOpenApi('it has no "openapi" key at the top');
  // Without quotes, YAML reads 3.0 and 3.1 as numbers.
  const version = typeof root.openapi === 'number' ? root.openapi.toFixed(1) : oneLine(root.openapi, 20);
  if (!/^3\.[01](\.|$)/.test(version)) throw notOpenApi(`its version is "${version}"`);
  return root;
}

function notOpenApi(cause: string): ImportError {
  return new ImportError('document', `This is not an OpenAPI 3.0 or 3.1 document: ${cause}.`);
}

export function nodeOf(value: unknown): Node | undefined {
  return value !== null && typeof value === 'object' && !Array.isArray(value) ? (value as Node) : undefined;
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function entriesOf(value: unknown): [string, unknown][] {
  return Object.entries(nodeOf(value) ?? {});
}
