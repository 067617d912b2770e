/** Writes JSON that is safe to print on a terminal. */
import { stringify } from '../../control/responses/json.js';
import { piecesOf } from '../../engine/hidden-characters.js';

/** On one line, with exact numbers. Hidden characters are written as escapes, so it parses to the same value. */
export function safeJson(value: unknown): string {
  const escaped = (codePoint: string): string =>
    String.fromCodePoint(parseInt(codePoint.slice(2), 16)).replace(
      /[^]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
  return piecesOf(stringify(value))
    .map(({ text, isHidden }) => (isHidden ? escaped(text) : text))
    .join('');
}
