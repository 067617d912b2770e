/** Replaces the ids in a path with parameters, so that all requests to one operation share a pattern. */
import { withoutKnownShapes } from '../../request/secrets.js';

/** No pattern is longer than this. A path that would be ends in `/*`. */
export const MAX_PATTERN_LENGTH = 200;
const MAX_SEGMENTS = 16;
const MAX_NAME_LENGTH = 64;
/** Enough for any pattern's segments. A hostile path costs no more to read than this. */
const MAX_PATH_LENGTH = 4096;

const VERSION = String.raw`v\d{1,2}(?:[._]\d{1,2})?(?:p\d)?(?:(?:alpha|beta)\d?)?`;
const WITH_DIGITS =
  'oauth[12]|saml2|auth0|2fa|3ds?|ec2|s3|r2|d1|route53|k8s|i18n|ipv[46]|x509|sha(?:1|256|512)|md5|base64|utf8|mp[34]|b2[bc]|p2p';
const WORD = `(?:[a-z]{1,23}|${VERSION}|${WITH_DIGITS})`;
/** Words joined by punctuation, as in `chat.postMessage`, `.well-known` and `@types`. */
const NAME = new RegExp(`^(?:-|[@$._~-]?${WORD}(?:[._:-]{1,2}${WORD})*)$`, 'i');
/** A version with no `v`. It looks like an id, so it counts only where APIs put their version. */
const BARE_VERSION = /^(?:\d(?:\.\d)?|20\d\d-\d\d(?:-\d\d)?)$/;
/** What random letters have and words do not: great length, a long run of consonants, or only hex digits. */
const RANDOM_LETTERS = /[a-z]{20}|[A-Z]{9}|[b-df-hj-np-tv-xz]{6}|(?<![a-zA-Z])[a-fA-F]{8,}(?![a-zA-Z])/;
/** A verb after an id, as in `123:capture`. */
const VERB = /.(?::|%3[aA])([a-zA-Z][a-zA-Z_-]{2,63})$/;
const INNER_CAPITAL = /[a-zA-Z][A-Z]/;
const CAMEL_CASE_PART = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g;

/** Searching a path for secrets costs more than all the rest. These patterns have been searched, and hold none. */
const harmless = new Set<string>();
const MAX_HARMLESS = 2000;

/**
 * Gives `/v1/customers/{id}/sources/{id2}` for `/v1/customers/cus_9s6XKzkNRiz8i3/sources/42`. A verb after an id
 * stays, as in `/payments/{id}:capture`. `gatePathOf` turns the result into a valid path for a gate's `matches`.
 *
 * A segment stays only if it reads as words or as a version. Anything else could be a secret, so it is replaced. An id
 * that is a plain word, such as a repository's name, cannot be told from the rest of the path, and stays.
 */
export function pathPattern(path: string): string {
  const whole = path.includes('?') || path.includes('#') ? path.split(/[?#]/, 1)[0]! : path;
  const read = whole.slice(0, MAX_PATH_LENGTH);
  const isCut = read.length < whole.length;
  const pattern = withoutIds(read, isCut);
  if (harmless.has(pattern)) return pattern;
  // A secret of a known kind, such as a webhook's, is replaced even if it reads as words.
  const masked = withoutIds(withoutKnownShapes(read), isCut);
  if (harmless.size >= MAX_HARMLESS) harmless.clear();
  harmless.add(masked);
  return masked;
}

/** A gate's parameter is a whole segment, so the gate on `/payments/{id}:capture` is a gate on `/payments/{id}`. */
export function gatePathOf(pattern: string): string {
  return pattern.replace(/(?<=\}):[\w-]+/g, '');
}

function withoutIds(path: string, isCut: boolean): string {
  const segments = path.split('/').filter((segment) => segment !== '');
  // The start of a secret may look like a word.
  if (isCut) segments.pop();

  let pattern = '';
  let ids = 0;
  for (let index = 0; index < segments.length; index++) {
    const segment = segments[index]!;
    const isWhereVersionsGo = index < segments.length - 1 && (index === 0 || segments[index - 1] === 'api');
    const stays = isName(segment) || (isWhereVersionsGo && BARE_VERSION.test(segment));
    const longer = pattern + (stays ? `/${segment}` : (++ids === 1 ? '/{id}' : `/{id${ids}}`) + verbOf(segment));
    if (index === MAX_SEGMENTS || longer.length > MAX_PATTERN_LENGTH - '/*'.length) return `${pattern}/*`;
    pattern = longer;
  }
  if (isCut) return `${pattern}/*`;
  return pattern === '' || path.endsWith('/') ? `${pattern}/` : pattern;
}

function verbOf(segment: string): string {
  const verb = segment.includes(':') || segment.includes('%3') ? VERB.exec(segment)?.[1] : undefined;
  return verb !== undefined && isName(verb) ? `:${verb}` : '';
}

function isName(segment: string): boolean {
  if (segment.length > MAX_NAME_LENGTH || !NAME.test(segment)) return false;
  if (segment.length < 6) return true;
  if (RANDOM_LETTERS.test(segment)) return false;
  return !INNER_CAPITAL.test(segment) || segment.match(/[a-z]+/gi)!.every(isCamelCase);
}

/** Random letters change case far more often than `getChatMember` does, and leave parts with no vowel. */
function isCamelCase(letters: string): boolean {
  const parts = letters.match(CAMEL_CASE_PART)!;
  if (parts.length <= 2 && letters.length <= 8) return true;
  const odd = parts.filter((part) => part.length === 1 || !/[aeiouy]/i.test(part));
  return letters.length >= parts.length * 3.3 && odd.length <= (letters.length < 20 ? 1 : 0);
}
