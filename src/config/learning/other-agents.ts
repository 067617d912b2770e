/** Says what a draft changes for the other agents in the files, and above all what it newly lets them send. */
import { gatesOf, type Skill } from '../../engine/gate.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { matchGates } from '../../engine/matching/gates.js';
import { requireAllowedHost } from '../../engine/matching/reach.js';
import { Refusal } from '../../engine/refusal.js';
import type { RequestHead } from '../../engine/request/head.js';
import { accessResolver } from '../agent-access.js';
import type { Configuration } from '../load.js';
import { shortList } from '../openapi/text.js';
import { sharedHost } from '../references.js';
import { headOf, manifestOf, orRefusal } from './trial.js';

/** What can happen to a request, from the strictest to the loosest. */
const OUTCOMES = ['is refused', 'needs a person', 'needs a person or a policy', 'passes with no approval'] as const;
type Outcome = (typeof OUTCOMES)[number];

interface Probe {
  label: string;
  head: RequestHead;
  /** Set for an `allow` entry that holds for only some operations on its path. */
  isPartly?: boolean;
}

/** `after` is every skill once the draft is kept, and `drafted` is those that it adds or changes. */
export function effectsOnOthers(
  { settings, skills }: Configuration,
  learner: { workspace: string; agent_id: string },
  after: Skill[],
  drafted: Skill[],
): string[] {
  const [accessBefore, accessAfter] = [
    accessResolver(settings.credentials, skills),
    accessResolver(settings.credentials, after),
  ];
  const others = Object.entries(settings.workspaces)
    .flatMap(([workspace, { agents }]) =>
      Object.entries(agents).filter(([id]) => workspace !== learner.workspace || id !== learner.agent_id),
    )
    .map(([id, agent]) => ({ id, was: accessBefore({ settings: agent }), now: accessAfter({ settings: agent }) }));
  return drafted.flatMap((skill) => {
    const affected = others.filter(({ was }) => sharedHost(was.hosts, skill.hosts));
    if (affected.length === 0) return [];
    return [
      `Gates follow the host, so the skill ${skill.id} also applies to: ${affected.map(({ id }) => id).join(', ')}.`,
      ...affected.flatMap(({ id, was, now }) => loosenings(id, manifestOf(was), manifestOf(now), probesOf(skill))),
    ];
  });
}

function loosenings(agentId: string, before: Manifest, after: Manifest, probes: Probe[]): string[] {
  const changes = new Map<string, string[]>();
  for (const probe of probes) {
    const [was, now] = [outcomeOf(before, probe), outcomeOf(after, probe)];
    if (OUTCOMES.indexOf(now) <= OUTCOMES.indexOf(was)) continue;
    const change = `Today such a request ${was}. With this draft it ${now}`;
    changes.set(change, [...(changes.get(change) ?? []), probe.label]);
  }
  return [...changes].map(([change, labels]) => {
    const list = change.endsWith(OUTCOMES[3]) ? labels.join(', ') : shortList(labels);
    return `This draft lets another agent, ${agentId}, send more than it can now: ${list}. ${change}.`;
  });
}

/** One request for each thing that the skill decides. */
function probesOf(skill: Skill): Probe[] {
  return skill.hosts.flatMap((host) => {
    const probe = (matches: string): Probe => ({ label: `${matches} at ${host}`, head: headOf(host, matches) });
    const allowed = skill.allow.flatMap((entry): Probe[] => {
      if (typeof entry !== 'string')
        return [{ ...probe(entry.matches), label: `some of ${entry.matches} at ${host}`, isPartly: true }];
      const { label, head } = probe(entry);
      const socket = { label: `a WebSocket on ${label}`, head: { ...head, method: 'GET', upgrade: 'websocket' } };
      return [{ label, head }, ...(/^(GET|ANY) /.test(entry) ? [socket] : [])];
    });
    const gated = [...new Set(gatesOf(skill).map(({ matches }) => matches))].map(probe);
    return [...allowed, ...gated, { ...probe('POST /~unlisted'), label: `any other write to ${host}` }];
  });
}

function outcomeOf(manifest: Manifest, { head, isPartly }: Probe): Outcome {
  const match = orRefusal(() => {
    requireAllowedHost(manifest, head.origin);
    return matchGates(manifest, head);
  });
  if (match instanceof Refusal) return 'is refused';
  if (match.host.length > 0 || match.unlisted) return 'needs a person';
  if (match.skills.every(({ allowed }) => isPartly === true && allowed.length > 0)) return 'passes with no approval';
  const met = match.skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.matches));
  const gates = manifest.skills.flatMap((skill) => skill.gates).filter(({ gate }) => met.includes(gate.matches));
  return gates.every(({ gate }) => gate.auto === 'never') ? 'needs a person' : 'needs a person or a policy';
}
