/**
 * Rejects settings that would be silently ignored because they are misspelt, in the wrong file or at the wrong depth.
 * An unknown key is not an error by itself, because other tools keep their own keys in the same frontmatter.
 */
import { isDeepStrictEqual as same } from 'node:util';
import { distance } from 'fastest-levenshtein';
import { type Fault, Faults } from '../errors.js';
import { DECLARATION_KEYS, isValidApprovalValue } from './approval-block.js';
import { BLANK, isMapping, type Page, valuesBelow } from './frontmatter.js';

type Keys = Record<string, unknown>;

const isOneOf = (value: unknown, words: RegExp): boolean => typeof value === 'string' && words.test(value.trim());
const isListOf = (value: unknown, words: RegExp): boolean =>
  Array.isArray(value) && value.length > 0 && value.every((each) => isOneOf(each, words));

/**
 * The keys of SKILL.md that would let more requests through if they were ignored. Each has the other names and the
 * values that suggest an author meant it.
 */
const GUARDS: Record<string, { names: RegExp; values?: (value: unknown) => boolean }> = {
  unlisted: {
    names: /unlist|notlisted|^(closed|unmatched|ungated)$/,
    values: (value) => isOneOf(value, /^(ask|refuse|deny|reject)$/i),
  },
  safe_methods: {
    names: /(safe|read)(http)?(method|verb)/,
    values: (value) => isListOf(value, /^(get|head|options)$/i),
  },
  hosts: { names: /^(extra|other|more|also|additional|api|allowed)?(host(name)?s?\d*|domains)$/ },
};

/** The keys of a gate that would let more requests through if they were ignored. */
const GATE_GUARDS = ['auto', 'risk', 'floor', 'must_test', 'amount', 'bands', 'facts'];
/** The keys inside `amount`, `floor` and `bands` that no other tool would use. */
const INNER_KEYS = ['currency_field', 'currency_case', 'minor_units', 'decimal', 'high', 'medium'];

const lettersOf = (key: string): string =>
  key
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

/**
 * Whether `key` looks like a misspelling of `known`. A short word may differ only by one letter or a swap, so `hooks`
 * does not resemble `hosts`.
 */
function resembles(key: string, known: string): boolean {
  const [written, meant] = [lettersOf(key.slice(0, 100)), lettersOf(known)];
  const sorted = (text: string): string => text.split('').toSorted().join('');
  return sorted(written) === sorted(meant) || distance(written, meant) <= (meant.length > 7 ? 2 : 1);
}

function guardNamedBy(key: string): string | undefined {
  return Object.entries(GUARDS).find(([guard, { names }]) => resembles(key, guard) || names.test(lettersOf(key)))?.[0];
}

/**
 * Checks the value as well as the key: `risk: high` is a gate's setting, but `risk: none that we know of` is a note.
 */
function gateGuardNamedBy(key: string, value: unknown): string | undefined {
  const last = key.split('.').at(-1) ?? key;
  return GATE_GUARDS.find((guard) => resembles(last, guard) && isValidApprovalValue(guard, value));
}

function entriesBelow(top: unknown): [string, unknown][] {
  return [...valuesBelow(top)].filter(isMapping).flatMap((each) => Object.entries(each));
}

