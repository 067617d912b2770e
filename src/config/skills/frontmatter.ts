import { distance } from 'fastest-levenshtein';
import { fault, Faults } from '../faults.js';
import { readYaml, type YamlFile } from '../yaml.js';
import { DECLARATION_KEYS } from './declaration.js';

export interface Page {
  yaml: YamlFile;
  keys: Record<string, unknown>;
  prose: string;
}

/** A skill can come through the API, and control answers nobody else while it reads YAML. */
const MAX_FRONTMATTER = 250_000;

/** Any blank but a line's end: text pasted from a web page is indented with no-break spaces, which YAML is not. */
const BLANK = String.raw`[^\S\n\r\u2028\u2029]`;
const keyed = (names: string): string => String.raw`["']?(${names})["']?${BLANK}*[:=]`;
const METHOD_AND_PATH = String.raw`${BLANK}*["']?(any|get|head|post|put|patch|delete|options)${BLANK}+/`;

/** A gate's first lines, wherever they stand and whatever their heading is called. A heading alone is only prose. */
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

/** Splits a Markdown file into frontmatter and prose. A gate anywhere but in its place would be no gate: a fault. */
export function readPage(file: string, text: string): Page {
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

  // Indented under `description: |`, for one, a gate is only text to YAML.
  const swallowed = 'approval' in keys ? undefined : lineOfStrayGate(frontmatter);
  if (swallowed !== undefined) {
    const cause = 'this is not read as a gate; "approval" must start its line, with its keys indented by plain spaces';
    throw fault(file, first + 1 + swallowed, cause);
  }
  return { yaml, keys, prose: prose.trim() };
}

function misplacement(key: string, keys: Record<string, unknown>): string | undefined {
  if (key === 'approval') return undefined;
  const value = keys[key];
  const slips = distance(key.toLowerCase(), 'approval');
  const declares = isMapping(value) && DECLARATION_KEYS.some((each) => each in value);
  if (slips <= 1 || (slips === 2 && declares)) {
    return `"${key}" looks like a misspelling of "approval"`;
  }
  if (holdsGate(value)) return `"${key}" holds a gate, which must be a top-level key named "approval"`;

  const { approval } = keys;
  const slipped = 'approval' in keys ? !(isMapping(approval) && key in approval) : ['matches', 'binds'].includes(key);
  return slipped && DECLARATION_KEYS.includes(key)
    ? `"${key}" belongs inside the approval block; indent it`
    : undefined;
}

/** A loop, because aliases can make a value endless, or deeper than the stack. */
function holdsGate(top: unknown): boolean {
  const values = new Set([top]);
  for (const value of values) {
    if (value === null || typeof value !== 'object') continue;
    if ('approval' in value || ('matches' in value && ('requires' in value || 'binds' in value))) return true;
    for (const below of Object.values(value)) values.add(below);
  }
  return false;
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return value !== null && typeof value === 'object' && !Array.isArray(value);
}
