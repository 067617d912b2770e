/** Defines the schema of a spend event, which the API and the test cases for spend rules share. */
import { z } from 'zod';
import { currencyCode } from '../engine/money.js';
import { readVendor } from '../engine/rules/spend.js';
import { amount } from '../engine/rules/terms.js';
import { strict } from './value-schemas.js';

const text = z.string().max(1000, 'may have at most 1000 characters');
const id = z.string().regex(/^\P{C}{1,200}$/u, 'must be one line of up to 200 characters');
const at = z.iso
  .datetime({ offset: true, error: 'must be a time with its zone, such as 2027-03-01T09:30:00Z' })
  .refine((time) => time >= '1970' && time < '3000', 'must be from 1970 to 2999');

/**
 * An unrecognised code is accepted. The payment has been made, so the event is stored, and triggers the rules that need
 * the code.
 */
const code = z.union([text, z.number()], 'must be a code, as text or a number').nullish();

export const spendEventShape = {
  id,
  kind: z.enum(['card_auth', 'bill']),
  vendor: text.refine((name) => readVendor(name) !== null, 'must name the vendor'),
  amount,
  currency: currencyCode,
  mcc: code,
  country: code,
  employee: text.nullish(),
  source: text.nullish(),
  record_id: id.nullish().describe("The proxy's record of this same payment, so that it is counted once."),
  at,
};

export const ocrConfidence = z.number().min(0, 'must be from 0 to 1').max(1, 'must be from 0 to 1');

export const eventSchema = z.discriminatedUnion(
  'kind',
  [
    strict(spendEventShape),
    strict({ id, kind: z.literal('receipt'), event_id: id, ocr_confidence: ocrConfidence, at }),
  ],
  'must be card_auth, bill or receipt',
);

export type PostedEvent = z.infer<typeof eventSchema>;
export type PostedReceipt = Extract<PostedEvent, { kind: 'receipt' }>;
export type PostedSpend = Exclude<PostedEvent, PostedReceipt>;
