/** Reads a part's name and file name from its Content-Disposition, and rejects any that parsers would read differently. */
import type { Refusal } from '../../../refusal.js';

const VALUE = String.raw`(?:"((?:[^"\\]|\\.)*)"|([\w!#$&+.^~-]+))`;
const DISPOSITION = new RegExp(String.raw`^form-data; ?name=${VALUE}(?:; ?filename=${VALUE})?(?:; filename\*=(.*))?$`);

type Rule = [pattern: RegExp, cause: string];

const IN_ANY_NAME: Rule[] = [
  [/^$/, 'is empty'],
  [/[\\\p{Cc}\u2028\u2029]/u, 'has a backslash or a control character'],
  [/%[\da-f]{2}|=\?/i, 'has an escape that only some servers undo'],
  [/name\*?\s*=/i, 'has text that looks like another parameter'],
  [/^\s|\s$|^<.*>$|^".*"$/, 'has space at either end, or quotes or angle brackets around it'],
];

const IN_FIELD_NAME: Rule[] = [
  ...IN_ANY_NAME,
  [/;/, 'has a semicolon'],
  [/^_charset_$/i, 'sets the charset of other parts'],
];

/** Some parsers end a parameter at a `;` inside quotes. That must do no more than shorten the name. */
const IN_FILE_NAME: Rule[] = [
  ...IN_ANY_NAME,
  [/;[^;]*=|;\s*(?:file)?name[\s*]*;|"[^"]*;/i, 'has a semicolon that could start another parameter'],
  [/(?:^|\/)[\s.]*;|\.[a-z]\w*\s*;/i, 'has a semicolon at its start or after an extension, where some servers end it'],
  [/(?:^|\/)\.{0,2}$|(?:^|\/)\.\.\//, 'names a folder, or leads out of one'],
];

/** Clients escape these in a file name: a space, punctuation and bytes past ASCII, but no slash, backslash or dot. */
const HARMLESS_ESCAPE = /%(?:2[0-46-9a-c]|25(?![\da-f]{2})|3[ac-f]|[46]0|5[bde]|7[b-d]|[89a-f][\da-f])/gi;

export function namesIn(
  disposition: string,
  wrong: (cause: string) => Refusal,
): { name: string; filename: string | undefined } {
  const check = (what: string, text: string, rules: Rule[]): void => {
    const [, cause] = rules.find(([pattern]) => pattern.test(text)) ?? [];
    if (cause) throw wrong(`has a ${what} that ${cause}`);
  };
  const [, quotedName, bareName, quotedFile, bareFile, extended] = DISPOSITION.exec(disposition) ?? [];
  const name = quotedName ?? bareName;
  if (name === undefined) throw wrong('has no Content-Disposition like form-data; name="a"; filename="b"');
  check('name', name, IN_FIELD_NAME);

  const plain = quotedFile?.replaceAll('\\"', '"') ?? bareFile;
  const filename = extended === undefined ? plain : agreedName(plain, extended);
  if (filename === null) throw wrong('has a filename* with no filename before it that says the same in UTF-8');
  if (filename !== undefined)
    check('file name', filename.replace(HARMLESS_ESCAPE, '_').replace(/%3b/gi, ';'), IN_FILE_NAME);
  return { name, filename };
}

/** Some parsers prefer `filename`, and some `filename*`. Null unless both give one name. */
function agreedName(plain: string | undefined, extended: string): string | null {
  const [, escaped] = /^utf-8''([\w!#$&+.^`|~%-]+)$/i.exec(extended) ?? [];
  try {
    const name = decodeURIComponent(escaped ?? '');
    // This is how .NET writes a `filename` that is not ASCII.
    const asWord = /\P{ASCII}/u.test(name) ? `=?utf-8?B?${Buffer.from(name).toString('base64')}?=` : name;
    return plain === name || plain === asWord ? name : null;
  } catch {
    return null;
  }
}
