/** Defines the schema of each key in an `approval` block. */
import { z } from 'zod';
import { BODY_FORMATS } from '../../engine/gate.js';
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { isPassedOn } from '../../engine/request/upgrades.js';
import { RISKS } from '../../engine/risk.js';
import { name, strict, word } from '../value-schemas.js';
import { fieldName, only, when } from './field-names.js';
import { hostGroup } from './host-groups.js';

export const template = z.string().transform((text, context) => {
  const matches = text.trim().replace(/^(\w+)\s+/, (_, method: string) => `${method.toUpperCase()} `);
  try {
    parseTemplate(matches);
    return matches;
  } catch (error) {
    context.addIssue((error as SyntaxError).message);
    return z.NEVER;
  }
});

const positive = z.int().min(1, 'must be above zero');

const label = z.string().trim().min(1, 'must not be empty').max(60, 'must have at most 60 characters');

/** The formats that a Content-Type tells apart. */
const LABELLED = ['json', 'form', 'multipart'] as const;

const formats = z
  .preprocess((written) => [written].flat(), z.array(word(BODY_FORMATS)))
  .refine(
    (list) =>
      list.length === 1 || (list.length > 1 && list.length === LABELLED.filter((each) => list.includes(each)).length),
    'must be one format, or [json, form] or another list of json, form and multipart',
  );

const protocol = z
  .string()
  .toLowerCase()
  .refine(isPassedOn, 'must be a protocol that carries no HTTP, such as websocket, SPDY/3.1 or tcp');

const protocols = z
  .preprocess((written) => [written].flat(), z.array(protocol).min(1, 'must name a protocol'))
  .transform((list) => [...new Set(list)].toSorted());

export const shape = {
  requires: name,
  matches: template,
  binds: z.array(fieldName),
  covers: z.string().min(1).optional(),
  identified_by: fieldName.optional(),
  risk: word(RISKS).default('high'),
  auto: word(['allowed', 'never']).optional(),
  numbers: z.array(fieldName).default([]),
  free: z.array(fieldName).optional(),
  amount: strict({
    field: fieldName,
    currency: z.string().regex(/^[A-Z]{3}$/, 'must be three upper-case letters, such as GBP'),
    minor_units: z.int().min(0, 'must be from 0 to 4').max(4, 'must be from 0 to 4'),
    currency_field: fieldName.optional(),
    currency_case: word(['upper', 'lower'])
      .transform((written) => (written === 'lower' ? written : undefined))
      .optional(),
    decimal: z
      .boolean()
      .transform((written) => written || undefined)
      .optional(),
  }).optional(),
  bands: strict({ low: positive.optional(), medium: positive.optional() }).optional(),
  floor: strict({ medium: positive.optional(), high: positive.optional() }).optional(),
  facts: strict({ vendor: fieldName.optional(), mcc: fieldName.optional(), country: fieldName.optional() })
    .refine((facts) => Object.keys(facts).length > 0, 'must name a vendor, mcc or country')
    .optional(),
  idempotency: fieldName.optional(),
  must_test: z.array(fieldName).optional(),
  slash_commands: z.array(fieldName).min(1, 'must name a field').optional(),
  empty_query: z.boolean().default(false),
  query_as_body: z.boolean().default(false),
  omit_empty: z.array(fieldName).min(1, 'must name a field').optional(),
  echoes: z.array(fieldName).optional(),
  body: formats.default(['json']),
  proto: z.string().min(1, 'must name a .proto file').optional(),
  when: when.optional(),
  fallback: z.boolean().default(false),
  unreadable: word(['reject', 'ask']).default('reject'),
  secret_body: z.boolean().default(false),
  upgrade: protocols.optional(),
  host_group: hostGroup.optional(),
  only: only.optional(),
  show: z
    .record(z.string(), label, 'must give a label for each field, such as { customer: Customer }')
    .transform((labels) => Object.entries(labels).map(([field, text]) => ({ field, label: text })))
    .optional(),
  payee: z.preprocess((written) => [written].flat(), z.array(fieldName)).optional(),
};

export const DECLARATION_KEYS = Object.keys(shape);

/** Whether `value` would be valid for `key` in an `approval` block. */
export function isValidApprovalValue(key: string, value: unknown): boolean {
  return shape[key as keyof typeof shape].safeParse(value).success;
}

export type Block = z.infer<ReturnType<typeof strict<typeof shape>>>;
