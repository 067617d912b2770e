/**
 * Hides a secret whose name is itself a value, as in a list of variables or headers:
 * `{"name": "API_KEY", "value": "…"}`, `env[0][name]=API_KEY&env[0][value]=…`, `["Cookie", "…"]` or
 * `["login", "--password", "…"]`.
 */
import { itemsOf, type Json } from './json-text.js';
import { HIDDEN, isSecretName, type FieldRole } from './secrets.js';

/**
 * Amounts, addresses and hosts. The agent chooses the names next to a value, so those names must not be able to hide
 * how much is paid, or to whom.
 */
const AMOUNT_OR_RECIPIENT = new RegExp(
  `^"(?:${[
    String.raw`(?:[A-Z]{3,4} ?|[a-z]{3} |[A-Z]{0,2}\p{Sc} ?)?[+-]?\d[\d., ]*(?:[eE][+-]?\d{1,3})?(?: ?[A-Z]{3,4}| [A-Za-z]+)?`,
    String.raw`0x0*[\da-fA-F]{1,40}`,
    String.raw`(?:[^<>]* <)?(?:[\w.+-]+@)?(?:[a-zA-Z\d-]+\.)+[a-zA-Z]{2,24}(?::\d+)?>?`,
  ].join('|')})"$`,
  'u',
);

/** What to show for a value that a neighbouring label or a parent key marks as a secret. */
export function concealed(json: string): string {
  if (!/^".*[a-z]/i.test(json.slice(0, 200)) || (json.length <= 500 && AMOUNT_OR_RECIPIENT.test(json))) return json;
  const text = JSON.parse(json) as string;
  const origin = /^https?:\/\/[^/?#]+/.exec(text)?.[0];
  if (origin === undefined) return JSON.stringify(HIDDEN);
  // The secret in a webhook's URL is a long word in its path, so only that is hidden.
  return JSON.stringify(origin + text.slice(origin.length).replace(/[\w-]{16}[\w-]*/g, HIDDEN));
}

function namesSecret(label: Json, role: FieldRole): boolean {
  return typeof label === 'string' && /^"[\w ./:-]{1,200}"$/.test(label) && isSecretName(label, role);
}

/**
 * Takes the members of one object or list, or the fields of one request. Returns a function that hides the labelled
 * secrets in one member.
 */
export function labelledAmong(members: [string, Json][], role: FieldRole): (name: string, value: Json) => Json {
  const siblings = new Map(members.map(([name, value]) => [name.toLowerCase(), value]));
  // Each label is checked once and cached, since many spellings of one name may look it up.
  const judged = new Map<Json, { places: boolean[]; hasSecret: boolean }>();
  const judge = (label: Json): { places: boolean[]; hasSecret: boolean } => {
    const places = itemsOf(label).map((item) => namesSecret(item, role));
    return { places, hasSecret: places.includes(true) };
  };

  return (name, value) => {
    let items = itemsOf(value);
    for (const label of labelsOf(name.toLowerCase(), siblings, role)) {
      if (!judged.has(label)) judged.set(label, judge(label));
      const { places, hasSecret } = judged.get(label)!;
      // A repeated field is a list. Where the two lists differ in length, any of the values could be the secret.
      const isSecret = (index: number): boolean => (places.length === items.length ? places[index]! : hasSecret);
      items = items.map((item, index) => (isSecret(index) && typeof item === 'string' ? concealed(item) : item));
    }
    return Array.isArray(value) ? items : items[0]!;
  };
}

function labelsOf(name: string, siblings: Map<string, Json>, role: FieldRole): Json[] {
  const [, list, place] = /^(.*)\[(\d+)\]$/.exec(name.length > 200 ? '' : name) ?? [];
  if (list !== undefined) {
    // The label is the previous item: the first of a pair, or an option in a command's arguments.
    const before = siblings.get(`${list}[${Number(place) - 1}]`);
    if (role === 'bound' || typeof before !== 'string') return [];
    return (place === '1' && !siblings.has(`${list}[2]`)) || before.startsWith('"--') ? [before] : [];
  }
  const value = /value(\]?(?:\[\])?)$/.exec(name);
  if (!value) return [];
  const labels = ['name', 'key'].map((word) => siblings.get(name.slice(0, value.index) + word + value[1]));
  return labels.filter((label) => label !== undefined);
}
