import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import type { z } from 'zod';
import { type Fault, fault, Faults } from './faults.js';
import { describeIssue, plainErrors } from './shapes.js';

/** YAML that remembers where each value stood, so that a fault can name its line. */
export interface YamlFile {
  data: unknown;
  faultAt(path: PropertyKey[], cause: string): Fault;
  parse<T>(schema: z.ZodType<T>): T;
}

/** `linesBefore` counts the file's lines above `text`, for frontmatter. */
export function readYaml(file: string, text: string, linesBefore = 0): YamlFile {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => linesBefore + lineCounter.linePos(offset).line;
  const document = parseDocument(text, { lineCounter, prettyErrors: false, stringKeys: true });

  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const key = /^[^:\n]*/.exec(text.slice(problem.pos[0]))?.[0];
    const cause = problem.code === 'DUPLICATE_KEY' ? `duplicate key "${key}"` : `broken YAML: ${problem.message}`;
    throw fault(file, lineAt(problem.pos[0]), cause);
  }

  let data: unknown;
  try {
    data = document.toJS() ?? {};
  } catch (error) {
    const cause = `broken YAML: ${(error as Error).message}. A value that starts with * needs quotes`;
    throw fault(file, lineAt(Math.max(0, text.search(/(?<=[\s[,])\*/))), cause);
  }

  const faultAt = (path: PropertyKey[], cause: string): Fault => ({
    file,
    line: lineAt(offsetOf(document, path)),
    cause,
  });
  return {
    data,
    faultAt,
    parse(schema) {
      const result = schema.safeParse(data, { error: plainErrors });
      if (result.success) return result.data;
      const faults = result.error.issues.map((issue) =>
        faultAt([...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys : [])], describeIssue(issue)),
      );
      throw new Faults(faults.toSorted((a, b) => a.line - b.line));
    },
  };
}

/** Where the last step of `path` that exists begins. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    const found: unknown = pair?.key ?? (isSeq(node) ? node.items[Number(step)] : undefined);
    if (!isNode(found)) break;
    offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : found;
  }
  return offset;
}
