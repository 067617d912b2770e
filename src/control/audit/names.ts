/** Looks up what to call the people, keys, requests and events that audit log entries refer to by id. */
import type { PostedSpend } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { type Asked, requestAtHost } from '../../engine/acts.js';
import { money } from '../../engine/money.js';
import type { Terms } from '../../engine/policies/policy.js';
import { allOf } from '../../engine/policies/words.js';
import { loadPolicyContext } from '../policies/context.js';
import { nameOf as nameOfTerms } from '../policies/summary.js';
import { type MoneyColumns, moneyFrom } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';

export interface Names {
  /** A phrase such as `Dana Lee (dana@example.com)` or `the policy “Refunds under £20”`. */
  of: (id: string) => string;
  summarise: (terms: Terms) => string;
}

/** Each query takes the workspace and the ids, and returns an `id` with whatever its name is made from. */
function source<Row>(query: string, nameOf: (row: Row, catalog: Catalog) => string) {
  return async (sql: Sql, workspace: string, ids: string[], catalog: Catalog): Promise<[string, string][]> =>
    (await sql.query<Row & { id: string }>(query, [workspace, ids])).map((row) => [row.id, nameOf(row, catalog)]);
}

const WANTED = 'where workspace = $1 and id = any ($2)';

type Request = Omit<Asked, 'money'> & MoneyColumns & { agent_id: string };
const requestName = (row: Request): string =>
  `${requestAtHost({ ...row, money: moneyFrom(row) }, 'a ')}, by ${row.agent_id}`;

const SOURCES = [
  source<{ name: string; email: string }>(
    `select id, m.name, email from members m join people on id = person_id ${WANTED}`,
    ({ name, email }) => (name === email ? email : `${name} (${email})`),
  ),
  source<{ name: string }>(`select id, name from api_keys ${WANTED}`, ({ name }) => `the API key “${name}”`),
  source<{ name: string | null; agent_id: string }>(
    `select id, coalesce(name, service_account) as name, agent_id from agent_keys ${WANTED}`,
    ({ name, agent_id }) => `${name === null ? 'a key' : `the key “${name}”`} for the agent ${agent_id}`,
  ),
  source<{ terms: Terms | null; changes: { subject: string }[] }>(
    `select id, terms, changes from policy_proposals ${WANTED}`,
    ({ terms, changes }, catalog) =>
      terms
        ? `the proposed policy “${nameOfTerms(catalog, terms)}”`
        : `the proposal to change ${allOf(changes.map(({ subject }) => subject))}`,
  ),
  source<Request>(
    `select id, agent_id, requires, skill_id, host, amount, currency, minor_units from approvals ${WANTED}`,
    requestName,
  ),
  // A record does not store its skill. Only a person can approve a request that has none, so its approval says.
  source<Request>(
    `select id, agent_id, requires, host, amount, currency, minor_units,
       case when approval_id is null then '' else (select skill_id from approvals a where a.id = approval_id) end as skill_id
     from records ${WANTED}`,
    requestName,
  ),
  source<{ body: PostedSpend }>(
    `select id, (select body from events e where (e.workspace, e.id) = (d.workspace, d.event_id)) from decisions d ${WANTED}`,
    ({ body }) => `the payment of ${money(body.amount, body.currency).display} to ${body.vendor}`,
  ),
];

export async function loadNames(sql: Sql, workspace: string, ids: string[]): Promise<Names> {
  const policies = await loadPolicyContext(sql, workspace);
  const names = new Map<string, string>();
  for (const load of SOURCES)
    for (const [id, name] of await load(sql, workspace, ids, policies.catalog)) names.set(id, name);
  return {
    of: (id) => names.get(id) ?? (policies.nameOf(id) ? `the policy “${policies.nameOf(id)}”` : id),
    summarise: policies.summarise,
  };
}
