/** Decides which hosts, skills and gates an agent should get, from the answers in a learning run. It does no I/O. */
import { Document } from 'yaml';
import { gatesOf, type Skill, unlistedOf } from '../../engine/gate.js';
import { readingsOf } from '../../engine/matching/paths/readings.js';
import { buildRoutes, findRoutes } from '../../engine/matching/paths/routes.js';
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { allows, guards, isAnyHost, type Origin, splitPattern } from '../../engine/network/hosts.js';
import { Faults } from '../errors.js';
import type { GivenMoney } from '../openapi/amounts.js';
import { closePage, HEAD, operationPage, tidy } from '../openapi/skill-files.js';
import { slug, wordsOf } from '../openapi/text.js';
import type { AgentSettings } from '../schema.js';
import { parseSkill } from '../skills/skill.js';
import { gateFor, type Kind } from './gates.js';
import {
  MODEL_APIS,
  PUBLISHING_REGISTRIES,
  type ReadySkill,
  readySkillsBeside,
  REGISTRIES,
  REGISTRY_READS,
} from './known-hosts.js';
import type { Answer } from './seen.js';

/** What is there before the draft. */
export interface Existing {
  agent: Pick<AgentSettings, 'hosts' | 'skills' | 'tunnel_hosts'>;
  /** The operator's skills. */
  skills: Skill[];
  workspaceSkills: Pick<Skill, 'id' | 'hosts'>[];
  /** The names in the skills' folder. */
  folders: string[];
}

/** The files to add to one skill, which may be new. */
export interface SkillDraft {
  id: string;
  files: Record<string, string>;
  /** Set if the skill is new, and starts as a copy of a ready skill. These files are not in `files`. */
  ready?: Record<string, string>;
}

export interface Plan {
  /** To add to the agent's lists. */
  hosts: string[];
  skills: string[];
  drafts: SkillDraft[];
  /** What was left out, and why. */
  notes: string[];
}

/** Requests that change nothing, on any host: a call to a model, and a git fetch. */
const HARMLESS = /^POST \/.*\b(chat\/completions|v1\/completions|embeddings|git-upload-pack)$/;

/** What each host is planned against. */
interface Planning {
  plan: Plan;
  existing: Existing;
  given: GivenMoney;
  ready: ReadySkill[];
  /** The hosts that were declined, or not answered. */
  shut: string[];
}

/** One host that the agent may have, with the answers about its writes. */
interface Host {
  host: string;
  writes: Answer[];
  /** Whether the agent has it already. */
  isReached: boolean;
}

export function planFor(answers: Answer[], existing: Existing, given: GivenMoney = {}): Plan {
  const { agent, skills, workspaceSkills, folders } = existing;
  const ready = readySkillsBeside([...skills, ...workspaceSkills]).filter(({ skill }) => !folders.includes(skill.id));
  const governing = [...skills, ...ready.map(({ skill }) => skill)].filter(
    (skill) => gatesOf(skill).length > 0 || unlistedOf(skill) !== 'allow',
  );
  const hostsOf = (some: Existing['workspaceSkills']): string[] =>
    some.filter(({ id }) => agent.skills.includes(id)).flatMap(({ hosts }) => hosts);
  const reached = [...agent.hosts, ...(agent.tunnel_hosts ?? []), ...hostsOf(skills), ...hostsOf(workspaceSkills)];

  const hosts = [...new Set(answers.map(({ host }) => host))];
  const shut = hosts.filter(
    (host) => answers.findLast((each) => each.host === host && each.about === 'host')?.isApproved === false,
  );
  const plan: Plan = { hosts: [], skills: [], drafts: [], notes: [] };
  const planning = { plan, existing, given, ready, shut };
  if (shut.length > 0) plan.notes.push(`Left out, since nobody approved them: ${shut.join(', ')}.`);

  for (const host of hosts.filter((each) => !shut.includes(each))) {
    const here = answers.filter((each) => each.host === host);
    const writes = here.filter(({ about }) => about === 'write');
    const isReached = allowedBy(reached, host);
    // A host that nobody was asked about is one that the agent had during the run. If it has lost it since, that stands.
    if (!isReached && here.every(({ about }) => about !== 'host')) continue;
    if (isReached && here.every(({ about }) => about === 'host')) continue;
    for (const refused of new Set(writes.filter(({ isApproved }) => !isApproved).map(matchesOf)))
      plan.notes.push(`${refused} at ${host} was declined or not answered. It will ask a person again.`);

    const guarding = governing.filter((skill) => guardedBy(skill.hosts, host));
    const skill = guarding.find(({ id }) => agent.skills.includes(id)) ?? guarding[0];
    if (skill) planWithSkill(planning, { host, writes, isReached }, skill);
    else if (guardedBy(hostsOf(workspaceSkills), host))
      plan.notes.push(`${host} has a skill that was made through the API. Add its gates in the console.`);
    else planWithoutSkill(planning, { host, writes, isReached });
  }
  const drafts = plan.drafts.filter(({ files, ready: copied }) => copied ?? Object.keys(files).length > 0);
  return { ...plan, skills: [...new Set(plan.skills)], drafts };
}

function planWithSkill(
  { plan, existing, given, ready, shut }: Planning,
  { host, writes, isReached }: Host,
  skill: Skill,
): void {
  let draft = plan.drafts.find(({ id }) => id === skill.id);
  if (!draft) {
    const copied = ready.find((each) => each.skill === skill)?.files;
    draft = { id: skill.id, files: {}, ...(copied && { ready: copied }) };
    plan.drafts.push(draft);
  }
  const kinds = kindsOf(writes).filter((kind) => !hasGateOn(skill, kind) && !isWebSocket(kind));
  addGates(draft, skill, kinds, given, plan.notes);

  // Naming a skill gives the agent all its hosts. Its gates follow a host that is given alone.
  const isNamed = allowedBy(skill.hosts, host) && !shut.some((each) => allowedBy(skill.hosts, each));
  if (isNamed && !existing.agent.skills.includes(skill.id)) plan.skills.push(skill.id);
  else if (!isReached) plan.hosts.push(host);
}

