/**
 * Defines the record of what an import suggested, which lets the next import tell a person's edits from the document's
 * changes.
 */
import { z } from 'zod';
import { currencyCode } from '../../engine/money.js';
import { UNIT_KINDS } from './amounts.js';
import type { Approval } from './suggest.js';

const texts = z.array(z.string());
const approval = z.object({ matches: z.string(), binds: texts });

export const importRecord = z.object({
  format: z.literal(1),
  server: z.string().optional(),
  currency: currencyCode.optional(),
  units: z.enum(UNIT_KINDS).optional(),
  head: z.object({
    description: z.string(),
    hosts: texts,
    free: texts,
    safe_methods: texts.optional(),
    allow: texts.optional(),
  }),
  operations: z.array(
    z.object({
      file: z.string().regex(/^[a-z\d-]+\.md$/),
      key: z.string(),
      id: z.string(),
      approval: z.custom<Approval>((value) => approval.safeParse(value).success),
      isGated: z.boolean(),
      undeclared: texts,
      summary: z.string(),
      description: z.string(),
      notes: texts,
      /** Set if the latest document no longer has this operation. */
      isGone: z.literal(true).optional(),
    }),
  ),
});

export type ImportRecord = z.infer<typeof importRecord>;
export type Recorded = ImportRecord['operations'][number];
