/** Parses the text of an OpenAPI document, and follows the references that point inside it. */
import { $RefParser } from '@apidevtools/json-schema-ref-parser';
import { CORE_SCHEMA, load, mergeTag, YAMLException } from 'js-yaml';
import { shownUrl } from '../value-schemas.js';
import { type Document, ImportError, listOf, type Node, nodeOf } from './node.js';
import { fromSwagger } from './swagger.js';
import { oneLine } from './text.js';

const NOTHING_OUTSIDE = { resolve: { external: false, file: false, http: false } } as const;

export async function readDocument(text: string): Promise<Document> {
  const root = nodeOf(parse(text)) ?? {};
  const version = versionOf(root);
  const document = await withReferences(root);
  return version.startsWith('2') ? withReferences(fromSwagger(document)) : document;
}

async function withReferences(root: Node): Promise<Document> {
  // Follow references on demand. Resolving them all would fail on one broken reference in a response, which no gate
  // needs.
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
      if (!target) unfollowed.add(oneLine($ref.includes('://') ? shownUrl($ref) : $ref, 120));
      if (!target || Object.keys(beside).length === 0) return target;
      // In OpenAPI 3.1, a schema may have properties both next to a reference and in its target.
      return { ...target, ...beside, allOf: [target, ...listOf(beside.allOf)] };
    },
  };
}

/** Plain words for the parser's reasons, which use the specification's terms. */
const CAUSES: [reason: RegExp, cause: string][] = [
  [/input is empty/, 'it is empty'],
  [/duplicated mapping key/, 'a key is repeated'],
  [/single document/, 'it holds more than one document'],
  [/nesting|maxDepth/i, 'it is nested too deeply'],
  [/alias/i, 'an alias cannot be followed'],
  [/tag/, 'a value that starts with ! needs quotes'],
];

/**
 * Parses JSON too, since JSON is valid YAML. It uses js-yaml because the `yaml` package, which reads the operator's
 * files, tracks every position and is too slow for megabytes.
 */
function parse(text: string): unknown {
  try {
    return load(text, { schema: CORE_SCHEMA.withTags(mergeTag) });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = error.mark ? ` at line ${error.mark.line + 1}` : '';
    const [, cause = 'check the indentation, quotes and brackets'] =
      CAUSES.find(([reason]) => reason.test(error.reason)) ?? [];
    throw notOpenApi(`it cannot be read as JSON or YAML (${cause}${place})`);
  }
}

function versionOf(root: Node): string {
  const written = root.openapi ?? root.swagger;
  if (written === undefined) throw notOpenApi('it has no "openapi" or "swagger" key at the top');
  // Without quotes, YAML reads 2.0 and 3.1 as numbers.
  const version = typeof written === 'number' ? written.toFixed(1) : oneLine(written, 20);
  if (!/^(2\.0|3\.[012])(\.|$)/.test(version)) throw notOpenApi(`its version is "${version}"`);
  return version;
}

function notOpenApi(cause: string): ImportError {
  return new ImportError('document', `This is not an OpenAPI 3.0, 3.1, 3.2 or Swagger 2.0 document: ${cause}.`);
}
