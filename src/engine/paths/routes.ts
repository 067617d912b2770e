import { unescape } from 'node:querystring';
import { fold } from '../fold.js';
import type { Template } from './template.js';

/** Templates by segment, so that a look-up costs the same with one gate as with thousands. */
export interface Routes<T> {
  literals: Map<string, Routes<T>>;
  parameter?: Routes<T>;
  endingHere: T[];
  openFromHere: T[];
}

/** A server that routes `/Messages.json` routes `/Messages` and `/Messages.xml` too. `chat.delete` has no suffix. */
const FORMAT_SUFFIX = /\.(json|xml|csv|html?|ya?ml|txt)$/;

function noRoutes<T>(): Routes<T> {
  return { literals: new Map(), endingHere: [], openFromHere: [] };
}

export function buildRoutes<T extends { template: Template }>(entries: T[]): Routes<T> {
  const root = noRoutes<T>();
  for (const entry of entries) {
    const { open } = entry.template;
    const segments = entry.template.segments.filter((segment) => !('literal' in segment) || segment.literal !== '');
    let node = root;
    for (const [index, segment] of segments.entries()) {
      if ('parameter' in segment) {
        node = node.parameter ??= noRoutes();
        continue;
      }
      const folded = fold(unescape(segment.literal));
      const literal = index === segments.length - 1 && !open ? folded.replace(FORMAT_SUFFIX, '') : folded;
      const next = node.literals.get(literal) ?? noRoutes();
      node.literals.set(literal, next);
      node = next;
    }
    (open ? node.openFromHere : node.endingHere).push(entry);
  }
  return root;
}

/** Matching is wide: every entry that any of the path's readings reaches, whatever its method. */
export function findRoutes<T>(root: Routes<T>, readings: string[][]): T[] {
  const found = new Set<T>();
  const walk = (node: Routes<T> | undefined, segments: string[], depth: number): void => {
    if (!node) return;
    for (const entry of node.openFromHere) found.add(entry);
    const segment = segments[depth];
    if (segment === undefined) {
      for (const entry of node.endingHere) found.add(entry);
      return;
    }
    walk(node.literals.get(segment), segments, depth + 1);
    walk(node.parameter, segments, depth + 1);
  };
  for (const segments of readings) walk(root, segments, 0);
  return [...found];
}
