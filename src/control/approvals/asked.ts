/** Loads what an approval asks about, in the form in which it is compared with other requests. */
import { parseTree } from 'jsonc-parser';
import type { Sql } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import type { Money } from '../../engine/money.js';
import type { Fields } from '../../engine/request/fields.js';
import type { Risk } from '../../engine/risk.js';
import { type MoneyColumns, moneyFrom } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';

/** A list reads an approval's values only up to this many bytes, because the agent controls their size. */
export const LISTED_BYTES = 16_384;

export interface Values {
  path: string;
  bound: Fields;
  undeclared: Fields;
}

export interface Asked extends Values {
  id: string;
  agent_id: string;
  requires: string;
  skill_id: string | null;
  method: string;
  host: string;
  risk: Risk;
  money: Money | null;
  has_findings: boolean;
  names: Record<string, string>;
  /** The size of its values. */
  bytes: number;
  /** False if its values were too large to load. `bound` and `undeclared` are then empty. */
  is_loaded: boolean;
  /** Undefined for a whole host, and if the skill has changed since the agent asked. */
  gate: Gate | undefined;
}

/** Splits a stored JSON object or list into its members' exact text. */
function membersOf(json: string): [name: string, json: string][] {
  return (parseTree(json)?.children ?? []).map((node) => {
    const [name, { offset, length } = node] = node.type === 'property' ? node.children! : [];
    return [name?.value as string, json.slice(offset, offset + length)];
  });
}

export function fieldsIn(json: string | null): Fields {
  return new Map(membersOf(json ?? '{}'));
}

/** Treats a value that is not a list as a list of one. */
export function itemsIn(json: string): string[] {
  return json.startsWith('[') ? membersOf(json).map(([, item]) => item) : [json];
}

type Row = MoneyColumns &
  Omit<Asked, 'money' | 'gate' | 'bound' | 'undeclared'> & {
    gate_key: string;
    bound: string | null;
    undeclared: string | null;
  };

export async function loadAsked(sql: Sql, catalog: Catalog, ids: string[], maxBytes = 2 ** 30): Promise<Asked[]> {
  const rows = await sql.query<Row>(
    `select id, agent_id, requires, skill_id, gate_key, method, host, path, risk, amount, currency, minor_units, bytes,
       json_array_length(findings) > 0 as has_findings, bytes <= $3 as is_loaded, coalesce(names, '{}') as names,
       case when bytes <= $3 then bound end as bound, case when bytes <= $3 then undeclared end as undeclared
     from approvals, lateral (select octet_length(bound) + octet_length(undeclared) as bytes) as size
     where workspace = $1 and id = any ($2)`,
    [catalog.workspace, ids, maxBytes],
  );
  const gates = new Map(catalog.skills.flatMap(gatesOf).map((gate) => [gate.key, gate]));
  return rows.map((row) => ({
    ...row,
    money: moneyFrom(row),
    gate: gates.get(row.gate_key),
    bound: fieldsIn(row.bound),
    undeclared: fieldsIn(row.undeclared),
  }));
}
