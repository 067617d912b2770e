/**
 * Splits a skill's Markdown file into frontmatter and prose, and rejects a gate that is placed where it would be
 * ignored.
 */
import { distance } from 'fastest-levenshtein';
import { fault, Faults } from '../errors.js';
import { readYaml, type YamlFile } from '../yaml.js';
import { DECLARATION_KEYS } from './approval-block.js';

export interface Page {
  file: string;
  yaml: YamlFile;
  keys: Record<string, unknown>;
  prose: string;
  /** The line on which the prose begins. */
  proseLine: number;
}

/** A skill can arrive through the API, and control can serve no other request while it parses YAML. */
const MAX_FRONTMATTER = 250_000;

/**
 * Matches any whitespace except a line break. That includes no-break spaces, which look like indentation but are not
 * indentation to YAML.
 */
export const BLANK = String.raw`[^\S\n\r\u2028\u2029]`;
const keyed = (names: string): string => String.raw`["']?(${names})["']?${BLANK}*[:=]`;
const METHOD_AND_PATH = String.raw`${BLANK}*["']?(any|get|head|post|put|patch|delete|options)${BLANK}+/`;

/**
 * Matches the first lines of a gate, wherever they are and whatever their parent key is called. A parent key alone is
 * treated as prose.
 */
const LOOKS_LIKE_A_GATE = new RegExp(
  String.raw`^(${BLANK}|\{)*(` +
    String.raw`${keyed('approvals?')}${BLANK}*(\{(.*,)?\s*|(#.*)?\n\s*${BLANK})${keyed(DECLARATION_KEYS.join('|'))}|` +
    `${keyed('matches')}${METHOD_AND_PATH})`,
  'im',
);

export function lineOfStrayGate(text: string): number | undefined {
  const plain = text.replace(/\r\n?/g, '\n');
  const offset = plain.search(LOOKS_LIKE_A_GATE);
  return offset === -1 ? undefined : plain.slice(0, offset).split('\n').length;
}

export function readPage(file: string, text: string): Page {
  // UTF-16 that was decoded as UTF-8 is full of zero bytes, and no gate would be found in it. Such text can arrive
  // through the API.
  if (text.includes('\0')) throw fault(file, 1, 'is not UTF-8 text; save it as UTF-8');
  const lines = text.replace(/^\uFEFF/, '').split(/\r\n|\r|\n/);
  const first = lines.findIndex((line) => line.trim() !== '');
  const hasFrontmatter = lines[first]?.trim() === '---';
  const last = hasFrontmatter ? lines.findIndex((line, index) => index > first && line.trimEnd() === '---') : -1;
  if (hasFrontmatter && last === -1) throw fault(file, first + 1, 'the frontmatter is never closed by a second ---');

  const prose = lines.slice(last + 1).join('\n');
  const stray = lineOfStrayGate(prose);
  if (stray !== undefined) {
    const cause = 'this approval block is outside the frontmatter, which must open the file, between two --- lines';
    throw fault(file, last + 1 + stray, cause);
  }

  const frontmatter = hasFrontmatter ? lines.slice(first + 1, last).join('\n') : '';
  if (frontmatter.length > MAX_FRONTMATTER) {
    throw fault(file, first + 1, `the frontmatter may have at most ${MAX_FRONTMATTER} characters`);
  }
  const yaml = readYaml(file, frontmatter, first + 1);
  if (!isMapping(yaml.data)) {
    throw new Faults([yaml.faultAt([], 'the frontmatter must be a mapping of keys to values')]);
  }
  const keys = yaml.data;
  const faults = Object.keys(keys).flatMap((key) => {
    const cause = misplacement(key, keys);
    return cause === undefined ? [] : yaml.faultAt([key], cause);
  });
  if (faults.length > 0) throw new Faults(faults);

  // YAML treats a gate as plain text if it is indented under `description: |`, for example.
  const swallowed = 'approval' in keys ? undefined : lineOfStrayGate(frontmatter);
  if (swallowed !== undefined) {
    const cause = 'this is not read as a gate; "approval" must start its line, with its keys indented by plain spaces';
    throw fault(file, first + 1 + swallowed, cause);
  }
  const isGate = (value: unknown): boolean => typeof value === 'string' && lineOfStrayGate(value) !== undefined;
  const holder = 'approval' in keys && Object.keys(keys).find((key) => [...valuesBelow(keys[key])].some(isGate));
  if (holder) throw new Faults([yaml.faultAt([holder], `"${holder}" holds a second gate; give it a file of its own`)]);

  const proseLine = lines.findIndex((line, index) => index > last && line.trim() !== '') + 1;
  return { file, yaml, keys, prose: prose.trim(), proseLine };
}

function misplacement(key: string, keys: Record<string, unknown>): string | undefined {
  if (key === 'approval') return undefined;
  const value = keys[key];
  const edits = distance(key.toLowerCase(), 'approval');
  const declares = isMapping(value) && DECLARATION_KEYS.some((each) => each in value);
  if (edits <= 1 || (edits === 2 && declares)) {
    return `"${key}" looks like a misspelling of "approval"`;
  }
  if (holdsGate(value)) return `"${key}" holds a gate, which must be a top-level key named "approval"`;
  const isUnindented = !('approval' in keys) && ['matches', 'binds'].includes(key);
  return isUnindented ? `"${key}" belongs inside the approval block; indent it` : undefined;
}

function holdsGate(top: unknown): boolean {
  return [...valuesBelow(top)]
    .filter(isMapping)
    .some((value) => 'approval' in value || ('matches' in value && ('requires' in value || 'binds' in value)));
}

/**
 * Collects a value and everything nested in it. It does not recurse, because aliases can make a value cyclic or deeper
 * than the stack.
 */
export function valuesBelow(top: unknown): Set<unknown> {
  const values = new Set([top]);
  for (const value of values) {
    if (value !== null && typeof value === 'object') for (const below of Object.values(value)) values.add(below);
  }
  return values;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return value !== null && typeof value === 'object' && !Array.isArray(value);
}
