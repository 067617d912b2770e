/** Decides which hosts, skills and gates an agent should get, from the answers in a learning run. It does no I/O. */
import { Document } from 'yaml';
import { gatesOf, type Skill, unlistedOf } from '../../engine/gate.js';
import { allows, guards, isAnyHost, splitPattern } from '../../engine/network/hosts.js';
import type { GivenMoney } from '../openapi/amounts.js';
import { closePage, HEAD, tidy } from '../openapi/skill-files.js';
import { slug, wordsOf } from '../openapi/text.js';
import type { AgentSettings } from '../schema.js';
import { parseSkill } from '../skills/skill.js';
import { type AllowEntry, allowEntriesFor } from './allow.js';
import { gateFilesFor, unusedName } from './gate-files.js';
import { MODEL_APIS, PUBLISHING_REGISTRIES, type ReadySkill, readySkillsBeside, REGISTRIES } from './known-hosts.js';
import { type Answer, matchesOf } from './seen.js';
import { originOf } from './trial.js';

/** What is there before the draft. */
export interface Existing {
  agent: Pick<AgentSettings, 'hosts' | 'skills' | 'tunnel_hosts' | 'tcp_hosts'>;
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

/** What each host is planned against. */
interface Planning {
  plan: Plan;
  existing: Existing;
  /** The writes to draft gates from. A skill's gates apply on all its hosts, so they are drafted together. */
  toGate: Map<SkillDraft, { skill: Skill; writes: Answer[] }>;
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
  const reached = [
    ...agent.hosts,
    ...(agent.tunnel_hosts ?? []),
    ...(agent.tcp_hosts ?? []),
    ...hostsOf(skills),
    ...hostsOf(workspaceSkills),
  ];

  const hosts = [...new Set(answers.map(({ host }) => host))];
  const shut = hosts.filter(
    (host) => answers.findLast((each) => each.host === host && each.about === 'host')?.isApproved === false,
  );
  const plan: Plan = { hosts: [], skills: [], drafts: [], notes: [] };
  const planning: Planning = { plan, existing, toGate: new Map(), ready, shut };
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
    plan.notes.push(...noteOnExistingGates(host, here));

    const guarding = governing.filter((skill) => guardedBy(skill.hosts, host));
    const skill = guarding.find(({ id }) => agent.skills.includes(id)) ?? guarding[0];
    if (skill) planWithSkill(planning, { host, writes, isReached }, skill);
    else if (guardedBy(hostsOf(workspaceSkills), host))
      plan.notes.push(`${host} has a skill that was made through the API. Add its gates in the console.`);
    else planWithoutSkill(planning, { host, writes, isReached });
  }
  for (const [draft, { skill, writes }] of planning.toGate) {
    const { files, notes } = gateFilesFor(skill, writes, given);
    Object.assign(draft.files, files);
    plan.notes.push(...notes);
  }
  const drafts = plan.drafts.filter(({ files, ready: copied }) => copied ?? Object.keys(files).length > 0);
  return { ...plan, skills: [...new Set(plan.skills)], drafts };
}

function noteOnExistingGates(host: string, answers: Answer[]): string[] {
  const met = new Set(answers.filter(({ about, isApproved }) => about === 'gated' && isApproved).map(matchesOf));
  if (met.size === 0) return [];
  return [
    `A draft never changes a gate that exists, and these met one at ${host}: ${[...met].join(', ')}. ` +
      "If an approval showed a new field, add it to that gate's binds. Until then, a request with it always asks a person.",
  ];
}

function planWithSkill(
  { plan, existing, toGate, ready, shut }: Planning,
  { host, writes, isReached }: Host,
  skill: Skill,
): void {
  let draft = plan.drafts.find(({ id }) => id === skill.id);
  if (!draft) {
    const copied = ready.find((each) => each.skill === skill)?.files;
    draft = { id: skill.id, files: {}, ...(copied && { ready: copied }) };
    plan.drafts.push(draft);
  }
  toGate.set(draft, { skill, writes: [...(toGate.get(draft)?.writes ?? []), ...writes] });

  // Naming a skill gives the agent all its hosts. Its gates follow a host that is given alone.
  const isNamed = allowedBy(skill.hosts, host) && !shut.some((each) => allowedBy(skill.hosts, each));
  if (isNamed && !existing.agent.skills.includes(skill.id)) plan.skills.push(skill.id);
  else if (!isReached) plan.hosts.push(host);
}

function planWithoutSkill({ plan, existing, toGate, ready }: Planning, { host, writes, isReached }: Host): void {
  const isRegistry = allowedBy(REGISTRIES, host);
  const isKnown = isRegistry || allowedBy(MODEL_APIS, host);
  const takesPackages = isRegistry && (writes.length > 0 || PUBLISHING_REGISTRIES.includes(host));
  if (isKnown && !isReached) plan.hosts.push(host);
  if (isKnown && !takesPackages) {
    const what = isRegistry ? 'a package registry' : 'a model API';
    plan.notes.push(
      `${host} is ${what}, so it gets no skill. Every request to it passes with no approval, including uploads and deletions.`,
    );
    return;
  }

  const skills = [...existing.skills, ...existing.workspaceSkills, ...ready.map(({ skill }) => skill), ...plan.drafts];
  const words = wordsOf(host.replace(/^(127\.0\.0\.1|\[::1\])(?=:|$)/, 'localhost'));
  const id = unusedName(slug(words, '-').slice(0, 60) || 'host', [
    ...existing.folders,
    ...skills.map((each) => each.id),
  ]);
  const draft = { id, files: { [HEAD]: headPageOf(id, host, allowEntriesFor(host, writes, isRegistry)) } };
  plan.drafts.push(draft);
  toGate.set(draft, { skill: parseSkill(id, draft.files), writes });
  plan.skills.push(id);
}

function allowedBy(patterns: string[], host: string): boolean {
  return patterns.some((pattern) => allows(splitPattern(pattern), originOf(host)));
}

function guardedBy(patterns: string[], host: string): boolean {
  return patterns.some((pattern) => !isAnyHost(pattern) && guards(splitPattern(pattern), originOf(host)));
}

/** The skill is closed even if it has no gate. Otherwise a yes to reading a host would let out every write to it. */
function headPageOf(id: string, host: string, entries: AllowEntry[]): string {
  const allow = entries.map(({ matches }) => matches);
  const yaml = tidy(new Document({ name: id, hosts: [host], unlisted: 'ask', ...(allow.length > 0 && { allow }) }));
  const checks = entries.map(
    ({ matches, what }) =>
      ` Check: ${matches} looks like ${what}. It passes with no approval, for every agent that gets this skill. Remove it from allow if it can change anything.`,
  );
  yaml.commentBefore = checks.join('\n') || null;
  const prose = 'Drafted from a learning run. Reads pass. A write that is not listed here waits for a person.';
  return closePage({ yaml, prose });
}
