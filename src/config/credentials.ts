/** Defines the `credentials` section of the configuration, and names the variable that holds each secret. */
import { z } from 'zod';
import { endToEnd } from '../engine/request/head.js';
import { name, strict } from './value-schemas.js';

export const SECRET_PREFIX = 'COUNTERSIGN_SECRET_';

/** These headers say where a request goes or how it is parsed, so a credential must not set them. */
const FRAMING = /^(host|expect|trailer|accept-encoding|content-.*)$/i;

export const credentialsSchema = z.record(
  name,
  strict({
    skill: name,
    header: z
      .string()
      .regex(/^[\w-]+$/, 'must be the name of a header')
      .refine((header) => !FRAMING.test(header) && endToEnd([[header, '']]).length > 0, 'cannot carry a credential')
      .default('Authorization'),
    prefix: z
      .string()
      .regex(/^([!-~][ -~]*)?$/, 'must be ASCII text, such as "Bearer "')
      .default(''),
  }),
);
export type CredentialSettings = z.infer<typeof credentialsSchema>;

/** For example, the secret of the credential `stripe-live` is in COUNTERSIGN_SECRET_STRIPE_LIVE. */
export function variableOf(credential: string): string {
  return SECRET_PREFIX + credential.toUpperCase().replaceAll(/[.-]/g, '_');
}
