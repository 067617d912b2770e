/** Gates and policies as the engine takes them, for tests that need no server. */
import { parseSkill } from '#src/config/skills/skill.js';
import { gatesOf } from '#src/engine/gate.js';
import { effectiveBands } from '#src/engine/policies/bands.js';
import { skillFiles } from './skills.js';

/** `written` is what `skillFiles` takes. */
export const skillOf = (written = {}) =>
  parseSkill('skill', skillFiles({ name: 'payments', hosts: ['api.example.com'], ...written }));

/** One gate from its approval block, with its own bands. */
export function bandedGate(approval) {
  const [gate] = gatesOf(skillOf({ gates: { only: approval } }));
  return { gate, bands: effectiveBands(gate, []).bands };
}

/** Those of a policy that is on, for every agent's charges, unless `changes` say otherwise. */
export const termsOf = (changes = {}) => ({
  selector: 'act',
  effect: 'include',
  agent_id: null,
  requires: 'charge',
  skill_id: null,
  matches: null,
  max_risk: null,
  conditions: [],
  per_turn: 10,
  per_day: 100,
  sum_per_day: null,
  daily_totals: {},
  mode: 'on',
  expires_at: '2030-01-01T00:00:00.000Z',
  ...changes,
});

/** A policy in its first version, which a person has accepted for `gates`. */
export function policyOf(id, gates, changes = {}, state = {}) {
  const terms = termsOf(changes);
  return {
    id,
    version: 1,
    terms,
    author_id: 'per_author',
    lapsed: false,
    was_on: terms.mode === 'on',
    accepted: new Set(gates.map(({ key }) => key)),
    unconfirmed: new Set(),
    held: new Set(),
    earlier: [],
    ...state,
  };
}
