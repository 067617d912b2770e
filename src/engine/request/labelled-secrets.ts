/**
 * Hides a secret whose name is itself a value, as in a list of variables or headers:
 * `{"name": "API_KEY", "value": "…"}`, `env[0][name]=API_KEY&env[0][value]=…` or `["Cookie", "…"]`.
 */
import { itemsOf, type Json } from './json-text.js';
import { HIDDEN, isSecretName, type Standing } from './secrets.js';

/** Text that is no amount. */
export function isWords(value: Json | undefined): value is string {
  return typeof value === 'string' && /^".*[a-z]/i.test(value.slice(0, 200));
}

/** Takes the members of one object or list, or the fields of one request. Gives what hides the secrets in one of them. */
export function labelledAmong(members: [string, Json][], standing: Standing): (name: string, value: Json) => Json {
  const siblings = new Map(members.map(([name, value]) => [name.toLowerCase(), value]));
  // A label is judged once, though many spellings of one name may look it up.
  const judged = new Map<Json, { places: boolean[]; hasSecret: boolean }>();
  const judge = (label: Json): { places: boolean[]; hasSecret: boolean } => {
    const places = itemsOf(label).map((item) => isWords(item) && isSecretName(item, standing));
    return { places, hasSecret: places.includes(true) };
  };

  return (name, value) => {
    let items = itemsOf(value);
    for (const label of labelsOf(name.toLowerCase(), siblings, standing)) {
      if (!judged.has(label)) judged.set(label, judge(label));
      const { places, hasSecret } = judged.get(label)!;
      // A repeated field is a list. Where the two lists differ in length, any of the values could be the secret.
      const isSecret = (index: number): boolean => (places.length === items.length ? places[index]! : hasSecret);
      items = items.map((item, index) => (isSecret(index) && isWords(item) ? JSON.stringify(HIDDEN) : item));
    }
    return Array.isArray(value) ? items : items[0]!;
  };
}

function labelsOf(name: string, siblings: Map<string, Json>, standing: Standing): Json[] {
  if (name.endsWith('[1]')) {
    const [first, second, third] = [0, 1, 2].map((index) => siblings.get(`${name.slice(0, -3)}[${index}]`));
    return standing === 'undeclared' && isWords(first) && isWords(second) && third === undefined ? [first] : [];
  }
  const value = /value(\]?(?:\[\])?)$/.exec(name);
  if (!value) return [];
  const labels = ['name', 'key'].map((word) => siblings.get(name.slice(0, value.index) + word + value[1]));
  return labels.filter((label) => label !== undefined);
}
