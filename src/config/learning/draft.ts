/** Turns a plan into changes to the operator's files, checks them as `check` would, and writes them. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Skill } from '../../engine/gate.js';
import { SetupError } from '../errors.js';
import { loadConfiguration } from '../load-all.js';
import { beside, loadSettings } from '../load.js';
import type { GivenMoney } from '../openapi/amounts.js';
import { referenceFaults } from '../references.js';
import { filesOf, loadSkillFolders } from '../skills/folder.js';
import { parseSkill } from '../skills/skill.js';
import { readYaml } from '../yaml.js';
import { type Addition, withAdditions } from './edit.js';
import { effectsOnOthers } from './other-agents.js';
import { type Existing, planFor } from './plan.js';
import type { Answer } from './seen.js';

export interface Draft {
  /** The configuration, and its text before and after. */
  file: string;
  before: string;
  after: string;
  /** The ready skills to copy. */
  copies: { folder: string; skill: Skill; files: Record<string, string> }[];
  /** The other new files, by path. */
  files: Record<string, string>;
  notes: string[];
}

export interface LearnedAnswers extends Pick<Existing, 'workspaceSkills'> {
  file: string;
  workspace: string;
  agent_id: string;
  answers: Answer[];
}

export function draftFrom(learned: LearnedAnswers, given: GivenMoney): Draft {
  const { file, workspace, agent_id, answers, workspaceSkills } = learned;
  const configuration = loadConfiguration(file);
  const { settings, skills } = configuration;
  const agents = settings.workspaces[workspace]?.agents;
  if (!agents) throw new SetupError(`${file} no longer has the workspace "${workspace}".`);

  const skillsDir = beside(file, settings.skills_dir ?? 'skills');
  const hasFolder = existsSync(skillsDir);
  const agent = Object.hasOwn(agents, agent_id) ? agents[agent_id]! : { hosts: [], skills: [] };
  const plan = planFor(
    answers,
    { agent, skills, workspaceSkills, folders: hasFolder ? readdirSync(skillsDir) : [] },
    given,
  );
  const additions = (['skills', 'hosts'] as const)
    .map((key) => ({ path: ['workspaces', workspace, 'agents', agent_id, key], items: plan[key] }))
    .filter(({ items }) => items.length > 0);

  const draft = { ...editOf(file, additions), notes: plan.notes };
  const folders = hasFolder ? loadSkillFolders(skillsDir) : [];
  const drafted = plan.drafts.map(({ id, files, ready }) => {
    const present = folders.find(({ skill }) => skill.id === id)?.folder;
    const folder = present ?? join(skillsDir, id);
    if (ready) draft.copies.push({ folder, skill: parseSkill(folder, ready), files: ready });
    for (const [path, text] of Object.entries(files)) draft.files[join(folder, path)] = text;
    return parseSkill(folder, { ...(present ? filesOf(present) : ready), ...files });
  });
  const kept = skills.filter(({ id }) => !drafted.some((skill) => skill.id === id));
  requireValid(draft, [...kept, ...drafted], skillsDir);
  draft.notes.push(...effectsOnOthers(configuration, learned, [...kept, ...drafted], drafted));
  return draft;
}

/** A draft that only lists places in `egress.allow_private`. */
export function draftAllowingPrivate(file: string, places: string[]): Draft {
  const draft = editOf(file, [{ path: ['egress', 'allow_private'], items: places }]);
  loadSettings(file, readYaml(file, draft.after));
  return draft;
}

function editOf(file: string, additions: Addition[]): Draft {
  const before = readFileSync(file, 'utf8');
  const after = additions.length > 0 ? withAdditions(before, additions) : before;
  return { file, before, after, copies: [], files: {}, notes: [] };
}

function requireValid({ file, after }: Draft, skills: Skill[], skillsDir: string): void {
  const { settings } = loadSettings(file, readYaml(file, after));
  const faults = [...referenceFaults(settings, skills, skillsDir)].map(
    ([path, cause]) => `${path.join('.')}: ${cause}`,
  );
  if (faults.length > 0) throw new SetupError(`The draft would make ${file} invalid:\n${faults.join('\n')}`);
}

export function isEmpty({ before, after, copies, files }: Draft): boolean {
  return before === after && copies.length === 0 && Object.keys(files).length === 0;
}

/** Writes all of the draft or none of it. It replaces no file but the configuration, and only as it was shown. */
export function writeDraft({ file, before, after, copies, files }: Draft): void {
  if (readFileSync(file, 'utf8') !== before)
    throw new SetupError(`${file} has changed since the draft was made. Nothing was written.`);
  const copied = copies.flatMap((copy) =>
    Object.entries(copy.files).map(([path, text]): [string, string] => [join(copy.folder, path), text]),
  );
  const made: string[] = [];
  try {
    for (const [path, text] of [...copied, ...Object.entries(files)]) {
      const folder = mkdirSync(dirname(path), { recursive: true });
      if (folder) made.push(folder);
      writeFileSync(path, text, { flag: 'wx' });
      made.push(path);
    }
    // In place, because a sandbox that is running stops protecting a file that is replaced.
    if (after !== before) writeFileSync(file, after);
  } catch (error) {
    for (const path of made) rmSync(path, { recursive: true, force: true });
    throw new SetupError(`${(error as Error).message}. Nothing was written.`);
  }
}
