/** Suggests a skill for a whole API, in a pure function that the command line and the console share. */
import type { Declaration } from '../../engine/gate.js';
import { readingsOf } from '../../engine/matching/paths/readings.js';
import { buildRoutes, findRoutes } from '../../engine/matching/paths/routes.js';
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { isInBody } from '../../engine/request/fields.js';
import { fieldsOfFile } from '../../engine/request/file-fields.js';
import { fieldName } from '../skills/field-names.js';
import { actOf, isPayment } from './acts.js';
import type { Field } from './schemas.js';
import { type GivenMoney, isMoney, isQuantity, moneyOf } from './amounts.js';
import { credentialsOf } from './credentials.js';
import type { Api, ApiOperation } from './operations.js';
import { rolesOf } from './field-roles.js';
import { shortList } from './text.js';

/** An `approval` block as it is written in a file, with default values left out. */
export type Approval = Pick<Declaration, 'requires' | 'matches' | 'binds'> &
  Partial<Omit<Declaration, 'show' | 'payee'>> & {
    show?: Record<string, string> | undefined;
    payee?: string | string[] | undefined;
  };

export interface Suggestion {
  key: string;
  id: string;
  /** For a read, this is the gate that it would have if it were gated. */
  approval: Approval;
  isGated: boolean;
  /** The fields that the gate could name but does not. */
  undeclared: string[];
  summary: string;
  description: string;
  /** Things that a person should check. */
  notes: string[];
}

export interface SuggestedHead {
  description: string;
  hosts: string[];
  free: string[];
  /** Set for an API that accepts any method for any operation. No method is safe then, so `allow` lists the reads. */
  safe_methods?: string[] | undefined;
  allow?: string[] | undefined;
}

export interface SuggestedSkill {
  head: SuggestedHead;
  operations: Suggestion[];
}

export function suggestSkill(api: Api, given: GivenMoney): SuggestedSkill {
  const free = credentialsOf(api);
  const operations = api.operations.map((operation) => suggest(operation, free, given));
  const reads = operations.filter(({ isGated }) => !isGated).map(({ approval }) => approval.matches);
  return {
    head: { description: api.title, hosts: api.hosts, free, ...(isRpc(api) && { safe_methods: [], allow: reads }) },
    operations: withOverlapsNoted(operations),
  };
}

/**
 * Whether most paths name an action, as Slack's `/chat.delete` does. Such servers often accept GET in place of POST.
 */
function isRpc({ operations }: Api): boolean {
  const named = operations.filter(({ path }) =>
    /\/\w+(\.\w+)*\.(?!(json|xml|csv|html|php|aspx?)$)[a-z]\w+$/.test(path),
  );
  return 2 * named.length > operations.length;
}

export function suggest(first: ApiOperation, credentials: string[], given: GivenMoney): Suggestion {
  const { key, id, matches, summary, description, twins } = first;
  const all = [first, ...twins];
  const body = twins.every((twin) => twin.body.join() === first.body.join()) ? first.body : (['opaque'] as const);
  const described = all.flatMap(({ fields }) => fields).slice(0, 600);
  const isFile = (field: Field): boolean =>
    field.isFile === true &&
    body.some((format) => format === 'multipart') &&
    isInBody(field.name) &&
    fieldName.safeParse(`${field.name}.sha256`).success;
  const files = [...new Set(described.filter(isFile).map(({ name }) => name))];
  const operation = { ...first, body: [...body], fields: described.filter(({ name }) => !files.includes(name)) };

  const roles = rolesOf(operation, credentials);
  const { parameters, free, echoes, idempotency, notes } = roles;
  const acts = all.map((each) => actOf(each, roles.bound.some(isMoney)));
  const act = acts.find(({ risk }) => risk === 'high') ?? acts.find(({ needsGate }) => needsGate) ?? acts[0]!;
  const money = moneyOf(act.needsGate ? roles.bound : [], all.every(isPayment), given);
  const { amount, bands, rivals, notes: onMoney } = money;
  const [bound, undeclared] = [
    roles.bound.filter((field) => !rivals.includes(field)),
    [...roles.undeclared, ...rivals],
  ];
  const numbers = bound
    .filter(
      (field) => field.name === amount?.field || (field.type === 'integer' && (isMoney(field) || isQuantity(field))),
    )
    .map(({ name }) => name)
    .concat(files.map((file) => `${file}.size`));

  const approval: Approval = {
    requires: act.requires,
    matches,
    ...(body.join() !== 'json' && { body: operation.body }),
    risk: act.risk,
    ...((act.isOpenEnded || twins.length > 0) && { auto: 'never' }),
    binds: [...parameters, ...bound.map(({ name }) => name), ...files.flatMap(fieldsOfFile)],
    ...(numbers.length > 0 && { numbers }),
    ...(free.length > 0 && { free }),
    ...(echoes.length > 0 && body[0] !== 'opaque' && { echoes }),
    ...(idempotency !== undefined && fieldName.safeParse(idempotency).success && { idempotency }),
    ...(amount && { amount }),
    // A deletion gets no bands, because a small amount does not make it low risk.
    ...(bands && first.method !== 'DELETE' && { bands }),
  };
  const onTwins = twins.length > 0 ? [`One gate stands for ${all.length} operations, so no policy covers it.`] : [];
  return {
    key,
    id,
    approval,
    isGated: act.needsGate,
    undeclared: undeclared.map(({ name }) => name),
    summary,
    description,
    notes: act.needsGate ? [...act.notes, ...onTwins, ...onMoney, ...first.notes, ...notes] : [],
  };
}

/** Adds a note where gates overlap. To the proxy, `POST /users/import` also matches `POST /users/{id}`. */
function withOverlapsNoted(suggestions: Suggestion[]): Suggestion[] {
  const gated = suggestions.filter(({ isGated }) => isGated).map(({ approval }) => approval.matches);
  const routes = buildRoutes(gated.map((matches) => ({ matches, template: parseTemplate(matches) })));
  return suggestions.map((suggestion) => {
    const { matches } = suggestion.approval;
    const [method, path = ''] = matches.replace(/\{[^{}]*\}/g, '~0').split(' ');
    const others = findRoutes(routes, readingsOf(path))
      .filter((other) => other.template.method === method && other.matches !== matches)
      .map((other) => other.matches);
    if (others.length === 0) return suggestion;
    return { ...suggestion, notes: [...suggestion.notes, `Its requests also meet the gate on ${shortList(others)}.`] };
  });
}
