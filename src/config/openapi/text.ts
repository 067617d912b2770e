/** Cleans up a document's text for use in a line of a file, in a name or in a comparison. */

/**
 * Returns '' for anything but a string. Removes control and direction characters, so that the text stays on its line.
 */
export function oneLine(value: unknown, longest: number): string {
  if (typeof value !== 'string') return '';
  const line = value
    .slice(0, longest * 4)
    .replace(/(?:(?!\p{Join_Control})[\s\p{C}])+/gu, ' ')
    .trim();
  return line.length > longest ? `${line.slice(0, longest).replace(/\s\S{0,30}$|\p{Cs}$/u, '')}…` : line;
}

/** Splits both `createHTTPRefund` and `create_http-refund` into create, http, refund. */
export function wordsOf(text: string): string[] {
  const spaced = text.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/g, ' ');
  const plain = spaced.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  return plain.match(/[a-z\d]+/g) ?? [];
}

export function singular(word: string): string {
  if (/(ss|us|is|alias|sms|dns|news)$/.test(word)) return word;
  return word.replace(/ies$/, 'y').replace(/(?<=(?<!ca)ch|sh|ss|x|tus|lias)es$|s$/, '') || word;
}

/** Builds a name that is valid for a skill, for an act, and for a file on any system. */
export function slug(words: string[], joint: string): string {
  return words.join(joint).slice(0, 64).replace(/[-_]$/, '');
}

export function vocabulary(words: string): Set<string> {
  return new Set(words.trim().split(/\s+/));
}

/** Shortens a long list, as in `a, b and 3 more`. */
export function shortList(names: string[]): string {
  return names.length > 8 ? `${names.slice(0, 6).join(', ')} and ${names.length - 6} more` : names.join(', ');
}