function planWithoutSkill({ plan, existing, given, ready }: Planning, { host, writes, isReached }: Host): void {
  const isRegistry = allowedBy(REGISTRIES, host);
  const isKnown = isRegistry || allowedBy(MODEL_APIS, host);
  const takesPackages = isRegistry && (writes.length > 0 || PUBLISHING_REGISTRIES.includes(host));
  if (isKnown && !isReached) plan.hosts.push(host);
  if (isKnown && !takesPackages) return;

  const skills = [...existing.skills, ...existing.workspaceSkills, ...ready.map(({ skill }) => skill), ...plan.drafts];
  const words = wordsOf(host.replace(/^(127\.0\.0\.1|\[::1\])(?=:|$)/, 'localhost'));
  const id = unusedName(slug(words, '-').slice(0, 60) || 'host', [
    ...existing.folders,
    ...skills.map((each) => each.id),
  ]);
  plan.drafts.push(newSkill(id, host, writes, isRegistry, given, plan.notes));
  plan.skills.push(id);
}

const matchesOf = ({ method, path }: Pick<Answer, 'method' | 'path'>): string => `${method} ${path}`;
const isWebSocket = ({ shapes }: Kind): boolean => shapes.some(({ format }) => format === 'websocket');

function originOf(host: string): Origin {
  const { name, port = 443 } = splitPattern(host);
  return { scheme: 'https', hostname: name, port };
}

function allowedBy(patterns: string[], host: string): boolean {
  return patterns.some((pattern) => allows(splitPattern(pattern), originOf(host)));
}

function guardedBy(patterns: string[], host: string): boolean {
  return patterns.some((pattern) => !isAnyHost(pattern) && guards(splitPattern(pattern), originOf(host)));
}

function unusedName(stem: string, taken: string[]): string {
  const isTaken = (name: string): boolean => taken.some((each) => each.toLowerCase() === name);
  let name = stem;
  for (let count = 2; isTaken(name); count++) name = `${stem}-${count}`;
  return name;
}

function kindsOf(writes: Answer[]): Kind[] {
  const kinds = new Map<string, Kind>();
  for (const { method, path, shape, isApproved } of writes) {
    if (!isApproved || !shape) continue;
    const kind = kinds.get(matchesOf({ method, path })) ?? { method, path, shapes: [] };
    kind.shapes.push(shape);
    kinds.set(matchesOf(kind), kind);
  }
  return [...kinds.values()];
}

function hasGateOn(skill: Skill, { method, path }: Kind): boolean {
  const routes = buildRoutes(gatesOf(skill).map(({ matches }) => ({ template: parseTemplate(matches) })));
  const found = findRoutes(routes, readingsOf(path.replace(/\{\w+\}/g, '~0')));
  return found.some(({ template }) => [method, 'ANY'].includes(template.method));
}

/** The skill is closed even if it has no gate. Otherwise a yes to reading a host would let out every write to it. */
function newSkill(
  id: string,
  host: string,
  writes: Answer[],
  isRegistry: boolean,
  given: GivenMoney,
  notes: string[],
): SkillDraft {
  const wasRefused = (kind: Kind): boolean =>
    writes.some((each) => !each.isApproved && matchesOf(each) === matchesOf(kind));
  const kinds = kindsOf(writes);
  const passing = kinds.filter((kind) => (isWebSocket(kind) || HARMLESS.test(matchesOf(kind))) && !wasRefused(kind));
  const allow = [...(isRegistry && /npmjs|yarnpkg/.test(host) ? REGISTRY_READS : []), ...passing.map(matchesOf)];
  const keys = { name: id, hosts: [host], unlisted: 'ask', ...(allow.length > 0 && { allow }) };
  const prose = 'Drafted from a learning run. Reads pass. A write that is not listed here waits for a person.';
  const draft = { id, files: { [HEAD]: closePage({ yaml: tidy(new Document(keys)), prose }) } };
  const gated = kinds.filter((kind) => !passing.includes(kind) && !isWebSocket(kind));
  addGates(draft, parseSkill(id, draft.files), gated, given, notes);
  return draft;
}

function addGates(draft: SkillDraft, skill: Skill, kinds: Kind[], given: GivenMoney, notes: string[]): void {
  for (const kind of kinds) {
    try {
      parseTemplate(matchesOf(kind));
      const suggestion = gateFor(kind, given, skill.free);
      const page = operationPage(suggestion);
      // Two hosts of one skill can have the same operation.
      if (Object.values(draft.files).some((other) => other.includes(`matches: ${suggestion.approval.matches}\n`)))
        continue;
      parseSkill(draft.id, { [HEAD]: '---\nname: a\nhosts: [a]\n---\n', 'gate.md': page });
      const files = [HEAD, ...Object.keys(draft.files), ...skill.operations.map(({ file }) => file)];
      const taken = files.map((file) => file.replace(/\.md$/i, ''));
      draft.files[`${unusedName(slug(wordsOf(suggestion.approval.requires), '-'), taken)}.md`] = page;
    } catch (error) {
      if (!(error instanceof Faults || error instanceof SyntaxError)) throw error;
      notes.push(`No gate could be drafted for ${matchesOf(kind)} in ${draft.id}. It will ask a person each time.`);
    }
  }
}
