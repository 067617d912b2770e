/** Defines gates and skills, and computes the key that identifies a gate. */
import { digestOf } from './digest.js';
import type { ProtoSchema } from './proto-schema.js';
import type { Bands, Floor, Risk } from './risk.js';

/** Each has a reader in request/formats/, except `opaque` and `unread`. */
export const BODY_FORMATS = [
  'json',
  'form',
  'multipart',
  'aws-query',
  'graphql',
  'git-push',
  'gmail',
  'grpc',
  'opaque',
  'unread',
] as const;
export type BodyFormat = (typeof BODY_FORMATS)[number];

/** Whether a format has no numbers or booleans, only text. */
const IS_ALL_TEXT: Record<BodyFormat, boolean> = {
  json: false,
  form: true,
  multipart: true,
  'aws-query': true,
  graphql: false,
  'git-push': true,
  gmail: false,
  grpc: false,
  opaque: false,
  unread: true,
};

export const isAllText = (formats: BodyFormat[]): boolean => formats.every((format) => IS_ALL_TEXT[format]);

export interface AmountDeclaration {
  field: string;
  currency: string;
  minor_units: number;
  currency_field?: string | undefined;
  /** How `currency_field` writes the code. Upper case, if absent. */
  currency_case?: 'lower' | undefined;
  /** The field holds a decimal number of major units, such as "12.50". */
  decimal?: true | undefined;
}

/** The field values that distinguish one operation from the others on the same path. A list is a choice of values. */
export type When = Record<string, WhenValue | WhenValue[]>;
type WhenValue = string | number | boolean;

/** The query keys and headers that a request must have, and those that it must not have, whatever their values. */
export interface Only {
  has?: string[] | undefined;
  lacks?: string[] | undefined;
}

/** What narrows a gate or an `allow` entry, apart from its method, its path and its `when`. */
export interface Scope {
  /** If absent, it applies on all of its skill's hosts. */
  host_group?: string[] | undefined;
  only?: Only | undefined;
}

/** A skill's host patterns, by the name of their group. A pattern may start with a field, as in `{bucket*}.example.com`. */
export type HostGroups = Record<string, string[]>;

export type Unlisted = 'allow' | 'ask' | 'refuse';

export const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS'] as const;

/** An entry in a skill's `allow` list: a method and a path, or one operation on that path. */
export type Allowed = string | AllowedEntry;

export interface AllowedEntry extends Scope {
  matches: string;
  when?: When | undefined;
  /** The entry applies only if such a request was lately sent to the same host and path. */
  after?: After | undefined;
  /** What the request's body may be, if it has one. If absent, anything. */
  body?: (typeof ALLOWED_BODIES)[number] | undefined;
}

export const ALLOWED_BODIES = ['none', 'json', 'not-form'] as const;

export interface After {
  requires: string;
  method: string;
}

export const entryOf = (allowed: Allowed): AllowedEntry =>
  typeof allowed === 'string' ? { matches: allowed } : allowed;

/** An operation's `approval` block, validated and with its defaults filled in. */
export interface Declaration extends Scope {
  requires: string;
  matches: string;
  binds: string[];
  covers?: string | undefined;
  identified_by?: string | undefined;
  risk: Risk;
  auto: 'allowed' | 'never';
  numbers: string[];
  free: string[];
  amount?: AmountDeclaration | undefined;
  bands?: Bands | undefined;
  floor?: Floor | undefined;
  /** The header or bound field that upstream uses to recognise a request that it has already carried out. */
  idempotency?: string | undefined;
  /** If a request has one of these bound fields, only a policy that tests the field can approve it. */
  must_test?: string[] | undefined;
  /** Bound text in which upstream runs a line that starts with a slash. No policy approves a request with such a line. */
  slash_commands?: string[] | undefined;
  /** The path may end in a question mark with nothing after it. */
  empty_query?: true | undefined;
  /** Upstream takes its arguments from the query too, so the query of a request with no body is read as its form. */
  query_as_body?: true | undefined;
  /** JSON fields that count as absent when they are `null`, `""`, `[]` or `{}`. */
  omit_empty?: string[] | undefined;
  /** Path parameters that the body may repeat. */
  echoes?: string[] | undefined;
  /** Absent if the only format is JSON. */
  body?: BodyFormat[] | undefined;
  /** For `grpc`: what the file that `proto` names says about the method's request. */
  request_schema?: ProtoSchema | undefined;
  when?: When | undefined;
  /** The gate yields to the skill's other gates, and to its `allow` list. */
  fallback?: true | undefined;
  /** A query or a body that cannot be read into fields goes to a person, instead of being rejected. */
  unreadable?: 'ask' | undefined;
  /** Of the body's values, only the bound ones are shown and stored. */
  secret_body?: true | undefined;
  /** The protocols, in lower case, that this operation's handshake may ask for. They all make the same call. */
  upgrade?: string[] | undefined;
  /** The bound fields that spend rules read. */
  facts?: Partial<Record<'vendor' | 'mcc' | 'country', string | undefined>> | undefined;
  /** The bound fields that an approver reads first, in order, with what to call each. */
  show?: { field: string; label: string }[] | undefined;
  /** The bound fields that say who is paid or written to. */
  payee?: string[] | undefined;
}

