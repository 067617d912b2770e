import { z } from 'zod';
import { fold } from '../../engine/fold.js';
import type { Declaration, When } from '../../engine/gate.js';
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { isInBody } from '../../engine/request/fields.js';
import { REF_FIELDS } from '../../engine/request/formats/git-push.js';
import { BODY_FORMATS, type BodyFormat } from '../../engine/request/formats/index.js';
import { RISKS } from '../../engine/risk.js';
import { name, strict, word } from '../shapes.js';
import { disagree, fieldName, when } from './field-names.js';
import { problemsOf } from './problems.js';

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

const formats = z
  .preprocess((written) => [written].flat(), z.array(word(BODY_FORMATS)))
  .refine((list) => list.length === 1 || list.toSorted().join() === 'form,json', 'must be one format, or [json, form]');

const shape = {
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
  echoes: z.array(fieldName).optional(),
  body: formats.default(['json']),
  when: when.optional(),
};

export const DECLARATION_KEYS = Object.keys(shape);

/** Whether this would do as the value of that key in an `approval` block. */
export function fitsDeclaration(key: string, value: unknown): boolean {
  return shape[key as keyof typeof shape].safeParse(value).success;
}

export type Block = z.infer<ReturnType<typeof strict<typeof shape>>>;

/** An `approval` block. `skillFree` is the `free` of its SKILL.md. */
export function declarationSchema(skillFree: string[]): z.ZodType<Declaration> {
  return strict(shape).transform((written, context) => {
    const block = withRefsBound(written);
    for (const [path, message] of problemsOf(block, skillFree)) {
      context.addIssue({ code: 'custom', path, message });
    }
    // What has its default is left out, so that writing it out does not change the gate's key.
    const { body, echoes = [], must_test = [], auto = 'allowed', ...rest } = block;
    return {
      ...rest,
      auto,
      free: freeOf(block, skillFree),
      ...(echoes.length > 0 && { echoes: echoes.toSorted() }),
      ...(must_test.length > 0 && { must_test: must_test.toSorted() }),
      ...(body.join() !== 'json' && { body }),
      ...(block.when && { when: asWritten(block.when, body) }),
    };
  });
}

/** Like a path, a pushed ref is shown and recorded whole. */
function withRefsBound(block: Block): Block {
  if (!block.body.includes('git-push')) return block;
  const implied = REF_FIELDS.filter((field) => !block.binds.includes(field) && !block.free?.includes(field));
  return { ...block, binds: [...block.binds, ...implied] };
}

/** A gate that binds what its skill calls free means the stricter of the two. */
function freeOf({ binds, free = [], idempotency, when: selects = {} }: Block, skillFree: string[]): string[] {
  const own = [...binds, ...free, ...Object.keys(selects)];
  const fits = (field: string): boolean => !own.some((other) => fold(other) === fold(field) || disagree(field, other));
  const inherited = skillFree.filter(fits);
  const isNew = (field: string): boolean => ![...own, ...inherited].some((other) => fold(other) === fold(field));
  return [...new Set([...free, ...inherited, ...(idempotency === undefined ? [] : [idempotency].filter(isNew))])];
}

/** In a form, a query or a header, every value is text. */
export function asWritten(values: When, body: BodyFormat[]): When {
  const isText = (field: string): boolean => !isInBody(field) || body.join() === 'form';
  return Object.fromEntries(
    Object.entries(values).map(([field, value]) => [field, isText(field) ? String(value) : value]),
  );
}
