/** Parses a gate's `matches` into a template, and checks whether a path has exactly that form. */

export type Segment = { literal: string } | { parameter: string };

/** A gate's `matches`, parsed. */
export interface Template {
  method: string;
  segments: Segment[];
  /** True if any number of further segments may follow, because the template ends in `/*` or `{name*}`. */
  open: boolean;
  /**
   * The name in a final `{name*}`. That parameter is also the last of `segments`, so it never matches an empty rest.
   */
  rest?: string;
}

/** A path that has a template's exact form. */
export interface ExactPath {
  parameters: Map<string, string>;
  /** Decoded, so that grants and declines treat two spellings of one path as the same request. */
  segments: string[];
}

const METHODS = ['ANY', 'GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];
const LITERAL = /^([\w.~!$&'()+,=:@-]|%[\dA-Fa-f]{2})+$/;

/** Throws a SyntaxError that says what is wrong with `matches`. */
export function parseTemplate(matches: string): Template {
  const [, method, path] = /^(\S+) (\/\S*)$/.exec(matches) ?? [];
  if (method === undefined || path === undefined) {
    throw new SyntaxError('must be a method and a path, such as "POST /charges/{id}"');
  }
  if (!METHODS.includes(method)) throw new SyntaxError(`the method must be one of ${METHODS.join(', ')}`);

  const parts = path.split('/').slice(1);
  const hasStar = parts.at(-1) === '*';
  const rest = /^\{([\w-]+)\*\}$/.exec(parts.at(-1) ?? '')?.[1];
  const segments = (hasStar ? parts.slice(0, -1) : parts).map((part, index): Segment => {
    const parameter = (index === parts.length - 1 ? rest : undefined) ?? /^\{([\w-]+)\}$/.exec(part)?.[1];
    if (parameter !== undefined) return { parameter };
    if (part.includes('*')) throw new SyntaxError('a star may only be a trailing /* or /{name*}');
    if (/^%7B.*%7D$/i.test(part)) throw new SyntaxError(`write a parameter with plain braces, not as ${part}`);
    if (/[{}]/.test(part)) throw new SyntaxError(`{name} must be a whole segment, which "${part}" is not`);
    if (part.startsWith(':')) throw new SyntaxError(`write a parameter as {${part.slice(1)}}, not as ${part}`);
    if (part.includes('?')) throw new SyntaxError('must not hold a query');
    const trailingSlash = part === '' && index === parts.length - 1;
    if (!trailingSlash && !(LITERAL.test(part) && decodeSegment(part) !== undefined)) {
      throw new SyntaxError(`"${part}" cannot be a segment of a path`);
    }
    return { literal: part };
  });

  const template = { method, segments, open: hasStar || rest !== undefined, ...(rest !== undefined && { rest }) };
  const names = parametersOf(template).map((name) => name.toLowerCase());
  if (new Set(names).size < names.length) throw new SyntaxError('two parameters have the same name');
  return template;
}

export function parametersOf({ segments }: Template): string[] {
  return segments.flatMap((segment) => ('parameter' in segment ? segment.parameter : []));
}

/**
 * Matches strictly: each literal segment must be exactly as written, and each other segment must be unambiguous once
 * decoded.
 */
export function matchExactly({ segments, open, rest }: Template, path: string): ExactPath | undefined {
  const parts = path.split('/').slice(1);
  if (open ? parts.length < segments.length : parts.length !== segments.length) return undefined;

  const exact: ExactPath = { parameters: new Map(), segments: [] };
  for (const [index, part] of parts.entries()) {
    const segment = segments[index];
    const isLiteral = segment !== undefined && 'literal' in segment;
    const trailingSlash = segment === undefined && part === '' && index === parts.length - 1;
    const value = isLiteral ? segment.literal === part && part : trailingSlash ? '' : decodeSegment(part);
    if (typeof value !== 'string') return undefined;
    if (segment !== undefined && !isLiteral) exact.parameters.set(segment.parameter, value);
    exact.segments.push(value);
  }
  if (rest === undefined) return exact;

  // The rest is one value, whether or not its slashes were escaped. Reject an empty part: a server may drop it, and
  // then act on a different value from the one that was tested.
  const value = exact.segments.splice(segments.length - 1).join('/');
  if (value.split('/').includes('')) return undefined;
  return { parameters: exact.parameters.set(rest, value), segments: [...exact.segments, value] };
}

const DOT_SEGMENT_SEMICOLON_OR_CONTROL = /(^|[/\\])\.\.?([/\\]|$)|[;\p{Cc}]/u;

function decodeSegment(part: string): string | undefined {
  if (!/^[\x21-\x7e]+$/.test(part) || /[\\#]/.test(part)) return undefined;
  try {
    const value = decodeURIComponent(part);
    // A second server on the way may decode again, so look for a path traversal in the fully decoded text.
    const again = value.replace(/%(?:25)*([0-7][\da-f])/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
    return DOT_SEGMENT_SEMICOLON_OR_CONTROL.test(again) ? undefined : value;
  } catch {
    return undefined;
  }
}
