/** Validates the names that a gate uses for a request's values, and checks which names can be used together. */
import { z } from 'zod';
import { fold } from '../../engine/fold.js';
import type { BodyFormat } from '../../engine/gate.js';
import { HEADER_FIELD, isInBody, isList } from '../../engine/request/fields.js';
import { OPTIONS_FIELD, REF_FIELDS } from '../../engine/request/formats/git-push.js';
import { isFormKey, stepsOf } from '../../engine/request/formats/json-fields.js';
import { isAlwaysFree } from '../../engine/request/free-headers.js';
import { endToEnd } from '../../engine/request/head.js';
import { strict } from '../value-schemas.js';

const KEY = String.raw`[^\s:.[\]"*\p{C}]([^:.[\]\p{C}]*[^\s:.[\]\p{C}])?`;
/** A JSON key that has a dot, such as a Kubernetes annotation. */
const QUOTED_KEY = String.raw`"[\w/-]+(\.[\w/-]+)+"`;
/** A form's key that has a colon, such as Mailgun's `o:tag`. The quotes tell it from a `header:` or a `query:`. */
const COLON_KEY = String.raw`"[\w-]+:[\w-]+"`;
const BELOW = String.raw`(\.${KEY}|\.${QUOTED_KEY}|\[[^[\]\p{C}]*\])*`;

export const fieldName = z
  .string()
  .max(200)
  .regex(
    new RegExp(String.raw`^(header:[\w-]+|(query:${KEY}|${KEY}|${COLON_KEY}|\[\])${BELOW})$`, 'u'),
    'must be a field, such as amount, transfer.destination, to[], header:Name or query:name',
  );

const hasQuotedKey = (field: string): boolean => field.includes('."');

const scalars = [z.string().min(1).max(500), z.int(), z.boolean()] as const;

export const when = z
  .record(
    fieldName,
    z.union(
      [...scalars, z.array(z.union(scalars)).min(1).max(500)],
      'must be text, a whole number, true or false, or a list of those',
    ),
  )
  .refine((values) => Object.keys(values).length > 0, 'must name a field')
  .refine(
    (values) => Object.values(values).filter(Array.isArray).length <= 1,
    'may have a list of values for only one field',
  )
  .superRefine((values, context) => {
    for (const field of Object.keys(values)) {
      const cause = isList(field) ? `"${field}" is a list, which cannot pick an operation` : whyNotBindable(field);
      const message = hasQuotedKey(field) ? 'a key in quotes cannot pick an operation' : cause;
      if (message) context.addIssue({ code: 'custom', path: [field], message });
    }
  });

const headField = fieldName.refine(
  (field) => !isInBody(field) && !field.includes('[') && !whyNotBindable(field),
  'must be a query key or a header that can be bound, such as query:uploads or header:X-Copy-Source',
);
const headFields = z
  .array(headField)
  .transform((fields) => fields.toSorted())
  .optional();

export const only = strict({ has: headFields, lacks: headFields }).refine(
  ({ has = [], lacks = [] }) => !has.some((field) => lacks.map(fold).includes(fold(field))),
  'has and lacks name the same field, so no request would fit',
);

/**
 * An always-free header may hold a secret, which must not reach a record. A hop-by-hop header never reaches upstream.
 */
export function whyNotBindable(field: string): string | undefined {
  if (field.includes('[*]')) return `"${field}" cannot be bound: [*] is for free alone`;
  if (!field.startsWith(HEADER_FIELD)) return undefined;
  const header = field.slice(HEADER_FIELD.length).toLowerCase();
  return isAlwaysFree(header) || endToEnd([[header, '']]).length === 0 ? `"${field}" cannot be bound` : undefined;
}

/**
 * Explains why a body in these formats cannot have this field, if so. A gate that named the field would never see it.
 */
export function whyNotInBody(field: string, formats: BodyFormat[]): string | undefined {
  if (hasQuotedKey(field) && (!isInBody(field) || !['json', 'grpc'].includes(formats.join()))) {
    return `only a JSON body can have a key in quotes, as ${field} does`;
  }
  if (!isInBody(field)) return undefined;
  if (formats.includes('opaque')) return `an opaque body has no fields, so "${field}" cannot be read`;
  if (formats.includes('unread')) return `an unread body has no fields, so "${field}" cannot be read`;
  if (formats.includes('git-push')) {
    const known = [...REF_FIELDS, OPTIONS_FIELD];
    return known.includes(field) ? undefined : `a push has no "${field}"; it has ${known.join(', ')}`;
  }
  const isForm = (format: BodyFormat): boolean => format === 'form' || format === 'multipart';
  if (field.startsWith('"') && !formats.every(isForm))
    return `only a form can have a key with a colon, as ${field} does`;
  if (isFormKey(field) && !formats.some(isForm)) return `"${field}" is a form's key; in JSON write a.b, or a[].b`;
  if (field.startsWith('[]') && !formats.includes('json')) return `only a JSON body can be a list, as "${field}" needs`;
  return undefined;
}

const stepsBelow = (field: string): string[] => stepsOf(field.replace(/(?<=.)\[\*\]$/, ''));

/**
 * Whether two names conflict: one treats a value as a list and the other as an object, or they spell a key in different
 * letter case.
 */
export function disagree(first: string, second: string): boolean {
  if (![first, second].every((field) => isInBody(field) && !isFormKey(field))) return false;
  const [ones, others] = [stepsBelow(first), stepsBelow(second)];
  const index = ones.findIndex((step, at) => step !== others[at]);
  const [one, other] = [ones[index], others[index]];
  if (one === undefined || other === undefined) return false;
  return one.startsWith('[') !== other.startsWith('[') || fold(one) === fold(other);
}

export function isInside(field: string, outer: string): boolean {
  return field.startsWith(`${outer}.`) || field.startsWith(`${outer}[`);
}
