/** Defines a request's validated head, and reads and filters its headers. */
import type { Origin } from '../network/hosts.js';

/** Headers are ordered pairs, with their names as they were sent. A map would lose order, case and repeats. */
export type Header = [name: string, value: string];

export interface RequestHead {
  method: string;
  origin: Origin;
  path: string;
  /** With its `?`, or empty. */
  query: string;
  headers: Header[];
  /** Set if the connection is to carry another protocol, unread: the Upgrade header, or `tcp` for a TCP host. */
  upgrade?: string | undefined;
}

/** The hop-by-hop headers, and Countersign's own. */
const NOT_FORWARDED =
  /^(?:connection|keep-alive|proxy-(?:authenticate|authorization|connection)|te|transfer-encoding|upgrade|countersign-.*)$/i;

/**
 * These are kept even if `Connection` names them. Dropping them would change where a message goes, or where it ends.
 */
const ESSENTIAL = new Set(['host', 'content-length']);

export function splitTarget(target: string): Pick<RequestHead, 'path' | 'query'> {
  const mark = target.indexOf('?');
  return mark === -1 ? { path: target, query: '' } : { path: target.slice(0, mark), query: target.slice(mark) };
}

export function valuesOf(headers: Header[], lowerCaseName: string): string[] {
  // This runs many times for every request, so it compares lengths first, which rules out most names.
  const values: string[] = [];
  for (const header of headers) {
    if (header[0].length === lowerCaseName.length && header[0].toLowerCase() === lowerCaseName) values.push(header[1]);
  }
  return values;
}

export function withoutHeaders(headers: Header[], lowerCaseNames: string[]): Header[] {
  return headers.filter((header) => !lowerCaseNames.includes(header[0].toLowerCase()));
}

/** The items of a comma-separated header, in lower case. */
export function tokensOf(headers: Header[], lowerCaseName: string): string[] {
  const tokens: string[] = [];
  for (const value of valuesOf(headers, lowerCaseName)) {
    // Splitting is slow, and most of these headers have one item.
    for (const item of value.includes(',') ? value.split(',') : [value]) {
      const token = item.trim().toLowerCase();
      if (token !== '') tokens.push(token);
    }
  }
  return tokens;
}

/** The headers to forward: all except the hop-by-hop ones and Countersign's own. Those in `kept` stay regardless. */
export function endToEnd(headers: Header[], kept?: string[]): Header[] {
  const named = tokensOf(headers, 'connection').filter((name) => !ESSENTIAL.has(name) && !NOT_FORWARDED.test(name));
  return headers.filter((header) => {
    const isDropped = NOT_FORWARDED.test(header[0]) || (named.length > 0 && named.includes(header[0].toLowerCase()));
    return !isDropped || kept?.includes(header[0].toLowerCase());
  });
}
