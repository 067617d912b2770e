import { z } from 'zod';
import type { Agent } from '../engine/agent.js';
import type { Skill } from '../engine/gate.js';
import { endToEnd } from '../engine/request/head.js';
import type { AgentSettings } from './schema.js';
import { name, strict } from './shapes.js';

export const SECRET_PREFIX = 'COUNTERSIGN_SECRET_';

/** These say where a request goes or how it is read, which is not a credential's business. */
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

/** The credential `stripe-live` is in COUNTERSIGN_SECRET_STRIPE_LIVE. */
export function variableOf(credential: string): string {
  return SECRET_PREFIX + credential.toUpperCase().replaceAll(/[.-]/g, '_');
}

/** Gates follow the credential: an agent carries its skill, bound or not. Only a bound skill brings hosts. */
export function equip<S extends Skill>(
  agent: AgentSettings,
  declared: CredentialSettings,
  skills: S[],
): Pick<Agent, 'hosts' | 'credentials'> & { skills: S[] } {
  const given = Object.entries(declared).filter(([id]) => agent.credentials?.includes(id));
  const hostsOf = (ids: string[]): string[] =>
    skills.filter(({ id }) => ids.includes(id)).flatMap(({ hosts }) => hosts);
  return {
    skills: skills.filter(({ id }) => agent.skills.includes(id) || given.some(([, { skill }]) => skill === id)),
    hosts: [...new Set([...hostsOf(agent.skills), ...agent.hosts])],
    credentials: given.map(([id, { skill, header, prefix }]) => ({
      name: id,
      header,
      prefix,
      hosts: hostsOf([skill]),
    })),
  };
}