export interface Gate extends Declaration {
  key: string;
  /** Null for a host gate. */
  skill_id: string | null;
}

export interface Operation {
  file: string;
  prose: string;
  gate: Gate | null;
}

/** The refusal formats that a skill can choose, apart from the default, `json`. */
export type RefusalDialect = 'aws' | 'graphql' | 'kubernetes' | 'slack' | 'mcp';

/** For each path of fields in a query, such as `repository.pullRequest`, a template for the name of the object there. */
export type GraphqlNames = Record<string, string>;

export interface Skill {
  id: string;
  /** A hash of the skill's content, prose included. */
  version: string;
  description: string;
  hosts: string[];
  host_groups?: HostGroups | undefined;
  /** The upgrades that may pass on a host with gates, and the writes that a closed skill lets through. */
  allow: Allowed[];
  refusal?: RefusalDialect | undefined;
  /** As the skill's author wrote it. `unlistedOf` applies the default. */
  unlisted?: Unlisted | undefined;
  /** The methods that a closed skill treats as reads. If absent, all of SAFE_METHODS. */
  safe_methods?: string[] | undefined;
  /** A request with one of these headers is never a read, and `allow` does not cover it. */
  unlisted_headers?: string[] | undefined;
  /** The skill's free fields. Each gate's `free` already includes them, and they are kept here for unlisted writes. */
  free?: string[] | undefined;
  graphql_names?: GraphqlNames | undefined;
  /** The paths that answer a credential with a token. No request to one may carry a credential of the operator's. */
  token_paths?: string[] | undefined;
  prose: string;
  operations: Operation[];
}

export type Enforced<T> = Omit<T, 'show' | 'payee'>;

/** Leaves out the keys that only say how to present a request to a person. */
export function enforcedPartOf<T extends Declaration>({ show: _show, payee: _payee, ...enforced }: T): Enforced<T> {
  return enforced;
}

/**
 * The key ignores prose, file names, the order of lists and how the fields are shown, so that editing those affects no
 * policy or acceptance of the gate. `hosts` are those on which the gate applies.
 */
export function operationGate(skillId: string, hosts: string[], declaration: Declaration): Gate {
  const keyed = enforcedPartOf(declaration);
  const { binds, numbers, free } = keyed;
  const sorted = { ...keyed, binds: binds.toSorted(), numbers: numbers.toSorted(), free: free.toSorted() };
  return { ...declaration, skill_id: skillId, key: digestOf([skillId, hosts.toSorted(), sorted]) };
}

const ANYTHING: Omit<Declaration, 'requires' | 'free'> = {
  matches: 'ANY /*',
  binds: [],
  numbers: [],
  risk: 'high',
  auto: 'never',
};

/** What a host gate asks approval for: reaching a new host, or writing to a host that only a wildcard allows. */
export type HostAct = 'reach' | 'write';

export function hostGate(requires: HostAct, host: string): Gate {
  return { ...ANYTHING, key: digestOf([requires, host]), skill_id: null, requires, free: [] };
}

export function unlistedGate({ id, free = [] }: Pick<Skill, 'id' | 'free'>): Gate {
  return { ...ANYTHING, key: digestOf(['unlisted', id, free.toSorted()]), skill_id: id, requires: 'unlisted', free };
}

/** Describes an operation in words: its method and path, its hosts, and what tells it from others there. */
export function operationOf(gate: Pick<Gate, 'matches' | 'when' | keyof Scope>): string {
  const where = gate.host_group ? `${gate.matches} on ${gate.host_group.join(' or ')}` : gate.matches;
  const selection = selectionOf(gate);
  return selection ? `${where} when ${selection}` : where;
}

/** A gate's `when` and `only` in words. Empty if it has neither. */
function selectionOf({ when = {}, only: { has = [], lacks = [] } = {} }: Pick<Gate, 'when' | 'only'>): string {
  return [
    ...Object.entries(when).map(([field, value]) => `${field} is ${choiceOf([value].flat())}`),
    ...has.map((field) => `it has ${field}`),
    ...lacks.map((field) => `it lacks ${field}`),
  ].join(' and ');
}

function choiceOf(values: WhenValue[]): string {
  return (values.length > 6 ? [...values.slice(0, 3), `one of ${values.length - 3} more`] : values).join(' or ');
}

/** What happens to a write that the skill does not list. A skill with a gate or a credential is closed by default. */
export function unlistedOf(skill: Pick<Skill, 'unlisted' | 'operations'>, hasCredential = false): Unlisted {
  return skill.unlisted ?? (hasCredential || gatesOf(skill).length > 0 ? 'ask' : 'allow');
}

export function gatesOf(skill: Pick<Skill, 'operations'>): Gate[] {
  return skill.operations.flatMap(({ gate }) => gate ?? []);
}
