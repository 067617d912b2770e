/**
 * An approver is shown values that no gate declared, and the beginning of a body that no gate can read. An agent's
 * credential may be among them, so what stands under a secret's name is hidden. A grant is still keyed on it.
 */
import type { Fields } from './fields.js';

const HIDDEN = '[hidden]';

const SECRET_WORD = 'token|secret|password|passwd|credentials?|authorization|signature|(?:api|access|private)[_-]?key';
const SECRET_FIELD = new RegExp(String.raw`(?:${SECRET_WORD}|^query:(?:key|sig|auth))[\]["]*$`, 'i');
const SECRET_IN_JSON = new RegExp(String.raw`((?:${SECRET_WORD})"\s*:\s*")(?:[^"\\]|\\.){1,4096}`, 'gi');

/** Outside JSON, one word is hidden, so that a mention of "token=" does not take the text after it too. */
const SECRET_IN_TEXT = new RegExp(
  String.raw`((?:${SECRET_WORD}|(?<=^|[?&])(?:key|sig|auth))(?:%5D|\])?["']?(?:\s*[=:>]\s*["']?|\r?\n(?:.+\r?\n)*\r?\n))` +
    String.raw`(?:(?:Bearer|Basic) )?[^\s&"'<>,;}]+`,
  'gi',
);

export function withoutSecrets(undeclared: Fields): Fields {
  const hide = (name: string, json: string): string =>
    /^\[?"/.test(json) && SECRET_FIELD.test(name.slice(-40))
      ? JSON.stringify(HIDDEN)
      : json.replace(SECRET_IN_JSON, `$1${HIDDEN}`);
  return new Map([...undeclared].map(([name, json]) => [name, hide(name, json)]));
}

/** For a short piece of a query, a form, JSON, XML or a multipart body. */
export function textWithoutSecrets(text: string): string {
  return text.replace(SECRET_IN_JSON, `$1${HIDDEN}`).replace(SECRET_IN_TEXT, `$1${HIDDEN}`);
}
