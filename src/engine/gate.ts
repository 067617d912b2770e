import { digestOf } from './digest.js';
import type { Bands, Floor, Risk } from './risk.js';

export interface AmountDeclaration {
  field: string;
  currency: string;
  minor_units: number;
  currency_field?: string | undefined;
}

/** An operation's `approval` block, checked, with its defaults filled in. */
export interface Declaration {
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
  /** The header, or bound field, by which upstream knows a request that it has already carried out. */
  idempotency?: string | undefined;
  /** The bound fields that spend rules read. */
  facts?: Partial<Record<'vendor' | 'mcc' | 'country', string | undefined>> | undefined;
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

/** Beside `json`, which needs no mention. */
export type RefusalDialect = 'slack' | 'mcp';

export interface Skill {
  id: string;
  /** A hash of the skill's content, prose included. */
  version: string;
  description: string;
  hosts: string[];
  /** The WebSocket handshakes that may pass on a host with gates, as `GET /path`. */
  allow: string[];
  refusal?: RefusalDialect;
  prose: string;
  operations: Operation[];
}

/** The key leaves out prose, file names and list order, so that editing those disturbs no policy or acceptance. */
export function operationGate(skillId: string, hosts: string[], declaration: Declaration): Gate {
  const { binds, numbers, free } = declaration;
  const sorted = { ...declaration, binds: binds.toSorted(), numbers: numbers.toSorted(), free: free.toSorted() };
  return { ...declaration, skill_id: skillId, key: digestOf([skillId, hosts.toSorted(), sorted]) };
}

export function hostGate(host: string): Gate {
  return {
    key: digestOf(['reach', host]),
    skill_id: null,
    requires: 'reach',
    matches: 'ANY /*',
    binds: [],
    numbers: [],
    free: [],
    risk: 'high',
    auto: 'never',
  };
}

export function gatesOf(skill: Skill): Gate[] {
  return skill.operations.flatMap(({ gate }) => gate ?? []);
}
