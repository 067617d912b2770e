/** Indexes path templates in a tree, and finds every template that any reading of a path could match. */
import { unescape } from 'node:querystring';
import { fold } from '../../fold.js';
import { decodeWithinSegments, withoutBlanks } from './readings.js';
import type { Segment, Template } from './template.js';

/**
 * A tree of templates with one level for each segment, so that a look-up costs the same with one gate as with
 * thousands.
 */
export interface Routes<T> {
  literals: Map<string, Routes<T>>;
  longestLiteral: number;
  parameter?: Routes<T>;
  endingHere: Route<T>[];
  openFromHere: Route<T>[];
}

interface Route<T> {
  method: string;
  entry: T;
}

/** A server that routes `/Messages.json` routes `/Messages` and `/Messages.xml` too. `chat.delete` has no suffix. */
const FORMAT_SUFFIX = /\.(json|xml|csv|html?|ya?ml|txt)$/;

function noRoutes<T>(): Routes<T> {
  return { literals: new Map(), longestLiteral: 0, endingHere: [], openFromHere: [] };
}

export function buildRoutes<T extends { template: Template }>(entries: T[]): Routes<T> {
  const root = noRoutes<T>();
  for (const entry of entries) {
    const { method, open } = entry.template;
    // Some servers keep an escaped slash inside its segment and others split on it, so index the template both ways.
    const ends = [decodeWithinSegments, unescape].map((decode) =>
      stepsOf(entry.template, decode).reduce(childFor, root),
    );
    for (const end of new Set(ends)) (open ? end.openFromHere : end.endingHere).push({ method, entry });
  }
  return root;
}

/**
 * Normalises a template's segments to compare with a reading: decoded and case-folded, with no white space, format
 * suffix or trailing slash.
 */
function stepsOf({ segments, open }: Template, decode: (text: string) => string): Segment[] {
  const isStep = (segment: Segment): boolean => 'parameter' in segment || segment.literal !== '';
  const steps = segments
    .flatMap((segment): Segment[] => {
      if ('parameter' in segment) return [segment];
      const literals = fold(withoutBlanks(decode(segment.literal))).split('/');
      return literals.map((literal) => ({ literal }));
    })
    .filter(isStep);
  const last = steps.at(-1);
  if (open || last === undefined || 'parameter' in last) return steps;
  return steps.with(-1, { literal: last.literal.replace(FORMAT_SUFFIX, '') }).filter(isStep);
}

function childFor<T>(node: Routes<T>, step: Segment): Routes<T> {
  if ('parameter' in step) return (node.parameter ??= noRoutes());
  const next = node.literals.get(step.literal) ?? noRoutes();
  node.literals.set(step.literal, next);
  node.longestLiteral = Math.max(node.longestLiteral, step.literal.length);
  return next;
}

/** Matches generously: returns every entry that any reading of the path reaches, whatever the entry's method. */
export function findRoutes<T>(root: Routes<T>, readings: string[][]): T[] {
  const found: Route<T>[] = [];
  for (const segments of readings) collect(found, root, segments, 0);
  return found.length === 0 ? [] : [...new Set(found.map(({ entry }) => entry))];
}

function collect<T>(found: Route<T>[], node: Routes<T> | undefined, segments: string[], depth: number): void {
  if (!node) return;
  found.push(...node.openFromHere);
  const segment = segments[depth];
  if (segment === undefined) return void found.push(...node.endingHere);

  const isLast = depth === segments.length - 1;
  if (isLast && segment === '') return void found.push(...withEmptyParameter(node));
  for (const name of isLast ? stemsOf(segment, node.longestLiteral) : [segment]) {
    collect(found, node.literals.get(name), segments, depth + 1);
  }
  collect(found, node.parameter, segments, depth + 1);
}

/** A last segment, and each part of it that ends before a dot. `a.b.json` gives itself, `a` and `a.b`. */
function stemsOf(segment: string, longest: number): string[] {
  if (!segment.includes('.')) return [segment];
  const dots = [...segment.slice(0, longest + 1).matchAll(/\./g)];
  return [segment, ...dots.map(({ index }) => segment.slice(0, index))];
}

/**
 * Some routers match `/charges/` to `/charges/{id}` with an empty id, but only if `/charges` has no route of its own.
 * If both gates applied, no request could have the exact form of both.
 */
function withEmptyParameter<T>({ parameter, endingHere }: Routes<T>): Route<T>[] {
  const routes = parameter ? [...parameter.endingHere, ...parameter.openFromHere] : [];
  return routes.filter(({ method }) => !endingHere.some((own) => own.method === method));
}
