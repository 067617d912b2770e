import { z } from 'zod';
import { fold } from '../../engine/fold.js';
import type { Declaration } from '../../engine/gate.js';
import { parametersOf, parseTemplate } from '../../engine/paths/template.js';
import { HEADER_FIELD } from '../../engine/request/fields.js';
import { isAlwaysFree } from '../../engine/request/free-headers.js';
import { endToEnd } from '../../engine/request/head.js';
import { bandFault, RISKS } from '../../engine/risk.js';
import { name, strict, word } from '../shapes.js';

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

export const fieldName = z
  .string()
  .regex(
    /^(header:[\w-]+|[^\s:.[\]"\p{C}]([^:.[\]\p{C}]*[^\s:.[\]\p{C}])?)$/u,
    'must be a path parameter, a top-level field of the body, or header:Name',
  );

const positive = z.int().min(1, 'must be above zero');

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
  }).optional(),
  bands: strict({ low: positive.optional(), medium: positive.optional() }).optional(),
  floor: strict({ medium: positive.optional(), high: positive.optional() }).optional(),
  facts: strict({ vendor: fieldName.optional(), mcc: fieldName.optional(), country: fieldName.optional() })
    .refine((facts) => Object.keys(facts).length > 0, 'must name a vendor, mcc or country')
    .optional(),
  idempotency: fieldName.optional(),
  body: word(['json']).optional(),
};

export const DECLARATION_KEYS = Object.keys(shape);

type Block = z.infer<ReturnType<typeof strict<typeof shape>>>;
type Problem = [path: PropertyKey[], cause: string];

/** An `approval` block. `skillFree` is the `free` of its SKILL.md. */
export function declarationSchema(skillFree: string[]): z.ZodType<Declaration> {
  return strict(shape).transform((block, context) => {
    for (const [path, message] of [...fieldProblems(block, skillFree), ...moneyProblems(block)]) {
      context.addIssue({ code: 'custom', path, message });
    }
    const { body: _body, auto = 'allowed', free = [], ...rest } = block;
    // A gate that binds what its skill calls free means the stricter of the two.
    const inherited = skillFree.filter((field) => ![...block.binds, ...free].some((own) => fold(own) === fold(field)));
    const declared = [...block.binds, ...free, ...inherited].map(fold);
    const key =
      block.idempotency === undefined || declared.includes(fold(block.idempotency)) ? [] : [block.idempotency];
    return { ...rest, auto, free: [...new Set([...free, ...inherited, ...key])] };
  });
}

function* fieldProblems(block: Block, skillFree: string[]): Generator<Problem> {
  const { binds, numbers, free = [], covers, identified_by } = block;
  const parameters = parametersOf(parseTemplate(block.matches));

  const declared = new Set<string>();
  for (const [list, fields] of Object.entries({ binds, free })) {
    for (const [index, field] of fields.entries()) {
      const parameter = parameters.find((each) => fold(each) === fold(field));
      if (declared.has(fold(field))) yield [[list, index], `"${field}" is already in binds or free`];
      else if (parameter && list === 'free') yield [[list, index], `"${field}" is in the path, which is never free`];
      else if (parameter && parameter !== field) yield [[list, index], `the path spells "${field}" as {${parameter}}`];
      else if (list === 'binds' && !isBindable(field)) yield [[list, index], `"${field}" cannot be bound`];
      declared.add(fold(field));
    }
  }
  for (const [index, field] of numbers.entries()) {
    if (!binds.includes(field)) yield [['numbers', index], `"${field}" must also be in binds`];
    if (field.startsWith(HEADER_FIELD)) yield [['numbers', index], 'a header is text, never a number'];
  }

  for (const [fact, field] of Object.entries(block.facts ?? {})) {
    if (!binds.includes(field)) yield [['facts', fact], `"${field}" must be in binds`];
  }

  const { idempotency } = block;
  if (idempotency !== undefined && !idempotency.startsWith(HEADER_FIELD) && !binds.includes(idempotency)) {
    yield [['idempotency'], `"${idempotency}" must be in binds, or be a header, such as header:Idempotency-Key`];
  }

  if (block.auto === 'allowed' && !block.free && skillFree.length === 0) {
    yield [['auto'], 'auto: allowed needs a free list, even an empty one, to say which fields are harmless'];
  }
  if (covers !== undefined && identified_by === undefined) yield [['covers'], 'needs identified_by beside it'];
  if (covers === undefined && identified_by !== undefined) yield [['identified_by'], 'needs covers beside it'];
  if (identified_by !== undefined && !binds.includes(identified_by)) {
    yield [['identified_by'], `"${identified_by}" must be in binds`];
  }
}

/** An always-free header may hold a secret, which a record must not. A hop-by-hop one never reaches upstream. */
function isBindable(field: string): boolean {
  if (!field.startsWith(HEADER_FIELD)) return true;
  const header = field.slice(HEADER_FIELD.length).toLowerCase();
  return !isAlwaysFree(header) && endToEnd([[header, '']]).length === 1;
}

function* moneyProblems({ amount, bands, floor, numbers, binds, risk }: Block): Generator<Problem> {
  if (!amount) {
    if (bands) yield [['bands'], 'needs amount beside it'];
    if (floor) yield [['floor'], 'needs amount beside it'];
    return;
  }
  if (!numbers.includes(amount.field)) yield [['amount', 'field'], `"${amount.field}" must be in binds and in numbers`];
  if (amount.currency_field !== undefined && !binds.includes(amount.currency_field)) {
    yield [['amount', 'currency_field'], `"${amount.currency_field}" must be in binds`];
  }
  if ((floor?.high ?? Infinity) <= (floor?.medium ?? 0)) yield [['floor', 'high'], 'must be above the medium floor'];
  const fault = bandFault(bands ?? {}, risk, floor);
  if (fault) yield [['bands', fault.level], fault.cause];
}
