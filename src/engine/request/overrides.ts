/** Detects method and path overrides, with which a request could reach a gated operation without matching its gate. */
import { unescape } from 'node:querystring';
import { fold } from '../fold.js';
import { ambiguous, type Refusal } from '../refusal.js';
import { grpcLabelOf } from './grpc-head.js';
import { endToEnd, type RequestHead, valuesOf } from './head.js';
import { withoutNuls } from './text.js';

/** Headers that some frameworks obey in place of the request's own method or path. */
// prettier-ignore
const OVERRIDE_HEADERS = [
  'x-http-method-override', 'x-http-method', 'x-method-override', 'x-original-method', 'x-forwarded-method',
  'x-original-url', 'x-original-uri', 'x-rewrite-url', 'x-override-url', 'x-forwarded-uri', 'x-forwarded-path',
  'x-forwarded-prefix', 'x-envoy-original-path',
];
/** CGI-style servers read an underscore in a header's name as a hyphen. */
const OVERRIDE_HEADER = new RegExp(`^(?:${OVERRIDE_HEADERS.join('|').replaceAll('-', '[-_]')})$`, 'i');

/** PHP reads a dot or a space in a name as an underscore, and `_method[]` as `_method`. */
const FORM_KEY = /(^|[?&;])[ +]*[_. +[]method(\[[^=&]{0,64})?(=|&|$)/;
/** Google's APIs take a method, or any header, from the query of even a GET. */
const GOOGLE_KEY = /[?&;][ +]*(\$http(?:method|headers))\b/;
const MULTIPART_KEY = /name\*?\s{0,64}=\s{0,64}["']?([\w-]{0,32}'[\w-]{0,32}')?\\?[_. ]method\b/;
const JSON_KEY = /"_method"\s*:/;

function override(where: string): Refusal {
  const advice = 'Use the real method and path instead.';
  return ambiguous('method_override', `${where} could send it to another operation on a gated host. ${advice}`);
}

/** If the head contains an override, says where it is. */
export function overrideInHead({ method, headers, query }: RequestHead): string | undefined {
  const header = headers.find((each) => OVERRIDE_HEADER.test(each[0]));
  if (header) return `the header ${header[0]}`;
  // Some gRPC servers never look at the method, and would run a GET as the call.
  if (method !== 'POST' && grpcLabelOf(headers)) return "gRPC's Content-Type on a request that is not a POST";
  if (query === '') return undefined;
  const decoded = fold(unescape(query));
  const key = FORM_KEY.test(decoded) ? '_method' : GOOGLE_KEY.exec(decoded)?.[1];
  return key && `${key} in the query`;
}

export function rejectOverridesInHead(head: RequestHead): void {
  const where = overrideInHead(head);
  if (where) throw override(where);
}

/**
 * Frameworks look for `_method` in a form, a multipart body or JSON. They treat a body with no Content-Type as a form.
 */
export function couldOverrideInBody({ headers }: RequestHead): boolean {
  return /^\s*$|form|multipart|json/i.test(valuesOf(endToEnd(headers), 'content-type').join());
}

export function rejectOverrideAmong(names: string[]): void {
  if (names.some((name) => /^[_. ]method$/.test(fold(name)))) throw override('_method in the body');
}

/**
 * For a body in no declared format. Its Content-Type may be wrong, so it is searched as a form, as multipart and as
 * JSON.
 */
export function rejectOverrideInBytes(bytes: Buffer): void {
  const text = withoutNuls(bytes).toString('latin1');
  // The global `unescape` decodes each escape as one byte, and is fast even on millions of them.
  const decoded = globalThis.unescape(text.replaceAll('\\u', '%u')).toLowerCase();
  if ([FORM_KEY, MULTIPART_KEY, JSON_KEY].some((key) => key.test(decoded))) throw override('_method in the body');
}
