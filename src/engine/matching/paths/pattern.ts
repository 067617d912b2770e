/** Replaces the ids in a path with parameters, so that all requests to one operation share a pattern. */
import { withoutKnownShapes } from '../../request/secrets.js';

/** No pattern is longer than this. A path that would be ends in `/*`. */
export const MAX_PATTERN_LENGTH = 200;
const MAX_SEGMENTS = 16;
const MAX_NAME_LENGTH = 64;
/** Enough for any pattern's segments. A hostile path costs no more to read than this. */
const MAX_PATH_LENGTH = 4096;

/** The commonest kind of name, which needs no closer look: one short word in lower case. */
const SHORT_WORD = /^[a-z]{1,7}$/;
/** Letters and digits joined by punctuation, as in `chat.postMessage`, `.well-known` and `@types`. */
const NAME = /^[@$._~-]?[a-z\d]+(?:[._:-]{1,2}[a-z\d]+)*$/i;
const VERSION = /^v\d{1,2}(?:[._]\d{1,2})?(?:p\d)?(?:(?:alpha|beta)\d?)?$/i;
/** A version with no `v`. It looks like an id, so it counts only where APIs put their version. */
const BARE_VERSION = /^(?:\d(?:\.\d)?|20\d\d-\d\d(?:-\d\d)?)$/;
const WORD_WITH_DIGITS =
  /^(?:oauth[12]|saml2|auth0|2fa|3ds?|ec2|s3|r2|d1|route53|k8s|i18n|ipv[46]|x509|sha(?:1|256|512)|md5|base64|utf8|mp[34]|b2[bc]|p2p)$/i;
/** What random letters have and words do not: great length, only hex digits, or a long run of consonants. */
const RANDOM_LETTERS = /.{24}|[a-z]{20}|[A-Z]{9}|^[a-fA-F]{8,}$|[b-df-hj-np-tv-xz]{6}/;
const CAMEL_CASE_PART = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g;

/**
 * Gives `/v1/customers/{id}/sources/{id2}` for `/v1/customers/cus_9s6XKzkNRiz8i3/sources/42`. The result is always a
 * valid path for a gate's `matches`.
 *
 * A segment stays only if it reads as words or as a version. Anything else could be a secret, so it is replaced. An id
 * that is a plain word, such as a repository's name, cannot be told from the rest of the path, and stays.
 */
export function pathPattern(path: string): string {
  const read = path.slice(0, MAX_PATH_LENGTH).split(/[?#]/, 1)[0]!;
  const segments = withoutKnownShapes(read).split('/').filter(Boolean);
  const isCut = read.length === MAX_PATH_LENGTH;
  // The start of a secret may look like a word.
  if (isCut) segments.pop();

  let pattern = '';
  let ids = 0;
  for (const [index, segment] of segments.entries()) {
    const isWhereVersionsGo = index < segments.length - 1 && (index === 0 || segments[index - 1] === 'api');
    const stays = isName(segment) || (isWhereVersionsGo && BARE_VERSION.test(segment));
    const longer = `${pattern}/${stays ? segment : `{id${++ids === 1 ? '' : ids}}`}`;
    if (index === MAX_SEGMENTS || longer.length > MAX_PATTERN_LENGTH - '/*'.length) return `${pattern}/*`;
    pattern = longer;
  }
  if (isCut) return `${pattern}/*`;
  return pattern === '' || read.endsWith('/') ? `${pattern}/` : pattern;
}

function isName(segment: string): boolean {
  if (SHORT_WORD.test(segment) || VERSION.test(segment) || segment === '-') return true;
  return segment.length <= MAX_NAME_LENGTH && NAME.test(segment) && segment.match(/[a-z\d]+/gi)!.every(isWord);
}

function isWord(text: string): boolean {
  if (/\d/.test(text)) return VERSION.test(text) || WORD_WITH_DIGITS.test(text);
  if (RANDOM_LETTERS.test(text)) return false;
  // Random letters change case far more often than `getChatMember` does, and leave parts with no vowel.
  const parts = text.match(CAMEL_CASE_PART)!;
  if (parts.length <= 2 && text.length <= 8) return true;
  const odd = parts.filter((part) => part.length === 1 || !/[aeiouy]/i.test(part));
  return text.length >= parts.length * 3.3 && odd.length <= (text.length < 20 ? 1 : 0);
}
