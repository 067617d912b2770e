/**
 * What this proxy understands of a manifest. A newer control may add a restriction. To skip over it would let out a
 * request that should be held, so the proxy refuses an agent whose manifest has any key or name that it does not know.
 */
import { z } from 'zod';
import {
  type After,
  ALLOWED_BODIES,
  type AllowedEntry,
  type AmountDeclaration,
  BODY_FORMATS,
  type Enforced,
  type Gate,
  type Only,
  type Unlisted,
} from '../engine/gate.js';
import { type Credential, CREDENTIAL_KINDS } from '../engine/manifest/credentials.js';
import { type Manifest, MANIFEST_VERSION, type ManifestSkill } from '../engine/manifest/manifest.js';
import type { Cap, Commitment, CommittedGate, GatePolicies } from '../engine/policies/commitment.js';
import { OPERATORS } from '../engine/policies/conditions.js';
import { FIELD_TYPES, type ProtoEnum, type ProtoField, type ProtoSchema } from '../engine/proto-schema.js';
import { type Bands, CEILINGS, type Floor, RISKS } from '../engine/risk.js';
import { type Bundle, KINDS } from '../engine/rules/bundle.js';

/** For a plain value, a list of them, or a map whose keys are the user's. Control has checked these already. */
const any = z.unknown();

/** The type checker asks for every key of `T`, so a key that the engine gains must be listed here too. */
function keysOf<T>(shape: Record<keyof T, z.ZodType>): z.ZodType {
  return z.strictObject(shape as Record<string, z.ZodType>).partial();
}

const amount = keysOf<AmountDeclaration>({
  field: any,
  currency: any,
  minor_units: any,
  currency_field: any,
  currency_case: any,
  decimal: any,
});

const bands = keysOf<Bands>({ low: any, medium: any });

const scope = { host_group: any, only: keysOf<Only>({ has: any, lacks: any }) };

const protoField = keysOf<ProtoField>({
  number: any,
  name: any,
  type: z.enum(FIELD_TYPES),
  index: any,
  repeated: any,
  key: any,
  oneof: any,
  required: any,
  implicit: any,
  default: any,
});

const request_schema = keysOf<ProtoSchema>({
  messages: z.array(z.array(protoField)),
  enums: z.array(keysOf<ProtoEnum>({ values: any, closed: any })),
});

const gate = keysOf<Enforced<Gate>>({
  key: any,
  skill_id: any,
  requires: any,
  matches: any,
  when: any,
  fallback: any,
  unreadable: z.literal('ask'),
  secret_body: any,
  upgrade: any,
  ...scope,
  body: z.array(z.enum(BODY_FORMATS)),
  request_schema,
  binds: any,
  free: any,
  numbers: any,
  empty_query: any,
  query_as_body: any,
  omit_empty: any,
  echoes: any,
  must_test: any,
  slash_commands: any,
  covers: any,
  identified_by: any,
  idempotency: any,
  risk: z.enum(RISKS),
  auto: z.enum(['allowed', 'never']),
  amount,
  bands,
  floor: keysOf<Floor>({ medium: any, high: any }),
  facts: keysOf<NonNullable<Gate['facts']>>({ vendor: any, mcc: any, country: any }),
});

const commitments = z.array(
  keysOf<Commitment>({
    hash: any,
    policy_id: any,
    policy_version: any,
    author_id: any,
    conditions: z.array(z.strictObject({ field: any, op: z.enum(OPERATORS), value: any, if_present: any.optional() })),
    max_risk: z.enum(CEILINGS),
    limit: z.number(),
    caps: z.array(keysOf<Cap>({ reason: any, meter: any, max: any })),
    expires_at: any,
  }),
);

const coverage = keysOf<GatePolicies>({ live: commitments, trial: commitments, gap: any, held_by: any });

const allowed = keysOf<AllowedEntry>({
  matches: any,
  when: any,
  after: keysOf<After>({ requires: any, method: any }),
  body: z.enum(ALLOWED_BODIES),
  ...scope,
});

const skill = keysOf<ManifestSkill>({
  id: any,
  hosts: any,
  host_groups: any,
  follows_host: z.strictObject({ except: any }),
  allow: z.array(z.union([z.string(), allowed])),
  refusal: any,
  safe_methods: any,
  unlisted_headers: any,
  graphql_names: any,
  token_paths: any,
  free: any,
  unlisted: z.enum<Unlisted[]>(['allow', 'ask', 'refuse']),
  gates: z.array(keysOf<CommittedGate>({ gate, bands, coverage })),
});

type KeyOfAny<Union> = Union extends unknown ? keyof Union : never;

const credential = keysOf<Record<KeyOfAny<Credential>, unknown>>({
  name: any,
  kind: z.enum(CREDENTIAL_KINDS),
  hosts: any,
  except: any,
  header: any,
  prefix: any,
  field: any,
  uploads: any,
  user: any,
  parameter: any,
  token_url: any,
  client_id: any,
  client_auth: z.enum(['basic', 'post']),
  scope: any,
  parameters: any,
  grant: z.enum(['client_credentials', 'refresh_token']),
  has_command: any,
  api_url: any,
  app_id: any,
  installation_id: any,
});

const [firstKind, ...otherKinds] = Object.entries(KINDS).map(([kind, { shape }]) => {
  const keys = ['id', 'name', 'enabled', ...Object.keys(shape)];
  return z.strictObject({ ...Object.fromEntries(keys.map((key) => [key, any.optional()])), kind: z.literal(kind) });
});
const rule = z.discriminatedUnion('kind', [firstKind!, ...otherKinds]);

const manifest = keysOf<Manifest>({
  version: z.number().max(MANIFEST_VERSION),
  workspace: any,
  agent_id: any,
  hosts: any,
  tunnel_hosts: any,
  tcp_hosts: any,
  wait_for_approval: any,
  approve_new_hosts: any,
  learning: any,
  suspended: z.literal(true),
  credentials: z.array(credential),
  skills: z.array(skill),
  rules: keysOf<Bundle>({ version: any, usd_per_unit: any, rules: z.array(rule) }),
});

/** The first place in a manifest that this proxy does not understand, such as `skills[0].gates[2].gate.body[0]`. */
export function unknownPartOf(given: Manifest): string | undefined {
  const issue = manifest.safeParse(given).error?.issues[0];
  return (
    issue && z.core.toDotPath([...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])])
  );
}
