/** Defines the schema of a spend-rule bundle, which files, the API and a model's drafts all share. */
import { z } from 'zod';
import { type Bundle, KINDS, type Rule } from '../engine/rules/bundle.js';
import type { Kind } from '../engine/rules/kind.js';
import { RATE_PLACES } from '../engine/rules/rates.js';
import { currency, typed } from '../engine/rules/terms.js';
import { name, plainErrors, strict } from './value-schemas.js';
import { readTextFile } from './text-file.js';
import { readYaml } from './yaml.js';

const MAX_RULES = 500;

export const ruleId = z.preprocess((value) => (Number.isInteger(value) ? String(value) : value), name);
export const label = z
  .string()
  .trim()
  .regex(/^\P{C}{1,200}$/u, 'must be one line of up to 200 characters');

function schemaOf([kindName, kind]: [string, Kind<z.ZodRawShape>]): z.ZodObject {
  const common = { id: ruleId, kind: z.literal(kindName), name: label.optional(), enabled: z.boolean().default(true) };
  return strict({ ...common, ...kind.shape })
    .describe(kind.meaning)
    .superRefine((rule, context) => {
      const fault = kind.fault?.(rule);
      if (fault) context.addIssue({ code: 'custom', path: [fault.field], message: fault.cause });
    });
}

const kinds = Object.entries(KINDS).map(schemaOf);

/** A rule as it is written. Use this to describe rules, and `ruleSchema` to parse one. */
export const writtenRule = z.discriminatedUnion(
  'kind',
  kinds as [z.ZodObject],
  `must be one of ${Object.keys(KINDS).join(', ')}`,
);

/** Each error gives the rule's id as well as its position, because the author knows the rule by its id. */
export const ruleSchema = z.unknown().transform((value, context): Rule => {
  const { id, kind } = (value ?? {}) as { id?: unknown; kind?: unknown };
  const folded = typeof kind === 'string' ? { ...(value as object), kind: kind.trim().toLowerCase() } : value;
  const { data, error } = writtenRule.safeParse(folded, { error: plainErrors });
  const which = ruleId.safeParse(id).success ? ` (in the rule "${String(id)}")` : '';
  for (const { path, message } of error?.issues ?? [])
    context.addIssue({ code: 'custom', path, message: message + which });
  return data ? ({ ...data, name: data.name ?? data.id } as Rule) : z.NEVER;
});

const RATE = new RegExp(String.raw`^(?=.*[1-9])\d{1,9}(\.\d{1,${RATE_PLACES}})?$`);
const rate = typed(
  (value) => (RATE.test(String(value).trim()) ? String(value).trim() : null),
  `a decimal above zero with up to ${RATE_PLACES} places, such as "1.08"`,
);

const rates = z.record(z.string(), rate).transform((written, context) => {
  const read: Record<string, string> = {};
  for (const [key, value] of Object.entries(written)) {
    const { data: code = '', error } = currency.safeParse(key);
    const isWrongDollar = code === 'USD' && Number(value) !== 1;
    const message = error?.issues[0]?.message ?? (code in read ? 'is there twice' : isWrongDollar && 'must be 1');
    if (message) context.addIssue({ code: 'custom', path: [key], message });
    read[code] = value;
  }
  return read;
});

// Refuse a number with a fraction, because YAML reads an unquoted 2027.10 as 2027.1.
const version = z.preprocess(
  (value) => (Number.isInteger(value) ? String(value) : value),
  z.string('must be text, in quotes').regex(/^[A-Za-z0-9][\w.:+-]{0,63}$/, 'must be a name, such as "2027-q1"'),
);

export const bundleShape = {
  version,
  usd_per_unit: z.preprocess((value) => value ?? {}, rates).prefault({}),
  rules: z.array(z.unknown()).max(MAX_RULES, `may be at most ${MAX_RULES}`).pipe(z.array(ruleSchema)),
};

/** Checks a bundle's rules against each other and against its exchange rates. */
export function checkBundle<Checked extends Bundle>(bundle: Checked, context: z.RefinementCtx): Checked {
  const ids = new Set<string>();
  for (const [index, rule] of bundle.rules.entries()) {
    const fault = (field: string, message: string): void =>
      context.addIssue({
        code: 'custom',
        path: ['rules', index, field],
        message: `${message} (in the rule "${rule.id}")`,
      });
    if (ids.has(rule.id)) fault('id', 'an earlier rule has the same id');
    ids.add(rule.id);
    if ('currency' in rule && rule.currency !== 'USD' && !(rule.currency in bundle.usd_per_unit)) {
      fault('currency', `${rule.currency} has no rate in usd_per_unit`);
    }
  }
  return bundle;
}

export const bundleSchema: z.ZodType<Bundle> = strict(bundleShape).transform(checkBundle);

export function loadBundle(file: string): Bundle {
  return readYaml(file, readTextFile(file)).parse(bundleSchema);
}
