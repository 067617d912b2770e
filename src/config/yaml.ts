/** Parses the operator's YAML files, and reports each error with its line number. */
import {
  type ErrorCode,
  type Document,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  visit,
} from 'yaml';
import type { z } from 'zod';
import { type Fault, fault, Faults } from './errors.js';
import { describeIssue, plainErrors, UNKNOWN_KEYS_JOINT } from './value-schemas.js';

/** Parsed YAML that keeps each value's position, so that an error can name its line. */
export interface YamlFile {
  data: unknown;
  faultAt(path: PropertyKey[], cause: string): Fault;
  /** Returns a scalar as it was typed, such as `007` where the data has 7. */
  sourceAt(path: PropertyKey[]): string | undefined;
  parse<T>(schema: z.ZodType<T>): T;
}

/** `path` is the path that the message names, and `at` is the path that gives its line number. */
type LocatedIssue = { path: PropertyKey[]; message: string; at: PropertyKey[] };

type FaultOn = (node: Node, cause: string) => Faults;

/** Aliases are limited because the parser searches the whole document for each one. */
const MAX_ALIASES = 1000;
const MAX_DEPTH = 64;
const TOO_DEEP = `YAML may be nested at most ${MAX_DEPTH} levels deep`;

/** The parser's own messages use the specification's terms, and can quote the file, which may hold a secret. */
const MISTAKES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
  BAD_INDENT: 'this is not indented like the lines around it, or a bracket above it is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'a value that contains ": " needs quotes, or a line is indented too far',
  MISSING_CHAR: 'a closing quote or bracket, a comma, a colon or a space is missing',
  MULTILINE_IMPLICIT_KEY: 'each key needs a colon and then an ordinary space, on the same line',
  MULTIPLE_DOCS: 'a second document begins here; remove the ---',
  NON_STRING_KEY: 'a key must be text; a value that starts with { or [ may need quotes',
  TAB_AS_INDENT: 'indent with spaces, not tabs',
  TAG_RESOLVE_FAILED: 'a value that starts with ! needs quotes',
};
const UNREADABLE = 'this line cannot be read; check its indentation, quotes and brackets';

/** For frontmatter, `linesBefore` is the number of lines in the file above `source`. */
export function readYaml(file: string, source: string, linesBefore = 0): YamlFile {
  // The parser does not treat a lone CR as a line break, so it would read a file that starts with a comment as one
  // comment.
  const text = source.replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => linesBefore + lineCounter.linePos(offset).line;
  let document: Document;
  try {
    document = parseDocument(text, { lineCounter, prettyErrors: false, stringKeys: true, uniqueKeys: false });
  } catch (error) {
    // The parser collects syntax errors in a list. It throws only if it overflows the stack.
    throw error instanceof RangeError ? fault(file, lineAt(0), TOO_DEEP) : error;
  }
  const faultOn = (node: Node, cause: string): Faults => fault(file, lineAt(node.range?.[0] ?? 0), cause);
  checkSize(document, faultOn);

  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw fault(file, lineAt(problem.pos[0]), `broken YAML: ${MISTAKES[problem.code] ?? UNREADABLE}`);
  checkKeys(document, faultOn);

  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch {
    throw fault(file, lineAt(0), 'broken YAML: its aliases cannot be expanded; write the values out');
  }

  const faultAt = (path: PropertyKey[], cause: string): Fault => ({
    file,
    line: lineAt(offsetOf(document, path)),
    cause,
  });
  return {
    data,
    faultAt,
    sourceAt(path) {
      const node = document.getIn(path, true);
      return isScalar(node) ? node.source : undefined;
    },
    parse(schema) {
      const result = schema.safeParse(data, { error: plainErrors });
      if (result.success) return result.data;
      const faults = result.error.issues
        .flatMap((issue) =>
          issue.code === 'unrecognized_keys' ? eachUnknownKey(issue) : [{ ...issue, at: issue.path }],
        )
        .map((issue) => faultAt(issue.at, describeIssue(issue)));
      throw new Faults(faults.toSorted((a, b) => a.line - b.line));
    },
  };
}

/** Limits nesting and aliases. It must run first, because the later steps recurse or follow aliases. */
function checkSize(document: Document, faultOn: FaultOn): void {
  const anchors = new Set<string | undefined>();
  let aliases = 0;
  visit(document, {
    Value(_key, node, above) {
      if (above.filter(isCollection).length > MAX_DEPTH) throw faultOn(node, TOO_DEEP);
      anchors.add(node.anchor);
    },
    Alias(_key, alias) {
      if (!anchors.has(alias.source)) throw faultOn(alias, 'broken YAML: a value that starts with * needs quotes');
      if (++aliases > MAX_ALIASES) throw faultOn(alias, `a file may have at most ${MAX_ALIASES} aliases`);
    },
  });
}

/** Rejects duplicate keys. The parser's own check takes quadratic time. */
function checkKeys(document: Document, faultOn: FaultOn): void {
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) throw faultOn(key, `duplicate key "${String(key.value)}"`);
        seen.add(key.value);
      }
    },
  });
}

/**
 * Zod reports all of a mapping's unknown keys in one issue. This splits it, so that each key gets its own line number.
 */
function eachUnknownKey({ path, keys, message }: z.core.$ZodIssueUnrecognizedKeys): LocatedIssue[] {
  return message
    .split(UNKNOWN_KEYS_JOINT)
    .map((part, index) => ({ path, message: part, at: [...path, keys[index] ?? ''] }));
}

/** Returns the offset of the deepest part of `path` that exists in the document. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    const found: unknown = pair?.key ?? (isSeq(node) ? node.items[Number(step)] : undefined);
    if (!isNode(found)) break;
    offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : found;
  }
  return offset;
}
