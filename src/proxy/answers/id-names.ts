/**
 * Remembers what the IDs in an agent's recent GraphQL responses stand for, so that an approval can name the thing that
 * a mutation acts on. The proxy sends no query of its own.
 */
import { LRUCache } from 'lru-cache';
import type { Call } from '../../engine/calls/call.js';
import { isIdField } from '../../engine/labels.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import { type Origin, urlOf } from '../../engine/network/hosts.js';
import { stringOf } from '../../engine/request/fields.js';
import { namesReader } from '../../engine/request/formats/graphql-names.js';
import { withoutKnownShapes } from '../../engine/request/secrets.js';
import type { Turn } from '../control/turn-cache.js';
import type { ResponseReader } from './body-watcher.js';

/** A query is parsed again on the main thread, so only a short one is. */
const MAX_QUERY_BYTES = 4096;
const MAX_AGENTS = 500;
const MAX_NAMES_PER_AGENT = 200;
const KEPT_MS = 3_600_000;

const keyOf = (skillId: string | null, origin: Origin, id: string): string => `${skillId} ${urlOf(origin)} ${id}`;

export class IdNames {
  readonly #byAgent = new LRUCache<string, LRUCache<string, string>>({
    max: MAX_AGENTS,
    memoMethod: () => new LRUCache({ max: MAX_NAMES_PER_AGENT, ttl: KEPT_MS }),
  });

  /** Returns a reader for the response to an ungated request, if it is a query for something that a skill names. */
  readerFor({ agent, manifest }: Turn, origin: Origin, match: GateMatch, body: Buffer): ResponseReader | undefined {
    const here = match.skills.find(({ endpoints }) =>
      endpoints.some(({ endpoint }) => endpoint.formats.includes('graphql')),
    );
    const skill = here && manifest.skills.find(({ id }) => id === here.unlistedGate.gate.skill_id);
    if (!skill?.graphql_names || body.length > MAX_QUERY_BYTES) return undefined;
    const namesIn = namesReader(skill.graphql_names, body.toString());
    if (!namesIn) return undefined;
    return (text) => {
      const names = this.#byAgent.memo(agent);
      for (const [id, name] of namesIn(JSON.parse(text))) names.set(keyOf(skill.id, origin, id), name);
      return undefined;
    };
  }

  /** The names of a call's IDs, by field. Other text, such as a branch's name, could merely be spelt like an ID. */
  of({ agent }: Turn, origin: Origin, { gate, shownBound }: Call): Record<string, string> {
    const names = this.#byAgent.get(agent);
    const named = [...shownBound].flatMap(([field, json]): [string, string][] => {
      const id = isIdField(field) && stringOf(json);
      const name = id && names?.get(keyOf(gate.skill_id, origin, id));
      return name ? [[field, withoutKnownShapes(name)]] : [];
    });
    return Object.fromEntries(named);
  }
}
