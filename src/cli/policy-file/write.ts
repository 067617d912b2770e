/** Writes an export as YAML, with a comment above each entry. */
import { Document, isMap, isNode, isScalar, isSeq, type Node, Scalar, visit } from 'yaml';
import type { Exported } from '../../control/policy-file/export.js';
import { reveal } from '../../engine/hidden-characters.js';

const HEAD = ` Countersign's policies, risk bands and approval routes for one workspace.
 "countersign policies plan FILE" shows what applying this file would change. What it leaves out is removed.
 The comments were written by the export, and are not read back.`;
const VERSION = ' Keep this last, so that a file which was cut short is refused.';

/** Text that needs no escapes. The library still quotes it if it would read as a number, a date or a boolean. */
const PLAIN = /^\w[\w .:/{}@[\]*-]*$/;

/** Shows line breaks as code points, so that no text can end the comment. */
const commentOf = (text: string): string => ` ${reveal(text)}`.replace(/(.{100,}?) (?=\S)/g, '$1\n ');

function escaped(character: string): string {
  if (reveal(character) === character) return character;
  return `\\U${character.codePointAt(0)!.toString(16).padStart(8, '0')}`;
}

export function toYaml({ file, comments }: Exported): string {
  // Under 1.1, which many tools still read, "no" and "on" are booleans.
  const document = new Document(file, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === 'string' && !PLAIN.test(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  /** An item of a list, or the key in a mapping. */
  const nodeAt = (path: (string | number)[]): Node => {
    const parent = document.getIn(path.slice(0, -1), true);
    const step = path.at(-1);
    if (isMap(parent))
      return parent.items.map(({ key }) => key).find((key) => isScalar(key) && key.value === step) as Node;
    return document.getIn(path, true) as Node;
  };
  for (const { path, text } of comments) nodeAt(path).commentBefore = commentOf(text);
  for (const section of ['policies', 'bands']) {
    const list = document.get(section);
    for (const item of isSeq(list) ? list.items.slice(1) : []) if (isNode(item)) item.spaceBefore = true;
  }
  for (const section of ['bands', 'routes', 'version']) nodeAt([section]).spaceBefore = true;
  nodeAt(['version']).commentBefore = VERSION;
  document.commentBefore = HEAD;
  // Any hidden character that is left is inside double quotes, where an escape reads back as the same character.
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).replace(/[^\n -~]/gu, escaped);
}
