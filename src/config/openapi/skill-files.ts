/** Writes and edits a skill's Markdown files, inserting a document's text only as a YAML value or a single line. */
import { Document, isScalar, parseDocument, visit } from 'yaml';
import { lineOfStrayGate } from '../skills/frontmatter.js';
import { hasSetting } from '../skills/ignored-settings.js';
import type { SuggestedHead, Suggestion } from './suggest.js';

export const HEAD = 'SKILL.md';

/** A file that is being edited: its frontmatter, with comments and key order preserved, and the prose below. */
export interface OpenPage {
  yaml: Document;
  prose: string;
}

export function headPage(name: string, { description, hosts, free, ...reads }: SuggestedHead): string {
  const keys = {
    name,
    description: hasSetting(description) ? `“${description}”` : description,
    hosts,
    ...(free.length > 0 && { free }),
    unlisted: 'ask',
    ...reads,
  };
  const prose = 'Imported from an OpenAPI document. A write that has no gate here waits for a person.';
  return closePage({ yaml: tidy(new Document(keys)), prose });
}

export function operationPage(suggestion: Suggestion): string {
  const { approval, isGated, notes } = suggestion;
  const yaml = tidy(new Document(isGated ? { approval } : { operation: approval.matches }));
  yaml.commentBefore = notes.map((note) => ` Check: ${note}`).join('\n') || null;
  return closePage({ yaml, prose: proseOf(suggestion) });
}

export function hasNotes(text: string): boolean {
  return /^# Check: /m.test(text);
}

export function dropNotes({ yaml }: OpenPage): void {
  yaml.commentBefore = yaml.commentBefore?.replace(/^ Check: .*\n?/gm, '') || null;
}

export function proseOf({ summary, description }: Suggestion): string {
  const lines = [...new Set([summary, description])].filter((line) => line !== '');
  // Quote prose that looks like a gate or a setting, or the loader would reject it as a misplaced one.
  const isMistakable = lineOfStrayGate(lines.join('\n\n')) !== undefined || lines.some(hasSetting);
  return lines.map((line) => (isMistakable ? `“${line}”` : line)).join('\n\n');
}

/** Use this only on a file that has already loaded as part of a skill. */
export function openPage(text: string): OpenPage {
  const plain = text.replace(/\r\n?/g, '\n');
  const [whole = '', frontmatter = ''] = /^\s*---[^\S\n]*\n(.*?\n|)---[^\S\n]*(?:\n|$)/s.exec(plain) ?? [];
  return { yaml: parseDocument(frontmatter), prose: plain.slice(whole.length).trim() };
}

export function closePage({ yaml, prose }: OpenPage): string {
  const frontmatter = yaml.toString({ lineWidth: 0, flowCollectionPadding: false, directives: false });
  return `---\n${frontmatter}---\n${prose && `\n${prose}\n`}`;
}

/** Passing undefined removes the key. */
export function setIn({ yaml }: OpenPage, path: string[], value: unknown): void {
  if (value === undefined) yaml.deleteIn(path);
  else yaml.setIn(path, tidy(new Document(value)).contents);
}

/** Formats YAML as people write it: small mappings and lists go on one line, except for lists of operations. */
export function tidy(yaml: Document): Document {
  visit(yaml, {
    Seq: (_key, list) =>
      void (list.flow = !list.items.some((item) => isScalar(item) && /^[A-Z]+ \//.test(String(item.value)))),
    Map: (_key, map) => void (map.flow = !map.has('operation') && map.items.every(({ value }) => isScalar(value))),
  });
  return yaml;
}
