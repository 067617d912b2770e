/** Defines a bundle of spend rules, and caches the form in which it is evaluated. */
import type { z } from 'zod';
import { digestOf } from '../digest.js';
import type { Kind } from './kind.js';
import * as kinds from './kinds/index.js';
import { type Rates, readRates } from './rates.js';

type Kinds = typeof kinds;

export const KINDS = { ...kinds } as unknown as Record<keyof Kinds, Kind<z.ZodRawShape>>;

export type Rule = {
  [Name in keyof Kinds]: { id: string; kind: Name; name: string; enabled: boolean } & z.infer<
    z.ZodObject<Kinds[Name]['shape']>
  >;
}[keyof Kinds];

export type WindowRule = Extract<Rule, { window_days: number }>;

/**
 * A bundle is published as a whole and never changes. It includes its exchange rates, so that a replay needs nothing
 * else.
 */
export interface Bundle {
  version: string;
  usd_per_unit: Record<string, string>;
  rules: Rule[];
}

export interface ReadyBundle {
  rates: Rates;
  /** The enabled rules. */
  rules: Rule[];
  /** The enabled rules that count a vendor's payments. */
  windowRules: WindowRule[];
  /**
   * A hash of each rule's terms, by rule id. A grant is given for these hashes, so a rule that has changed needs a new
   * approval.
   */
  keys: Map<string, string>;
}

const readyBundles = new WeakMap<Bundle, ReadyBundle>();

export function ready(bundle: Bundle): ReadyBundle {
  const known = readyBundles.get(bundle);
  if (known) return known;
  const rules = bundle.rules.filter(({ enabled }) => enabled);
  const made = {
    rates: readRates(bundle.usd_per_unit),
    rules,
    windowRules: rules.filter((rule) => 'window_days' in rule),
    keys: new Map(rules.map((rule) => [rule.id, digestOf(rule)])),
  };
  readyBundles.set(bundle, made);
  return made;
}
