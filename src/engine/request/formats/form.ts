/** Parses URL-encoded forms, both as a body and as a URL's query. */
import { ambiguous, type Refusal } from '../../refusal.js';
import { type BodyOperation, malformed, NO_BODY, type ParsedBody, plainTypeOf, utf8Of } from '../body.js';
import { MAX_DEPTH, MAX_VALUES, pastLimit, QUERY_FIELD } from '../fields.js';
import { formOperation, type Pair } from './form-fields.js';

interface RawPair extends Pair {
  value: string;
  /** Decoded, and not respelt. */
  sentKey: string;
  rawKey: string;
  rawValue: string;
}

const MAX_KEY_LENGTH = 256;

/** `a`, `a[b]`, `a[0][b]` or `a[]`. Servers disagree about stray brackets and white space, and about `a[][b]`. */
const KEY = /^(?!\s)[^[\]{}"\p{C}]+(?<!\s)(\[[^[\]\p{C}]+\])*(\[\])?$/u;

/** Text that every server decodes alike, and that keeps its spelling when a form is serialised again. */
const PLAIN = /^[\w.~*!'()%+[\]-]*$/;

/** Some servers end a pair at a semicolon, a line or a zero byte, and some end a key at the first `]=` of a pair. */
const DISPUTED = /[;\p{Cc}]|\]=/u;

const FORM_TYPE = 'application/x-www-form-urlencoded';

export const readForm = (bytes: Buffer): ParsedBody => readRespeltForm(bytes, (key) => key);

/** `respell` gives the key by which a gate's fields find a pair. What is sent keeps its own spelling. */
export function readRespeltForm(bytes: Buffer, respell: (key: string) => string): ParsedBody {
  const pairs = parsePairs(utf8Of(bytes, 'a form'), (cause) => malformed('a form', cause), respell);
  const encode = (raw: string, decoded: string): string => (PLAIN.test(raw) ? raw : encodeURIComponent(decoded));
  const isPlain = ({ rawKey, rawValue }: RawPair): boolean => PLAIN.test(rawKey) && !DISPUTED.test(rawValue);
  return {
    contentType: FORM_TYPE,
    serialise: () =>
      Buffer.from(
        pairs.map((pair) => `${encode(pair.rawKey, pair.sentKey)}=${encode(pair.rawValue, pair.value)}`).join('&'),
      ),
    isPlainUnder: (contentType) => plainTypeOf(contentType) === FORM_TYPE && pairs.every(isPlain),
    operations: () => [formOperation(pairs, '')],
  };
}

/**
 * Reads a query as a form whose fields' names start with `prefix`. A query is never rewritten, so it must already be
 * unambiguous.
 */
export function readQuery(query: string, prefix = QUERY_FIELD): BodyOperation {
  if (query === '') return NO_BODY;
  const fault = (cause: string): Refusal => ambiguous('query_string', `the query cannot be checked: ${cause}.`);
  if (/[;#]|[^\x21-\x7e]/.test(query)) throw fault('it holds a character that must be escaped');
  const pairs = parsePairs(query.slice(1), fault);
  if (pairs.length === 0) throw fault('it is empty. Leave the question mark out');
  return formOperation(pairs, prefix);
}

function parsePairs(text: string, fault: (cause: string) => Refusal, respell?: (key: string) => string): RawPair[] {
  // `URLSearchParams` would let a broken escape through, which other servers drop, keep or replace.
  const decode = (piece: string): string => {
    try {
      return decodeURIComponent(piece.includes('+') ? piece.split('+').join(' ') : piece);
    } catch {
      throw fault('it has a percent-escape that is broken or is not UTF-8');
    }
  };

  const pairs = [];
  const checked = keyChecker(fault, respell);
  for (const [piece] of text.matchAll(/[^&]+/g)) {
    const mark = piece.indexOf('=');
    const [rawKey, rawValue] = mark === -1 ? [piece, ''] : [piece.slice(0, mark), piece.slice(mark + 1)];
    const [sentKey, value] = [decode(rawKey), decode(rawValue)];
    pairs.push({ key: checked(sentKey), sentKey, value, rawKey, rawValue });
  }
  return pairs;
}

/** Returns a function that checks each key of one form in turn, and gives it respelt. */
export function keyChecker(fault: (cause: string) => Refusal, respell = (key: string) => key): (key: string) => string {
  let count = 0;
  let values = 0;
  return (sentKey) => {
    count++;
    // Do not quote the key in the message. It may really be a whole body in another format, including its secrets.
    if (sentKey.length > MAX_KEY_LENGTH || !KEY.test(sentKey))
      throw fault(`key number ${count} is not like a, a[b] or a[]`);
    const key = respell(sentKey);
    const depth = key.split('[').length;
    if (depth > MAX_DEPTH) throw pastLimit(MAX_DEPTH, 'levels');
    if ((values += depth) > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
    return key;
  };
}
