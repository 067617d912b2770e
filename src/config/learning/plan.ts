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
import { MODEL_APIS, PUBLISHING_REGISTRIES, readySkillsBeside, REGISTRIES, REGISTRY_READS } from './known-hosts.js';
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

export function planFor(answers: Answer[], existing: Existing, given: GivenMoney = {}): Plan {
  const plan: Plan = { hosts: [], skills: [], drafts: [], notes: [] };
  const ready = readySkillsBeside([...existing.skills, ...existing.workspaceSkills]).filter(
    ({ skill }) => !existing.folders.includes(skill.id),
  );
  const governing = [...existing.skills, ...ready.map(({ skill }) => skill)].filter(
    (skill) => gatesOf(skill).length > 0 || unlistedOf(skill) !== 'allow',
  );
  const own = [...existing.skills, ...existing.workspaceSkills].filter(({ id }) => existing.agent.skills.includes(id));
  const reached = [
    ...existing.agent.hosts,
    ...(existing.agent.tunnel_hosts ?? []),
    ...own.flatMap(({ hosts }) => hosts),
  ];
  const taken = [
    ...existing.folders,
    ...[...governing, ...existing.skills, ...existing.workspaceSkills].map(({ id }) => id),
  ];

  const hosts = [...new Set(answers.map(({ host }) => host))];
  const isShut = (host: string): boolean =>
    answers.findLast((each) => each.host === host && each.about === 'host')?.isApproved === false;
  const shut = hosts.filter(isShut);
  if (shut.length > 0) plan.notes.push(`Left out, since nobody approved them: ${shut.join(', ')}.`);

  for (const host of hosts.filter((each) => !isShut(each))) {
    const here = answers.filter((each) => each.host === host);
    const writes = here.filter(({ about }) => about === 'write');
    const isReached = allowedBy(reached, host);
    const asksHost = here.some(({ about }) => about === 'host');
    // The agent had this host during the run, and has lost it since.
    if (!isReached && !asksHost) continue;
    if (isReached && here.every(({ about }) => about === 'host')) continue;
    for (const refused of new Set(writes.filter(({ isApproved }) => !isApproved).map(matchesOf))) {
      plan.notes.push(`${refused} at ${host} was declined or not answered. It will ask a person again.`);
    }

    const guarding = governing.filter((skill) => guardedBy(skill.hosts, host));
    const skill = guarding.find(({ id }) => existing.agent.skills.includes(id)) ?? guarding[0];
    if (skill) {
      const draft = plan.drafts.find(({ id }) => id === skill.id) ?? { id: skill.id, files: {} };
      const copied = ready.find((each) => each.skill === skill)?.files;
      if (!plan.drafts.includes(draft)) plan.drafts.push(Object.assign(draft, copied && { ready: copied }));
      const kinds = kindsOf(writes).filter((kind) => !hasGateOn(skill, kind) && !isWebSocket(kind));
      addGates(draft, skill, kinds, given, plan.notes);
      // Naming a skill gives the agent all its hosts. Its gates follow a host that is given alone.
      const isNamed = allowedBy(skill.hosts, host) && !shut.some((each) => allowedBy(skill.hosts, each));
      if (isNamed && !existing.agent.skills.includes(skill.id)) plan.skills.push(skill.id);
      else if (!isReached) plan.hosts.push(host);
    } else if (
      guardedBy(
        existing.workspaceSkills.flatMap((each) => (own.includes(each) ? each.hosts : [])),
        host,
      )
    ) {
      plan.notes.push(`${host} has a skill that was made through the API. Add its gates in the console.`);
    } else {
      const isRegistry = allowedBy(REGISTRIES, host);
      const isPlain = isRegistry || allowedBy(MODEL_APIS, host);
      if (isPlain && !isReached) plan.hosts.push(host);
      if (isPlain && !(isRegistry && (writes.length > 0 || PUBLISHING_REGISTRIES.includes(host)))) continue;

      const id = unusedName(
        slug(wordsOf(host.replace(/^(127\.0\.0\.1|\[::1\])(?=:|$)/, 'localhost')), '-').slice(0, 60) || 'host',
        taken,
      );
      taken.push(id);
      plan.drafts.push(newSkill(id, host, writes, isRegistry, given, plan.notes));
      plan.skills.push(id);
    }
  }
  const drafts = plan.drafts.filter(({ files, ready: copied }) => copied ?? Object.keys(files).length > 0);
  return { ...plan, skills: [...new Set(plan.skills)], drafts };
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
      const paths = [HEAD, ...Object.keys(draft.files), ...skill.operations.map(({ file }) => file)];
      const stem = slug(wordsOf(suggestion.approval.requires), '-');
      draft.files[
        `${unusedName(
          stem,
          paths.map((path) => path.replace(/\.md$/i, '')),
        )}.md`
      ] = page;
    } catch (error) {
      if (!(error instanceof Faults || error instanceof SyntaxError)) throw error;
      notes.push(`No gate could be drafted for ${matchesOf(kind)} in ${draft.id}. It will ask a person each time.`);
    }
  }
}
