/** Adds items to lists in the configuration's text, and keeps its comments, indentation and line endings. */
import { isDeepStrictEqual } from 'node:util';
import { type Document, isAlias, isMap, isNode, isSeq, parseDocument, YAMLMap, type YAMLSeq } from 'yaml';
import { SetupError } from '../errors.js';

export interface Addition {
  /** The keys that lead to a list. Missing ones are created. */
  path: string[];
  items: string[];
}

const BOM = '\uFEFF';

export function withAdditions(source: string, additions: Addition[]): string {
  const text = source.replace(BOM, '').replace(/\r\n?/g, '\n');
  const document: Document = parseDocument(text, { stringKeys: true });
  // Through JSON, so that an anchor and its aliases are separate copies.
  const expected = JSON.parse(JSON.stringify(document.toJS() ?? {})) as Record<string, unknown>;
  if (!isMap(document.contents)) document.contents = new YAMLMap();
  for (const addition of additions) {
    addToDocument(document, addition);
    addToData(expected, addition);
  }

  const edited = document.toString({
    flowCollectionPadding: false,
    lineWidth: 0,
    indent: /^\w+:.*\n(?:[ ]*(?:#.*)?\n)*( +)\w/m.exec(text)?.[1]?.length ?? 2,
    indentSeq: !/^( *)\w+:.*\n\1- /m.test(text),
  });
  if (!isDeepStrictEqual(parseDocument(edited, { stringKeys: true }).toJS(), expected)) {
    const lines = additions.map(({ path, items }) => `  ${path.join('.')}: ${items.join(', ')}`);
    const cause = 'A YAML anchor or merge shares these lists, so adding to them would change something else too';
    throw new SetupError(`${cause}. Write them out in full, and try again. The draft adds:\n${lines.join('\n')}`);
  }
  const ending = /\r\n?|\n/.exec(source)?.[0] ?? '\n';
  return (source.startsWith(BOM) ? BOM : '') + edited.replaceAll('\n', ending);
}

function addToDocument(document: Document, { path, items }: Addition): void {
  let parent = document.contents as YAMLMap | YAMLSeq;
  for (const [index, key] of path.entries()) {
    const written: unknown = parent.get(key, true);
    let node = isAlias(written) ? document.createNode(written.resolve(document)?.toJS(document)) : written;
    if (!isMap(node) && !isSeq(node)) {
      node = index === path.length - 1 ? document.createNode([], { flow: true }) : new YAMLMap();
      // A key with no value may still have a comment.
      if (isNode(written) && isNode(node))
        node.commentBefore = [written.commentBefore, written.comment].filter(Boolean).join('\n') || null;
    }
    if (node !== written) parent.set(key, node);
    parent = node as YAMLMap | YAMLSeq;
    if (isMap(parent) && parent.items.length === 0) parent.flow = false;
  }
  for (const item of items) (parent as YAMLSeq).add(document.createNode(item));
}

function addToData(data: Record<string, unknown>, { path: [key = '', ...rest], items }: Addition): void {
  const present = Object.hasOwn(data, key) ? data[key] : undefined;
  if (rest.length === 0) data[key] = [...((present ?? []) as string[]), ...items];
  else addToData((data[key] = present ?? {}) as Record<string, unknown>, { path: rest, items });
}
