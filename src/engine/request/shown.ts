/**
 * Prepares a request's values to be stored and shown to people: all of them, with secrets hidden and long ones
 * truncated.
 */
import { type Fields, isList, pastLimit } from './fields.js';
import { itemsOf, type Json, parseOwnJson, textOf, unambiguousJson } from './json-text.js';
import { concealed, labelledAmong } from './labelled-secrets.js';
import { HIDDEN, isSecretName, type FieldRole, textWithoutSecrets, withoutKnownShapes } from './secrets.js';
import { cutMark } from './marks.js';
import { LONGEST_VALUE } from './text.js';

/** In characters of JSON. Values are truncated, the longest first, until the whole request fits in `TARGET_CHARACTERS`. */
const SHORTEST_CUT = 100;
export const TARGET_CHARACTERS = 256 * 1024;

/** A request over these limits is refused, since a person would have to approve what they could not see. */
const MAX_CHARACTERS = 512 * 1024;
const MAX_SHOWN_VALUES = 10_000;

/** One call's values, as the request wrote them. */
export interface CallValues {
  bound: Fields;
  undeclared: Fields;
  /** The names of the fields that must not be truncated. */
  whole: Set<string>;
}

export interface Shown {
  /**
   * The values that policies and rules test. They may test only what a person could read, so a truncated value is null
   * here.
   */
  bound: Fields;
  shownBound: Fields;
  undeclared: Fields;
}

/** All the calls of one request share the limits on size. */
export function show(calls: CallValues[]): Shown[] {
  const parsed = calls.map(({ bound, undeclared, whole }) => ({
    bound: parse(bound, whole),
    undeclared: parse(undeclared, whole),
  }));
  const longest = longestValueFor(parsed.flatMap(({ bound, undeclared }) => [...bound, ...undeclared]));
  return parsed.map(({ bound, undeclared }) => {
    const showFields = (fields: Field[], role: FieldRole): Fields => {
      // A field that the agent added never hides one that the gate binds.
      const labels = role === 'bound' ? bound : [...bound, ...undeclared];
      const withoutLabelled = labelledAmong(
        labels.map(({ name, value }) => [name, value]),
        role,
      );
      const showField = ({ name, value, isWhole }: Field): Json =>
        showValue(name, withoutLabelled(name, value), role, isWhole ? Infinity : longest);
      return withKeysShown(fields.map((field) => [field.name, textOf(showField(field))]));
    };
    return {
      bound: new Map(bound.map((field) => [field.name, testable(field, longest)])),
      shownBound: showFields(bound, 'bound'),
      undeclared: showFields(undeclared, 'undeclared'),
    };
  });
}

interface Field {
  name: string;
  json: string;
  value: Json;
  isWhole: boolean;
}

function parse(fields: Fields, whole: Set<string>): Field[] {
  return [...fields].map(([name, json]) => ({
    name,
    json,
    value: /^[[{]/.test(json) ? parseOwnJson(json) : json,
    isWhole: whole.has(name),
  }));
}

function leavesOf(value: Json): string[] {
  return typeof value === 'string' ? [value] : [...value.values()].flatMap(leavesOf);
}

function longestValueFor(fields: Field[]): number {
  const size = fields.reduce((sum, { name, json }) => sum + name.length + json.length, 0);
  if (size < MAX_SHOWN_VALUES) return LONGEST_VALUE;

  const lengths = fields.flatMap(({ value, isWhole }) => leavesOf(value).map(({ length }) => (isWhole ? 0 : length)));
  if (lengths.length > MAX_SHOWN_VALUES) throw pastLimit(MAX_SHOWN_VALUES, 'values that are not free');
  const sizeAt = (longest: number): number => lengths.reduce((sum, each) => sum - Math.max(0, each - longest), size);
  let longest = LONGEST_VALUE;
  while (longest > SHORTEST_CUT && sizeAt(longest) > TARGET_CHARACTERS)
    longest = Math.max(SHORTEST_CUT, Math.floor(longest * 0.75));
  if (sizeAt(longest) > MAX_CHARACTERS) throw pastLimit(MAX_CHARACTERS, 'characters for a person to read');
  return longest;
}

function testable({ name, json, value }: Field, longest: number): string {
  if (json.length <= longest) return json;
  const tested = (item: Json): Json => (leavesOf(item).some(({ length }) => length > longest) ? 'null' : item);
  return textOf(isList(name) ? itemsOf(value).map(tested) : tested(value));
}

function showValue(name: string, value: Json, role: FieldRole, longest: number): Json {
  if (typeof value === 'string') return showScalar(name, value, role, longest);
  const members = [...value.entries()].map(([key, member]): [string, Json] => [
    typeof key === 'number' ? `[${key}]` : key,
    member,
  ]);
  const withoutLabelled = labelledAmong(members, role);
  const showMember = (own: string, [key, member]: [string, Json]): Json =>
    showValue(own, withoutLabelled(key, member), role, longest);
  if (Array.isArray(value)) return members.map((member) => showMember(name, member));
  return withKeysShown(members.map((member) => [member[0], showMember(`${name}.${member[0]}`, member)]));
}

/** Hides secrets in keys too. If two keys then look the same they are numbered, so that neither value is lost. */
function withKeysShown<T>(entries: [string, T][]): Map<string, T> {
  const shown = new Map<string, T>();
  for (const [index, [key, value]] of entries.entries()) {
    let name = withoutKnownShapes(key);
    while (shown.has(name)) name += ` (${index + 1})`;
    shown.set(name, value);
  }
  return shown;
}

function showScalar(name: string, written: string, role: FieldRole, longest: number): string {
  // The parent key may mark this value as a secret, as in `secrets.DB` or `password[new]`.
  const parent = /^(.*)[.[](?!(?:id|name|type)\]?$)[^.[]+$/.exec(name.slice(-200))?.[1];
  const isBelowSecret = role === 'undeclared' && parent !== undefined && isSecretName(parent, 'bound');
  const json = isBelowSecret ? concealed(written) : written;
  if (json === 'null' || json === 'true' || json === 'false' || json === '""') return json;
  const isText = json.startsWith('"');
  // A number under a name such as `price_per_token` is no secret.
  const isNumber = !isText || /^"\d{1,9}"$/.test(json);
  if (isSecretName(name, isNumber ? 'bound' : role)) return JSON.stringify(HIDDEN);

  const text = isText ? (JSON.parse(json) as string) : json;
  const kept = json.length <= longest ? text : beginningOf(text, longest);
  const isAmount = /^\d+$/.test(kept) && /amount|price|total/i.test(name);
  const shown = isAmount ? kept : (asDocument(kept, role) ?? textWithoutSecrets(kept, role));
  if (kept !== text) return JSON.stringify(shown + cutMark(text.length - kept.length));
  return shown === text ? json : JSON.stringify(shown);
}

/** If the text is itself JSON, hides its secrets value by value. Undefined for any other text. */
function asDocument(text: string, role: FieldRole): string | undefined {
  const document = /^\s*[[{]/.test(text) ? unambiguousJson(text) : undefined;
  if (document === undefined) return undefined;
  const shown = textOf(showValue('', document, role, Infinity));
  return shown === textOf(document) ? text : shown;
}

/** The start of a text that fits in `longest` characters of JSON, where one escape takes up to six. */
function beginningOf(text: string, longest: number): string {
  let kept = text.slice(0, longest - 2);
  while (JSON.stringify(kept).length > longest) kept = kept.slice(0, Math.floor(kept.length * 0.9));
  return kept.replace(/[\ud800-\udbff]$/, '');
}
