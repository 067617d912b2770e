/** Works out the suggestions for one agent and one act, from its past requests as they were stored. */
import { hash } from 'node:crypto';
import { factsOf } from '../facts.js';
import type { Gate } from '../gate.js';
import { groupsOf } from '../groups.js';
import { capsOf } from '../policies/commitment.js';
import type { Delegation } from '../policies/delegation.js';
import { type BandedGate, covers, isAutomatable, type Terms } from '../policies/policy.js';
import { splitFields, storedValuesOf } from '../policies/replay.js';
import type { Capped, Example } from './examples.js';
import { suggest, type Suggested } from './suggest.js';

/** An approval, or a record. A record has no `reason`, `skill_id` or `matches`. */
export interface PastRequest extends Pick<Example, 'at' | 'turn_id' | 'answer'> {
  id: string;
  reason: string | null;
  why: string;
  gate_key: string;
  skill_id: string | null;
  matches: string | null;
  bound: string;
  undeclared: string;
}

export interface PolicyVersion {
  at: Date;
  terms: Terms;
}

export interface Act extends Pick<Delegation, 'policies' | 'ceiling'> {
  agent_id: string;
  /** All the agent's gates for the act, including those that no policy may cover. */
  gates: BandedGate[];
  /** Oldest first. */
  requests: PastRequest[];
  /** Of the policies that cover any of the gates, newest first. */
  versions: PolicyVersion[];
  now: Date;
}

export interface Suggestion extends Suggested {
  /** It changes whenever the terms do, so that nobody accepts terms which they have not seen. */
  id: string;
  gate: Gate;
}

const hexOf = (data: unknown): string => hash('sha256', JSON.stringify(data)).slice(0, 16);

/** The start of a suggestion's id, which stays the same for one agent and operation. */
export const subjectOf = (id: string): string => id.slice(0, 'sug_'.length + 16);

export function suggestForAct(act: Act): Suggestion[] {
  const { agent_id, now } = act;
  const all = examplesOf(act);
  return gatesBy(act.gates, ({ skill_id, requires, matches }) => [skill_id, requires, matches]).flatMap(
    ([name, operation]) => {
      const examples = all.filter(({ gate }) => operation.some((each) => each.gate === gate));
      const automatable = operation.filter(({ gate }) => isAutomatable(gate));
      return gatesBy(automatable, ({ binds, amount }) => [binds.toSorted(), amount]).flatMap(([fields, gates]) => {
        const suggested = suggest({ agent_id, gates, operation, examples }, act, now);
        if (!suggested) return [];
        const content = [suggested.terms, suggested.current, operation.map(({ gate }) => gate.key)];
        return { ...suggested, id: `sug_${hexOf([agent_id, name, fields])}${hexOf(content)}`, gate: gates[0]!.gate };
      });
    },
  );
}

function gatesBy(gates: BandedGate[], keyOf: (gate: Gate) => unknown): [string, BandedGate[]][] {
  return [...groupsOf(gates, ({ gate }) => JSON.stringify(keyOf(gate)))];
}

function examplesOf({ agent_id, gates, requests, versions }: Act): Example[] {
  const own = versions.filter(({ terms }) => terms.selector === 'operation' && terms.agent_id === agent_id);
  return requests.flatMap((request) => {
    const { id, at, turn_id, answer } = request;
    const values = storedValuesOf(request);
    return gatesOf(request, gates).map(({ gate, bands }) => ({
      id,
      gate,
      bands,
      facts: factsOf(gate, bands, ...splitFields(gate, values)),
      at,
      turn_id,
      answer,
      capped: answer === 'declined' ? cappedOf(request, { gate, bands }, own) : undefined,
    }));
  });
}

/** The cap that sent a request to a person, if one did. `versions` are those of the most specific policies, newest first. */
function cappedOf({ reason, why, at }: PastRequest, banded: BandedGate, versions: PolicyVersion[]): Capped | undefined {
  const { terms } = versions.find((each) => each.at <= at && covers(each.terms, banded)) ?? {};
  const cap = terms && capsOf(terms, banded.gate).find((each) => each.reason === reason);
  return cap && { ...cap, why };
}

/** If its gate has been edited since, an approval counts only where it surely belongs, and a decline wherever it could. */
function gatesOf({ gate_key, skill_id, matches, answer }: PastRequest, gates: BandedGate[]): BandedGate[] {
  const same = gates.filter(({ gate }) => gate.key === gate_key);
  if (same.length > 0) return same;
  const named = gates.filter(({ gate }) => gate.skill_id === skill_id && gate.matches === matches);
  if (answer === 'declined') return named.length > 0 ? named : gates;
  // Gates that differ only in `when` have the same name, and the approval may be for one that has since been removed.
  return named.length === 1 && !named[0]!.gate.when ? named : [];
}
