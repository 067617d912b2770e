/** Lists all the ways in which servers might interpret a path, so that no spelling of it can avoid a gate. */
import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { fold } from '../../fold.js';
import { ambiguous } from '../../refusal.js';

const MAX_READINGS = 512;
const MAX_TOTAL_LENGTH = 256 * 1024;

/** A path that all servers read alike, apart from letter case. */
const PLAIN = /^(\/[\w~-]+)+$/;

/** Each is something that a real server, framework or load balancer does to a path before it routes. */
const TRANSFORMATIONS: ((path: string) => string)[] = [
  (path) => unescape(path),
  decodeWithinSegments,
  (path) => path.replace(/%u([\da-f]{4})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16))),
  (path) => path.normalize('NFKC'),
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/;[^/]*/g, ''),
  (path) => path.replace(/[#?;\0].*/s, ''),
  withoutBlanks,
  (path) => path.replace(/\/{2,}/g, '/'),
  // A URL parser, given //anything/charges, takes the first segment for a host.
  (path) => path.replace(/^\/{2,}[^/]+(?=\/)/, ''),
  resolveDotSegments,
  (path) => posix.normalize(path),
  (path) => path.replace(/(?<=.)\/$/, ''),
  // Drops a format suffix that is a segment by itself. `findRoutes` handles a suffix after a name, since here each dot
  // would add a reading.
  (path) => path.replace(/\/\.[^/]*$/, '/'),
];

/** Most routers split first and decode afterwards, so that an escaped slash stays inside its segment. */
export function decodeWithinSegments(path: string): string {
  return path.includes('%') ? unescape(path.replace(/%(?=2f)/gi, '%25')) : path;
}

export function withoutBlanks(path: string): string {
  return path.replace(/[\s\p{Cc}]+/gu, '');
}

/**
 * Follows RFC 3986, in which an empty segment counts as a segment. `posix.normalize` differs: it merges slashes first.
 */
function resolveDotSegments(path: string): string {
  const kept: string[] = [];
  for (const segment of path.split('/').slice(1)) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  return `/${kept.join('/')}`;
}

/**
 * Every list of segments that a plausible server could read this path as, case-folded.
 *
 * A single normal form would fail open, because the transformations give different paths in different orders:
 * `/a/..;/b` is `/b` only to a server that drops `;` parameters first. So they are applied in every order, until
 * nothing new appears.
 */
export function readingsOf(path: string): string[][] {
  if (PLAIN.test(path)) return [path.toLowerCase().split('/').slice(1)];

  const readings = new Set([path]);
  let length = 0;
  for (const reading of readings) {
    for (const transform of TRANSFORMATIONS) readings.add(transform(reading));
    length += reading.length;
    if (readings.size > MAX_READINGS || length > MAX_TOTAL_LENGTH) {
      throw ambiguous('path_form', 'servers could read this path in too many ways. Send it in its plain form.');
    }
  }
  return [...readings].map((reading) => (reading === '/' ? [] : fold(reading).split('/').slice(1)));
}