export function rejectIgnoredSkillSettings(page: Page, known: string[]): void {
  reject(page, page.keys, (key, value) => {
    if (known.includes(key)) return undefined;
    if (key === 'approval') return "a gate belongs in an operation's own file, not in SKILL.md";
    const meant = known.find((each) => resembles(key, each)) ?? guardNamedBy(key);
    if (meant) return `"${key}" looks like a misspelling of "${meant}"`;

    const byValue = Object.keys(GUARDS).find((guard) => GUARDS[guard]?.values?.(value));
    if (byValue) return `"${key}" is not read, and its value looks like one for "${byValue}"`;
    const matches = entriesBelow(value).flatMap(([name, each]) => (name === 'matches' ? [each] : []));
    if ([[value].flat(), matches].some((list) => isListOf(list, /^(any|get|post|put|patch|delete) +\//i))) {
      return `"${key}" is not read; give each operation a gate in its own file, or list it under "allow"`;
    }
    if (gateGuardNamedBy(key, value)) return `"${key}" is not read here; it belongs in each gate's approval block`;
    const [inner] =
      entriesBelow(value).find(([name]) => Object.keys(GUARDS).some((guard) => resembles(name, guard))) ?? [];
    return inner && `"${inner}" is not read under "${key}"; it must start its line`;
  });
}

export function rejectIgnoredOperationSettings(page: Page): void {
  const approval = isMapping(page.keys.approval) ? page.keys.approval : undefined;
  reject(page, approval ? { risk: 'high', ...approval } : {}, (key, value) => {
    if (key === 'approval') return undefined;
    const guard = guardNamedBy(key);
    if (guard) return `"${key}" is not read here; "${guard}" belongs in the SKILL.md at the top of the skill's folder`;

    const isIgnored = ([name, written]: [string, unknown]): boolean => {
      const meant = gateGuardNamedBy(name, written);
      return meant !== undefined && !same(approval?.[meant], written);
    };
    if (!approval) {
      const asksForGate =
        /approval|^gated?$/.test(lettersOf(key)) && (value === true || isOneOf(value, /^(yes|always)$/i));
      return asksForGate || isIgnored([key, value])
        ? `"${key}" is not read, since this file has no approval block`
        : undefined;
    }
    const isUnindented = (DECLARATION_KEYS.includes(key) && !(key in approval)) || INNER_KEYS.includes(key);
    if (isUnindented) return `"${key}" belongs inside the approval block; indent it`;
    const [ignored] = [[key, value] as [string, unknown], ...entriesBelow(value)].find(isIgnored) ?? [];
    return ignored && `"${ignored}" is not read here; it belongs inside the approval block, once`;
  });
}

/** Matches a line that would make a skill or a gate stricter if it were parsed as YAML. */
const SETTING = new RegExp(
  String.raw`^${BLANK}*(?:(unlisted|auto|risk)${BLANK}*[:=]${BLANK}*["']?(ask|refuse|never|high|medium)["']?${BLANK}*(?:#.*)?$|` +
    String.raw`(safe_methods|must_test|floor):${BLANK}*(?:[[{]|\n${BLANK}+(?:- |high:|medium:)))`,
  'gm',
);

/** Puts each setting back on its own line, because YAML joins the lines of a long value with spaces. */
const unfolded = (text: string): string => text.replace(/ (?=(unlisted|auto|safe_methods|must_test|floor):)/g, '\n');

export function hasSetting(text: string): boolean {
  return unfolded(text).search(SETTING) !== -1;
}

/** `inForce` holds the settings that were parsed. Prose that only repeats one of them is allowed. */
function reject(page: Page, inForce: Keys, causeOf: (key: string, value: unknown) => string | undefined): void {
  const { yaml, keys, file, prose, proseLine } = page;
  const strayIn = (text: string): RegExpExecArray | undefined =>
    [...text.matchAll(SETTING)].find(([, key, value, list = '']) =>
      key ? String(inForce[key]).toLowerCase() !== value : !(list in inForce),
    );
  const onlyText = ([, key, , list]: RegExpExecArray): string => `"${key ?? list}" is only text here, and is not read`;

  const faults = Object.entries(keys).flatMap(([key, value]): Fault[] => {
    const texts = [...valuesBelow(value)].filter((each) => typeof each === 'string');
    const swallowed = texts
      .map(unfolded)
      .map(strayIn)
      .find((each) => each !== undefined);
    const cause = causeOf(key, value) ?? (swallowed && `${onlyText(swallowed)}; it is indented under "${key}"`);
    return cause === undefined ? [] : [yaml.faultAt([key], cause)];
  });
  const stray = strayIn(prose);
  if (stray) {
    const line = proseLine + prose.slice(0, stray.index).split('\n').length - 1;
    faults.push({ file, line, cause: `${onlyText(stray)}; move it into the frontmatter, between the two --- lines` });
  }
  if (faults.length > 0) throw new Faults(faults);
}
