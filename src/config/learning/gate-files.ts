/** Adds a file for each gate that can be drafted without breaking a request that a person approved. */
import { gatesOf, type Skill } from '../../engine/gate.js';
import { gatePathOf } from '../../engine/matching/paths/pattern.js';
import { readingsOf } from '../../engine/matching/paths/readings.js';
import { buildRoutes, findRoutes } from '../../engine/matching/paths/routes.js';
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { Faults } from '../errors.js';
import { shapeOf } from '../openapi/addresses.js';
import type { GivenMoney } from '../openapi/amounts.js';
import { HEAD, operationPage } from '../openapi/skill-files.js';
import { shortList, slug, wordsOf } from '../openapi/text.js';
import { parseSkill } from '../skills/skill.js';
import { isWebSocket } from './allow.js';
import { gateFor } from './gates.js';
import { type Answer, type Kind, kindsOf, matchesOf } from './seen.js';
import { examplePathOf, headOf, isRefused, manifestOf } from './trial.js';

const TRIAL_HOST = 'trial.invalid';

type Attempt = { requires: string; page: string } | { cause: string };

/** Leaving a gate out never lets a request out that the skill would hold: the write stays unlisted, as it was. */
export function gateFilesFor(
  skill: Skill,
  writes: Answer[],
  given: GivenMoney,
): { files: Record<string, string>; notes: string[] } {
  const gates = gatesOf(skill).map(({ matches }) => matches);
  const allowed = skill.allow.map((entry) => (typeof entry === 'string' ? entry : entry.matches));
  const kinds = kindsOf(writes, gatePathOf).filter((kind) => !isWebSocket(kind));
  const rivals = [...gates, ...allowed, ...kinds.map(matchesOf)];
  const isListed = (kind: Kind): boolean =>
    allowed.includes(matchesOf(kind)) || gates.some((gate) => catches(gate, matchesOf(kind)));

  const files: Record<string, string> = {};
  const notes: string[] = [];
  for (const kind of kinds.filter((each) => !isListed(each))) {
    const own = writes.filter(({ method, path }) => method === kind.method && gatePathOf(path) === kind.path);
    const made = attempt(skill, kind, own, rivals, given);
    if ('cause' in made) {
      notes.push(`${matchesOf(kind)} gets no gate in ${skill.id}, since ${made.cause}. It stays an unlisted write.`);
      continue;
    }
    const taken = [HEAD, ...Object.keys(files), ...skill.operations.map(({ file }) => file)];
    const stems = taken.map((file) => file.replace(/\.md$/i, ''));
    files[`${unusedName(slug(wordsOf(made.requires), '-'), stems)}.md`] = made.page;
    notes.push(...noteOnDroppedKeys(kind));
  }
  return { files, notes };
}

function attempt(skill: Skill, kind: Kind, own: Answer[], rivals: string[], given: GivenMoney): Attempt {
  try {
    const cause = whyPathFails(kind, own, rivals);
    if (cause !== undefined) return { cause };
    const verbs = [...new Set(own.map(({ path }) => path))].filter((path) => path !== kind.path);
    const suggestion = gateFor(kind, given, skill.free ?? [], verbs);
    const page = operationPage(suggestion);
    if (!refusesAny(skill, page, kind)) return { requires: suggestion.approval.requires, page };
    return {
      cause:
        'a gate would refuse a request that you approved. A key in its query may be secret or look like data, or two of its keys may clash',
    };
  } catch (error) {
    if (error instanceof Faults || error instanceof SyntaxError) return { cause: 'no valid gate describes it' };
    throw error;
  }
}

function whyPathFails(kind: Kind, own: Answer[], rivals: string[]): string | undefined {
  const matches = matchesOf(kind);
  if (own.some(({ isApproved, isOddPath }) => isApproved && isOddPath))
    return 'its path was sent in a form that a gate refuses, such as with ";" or "//"';
  if (/^(\/\{\w+\})+\/?$/.test(kind.path)) return 'its path has no fixed part, so a gate would catch other operations';
  const caught = rivals.filter((rival) => shapeOf(rival) !== shapeOf(matches) && catches(matches, rival));
  return caught.length > 0 ? `that gate would also catch ${shortList([...new Set(caught)])}` : undefined;
}

/** Whether a gate on `gate` applies to the requests of `other`. A parameter also matches a literal beside it. */
function catches(gate: string, other: string): boolean {
  const template = parseTemplate(gate);
  const [method, path = ''] = other.split(' ');
  if (method !== template.method && ![method, template.method].includes('ANY')) return false;
  return findRoutes(buildRoutes([{ template }]), readingsOf(examplePathOf(path))).length > 0;
}

function refusesAny({ id, free = [] }: Skill, page: string, kind: Kind): boolean {
  const head = `---\n${JSON.stringify({ name: 'trial', hosts: [TRIAL_HOST], free })}\n---\n`;
  const skills = [parseSkill(id, { [HEAD]: head, 'gate.md': page })];
  const manifest = manifestOf({ skills, hosts: [TRIAL_HOST], credentials: [] });
  return kind.shapes.some((shape) => isRefused(manifest, headOf(TRIAL_HOST, matchesOf(kind)), shape));
}

/** The agent chose these keys, so they are cut short, and go only to the terminal. */
function noteOnDroppedKeys(kind: Kind): string[] {
  const keys = new Set(kind.shapes.flatMap(({ others }) => others));
  const quoted = [...keys].map((key) => JSON.stringify(key.slice(0, 40).replace(/\p{C}/gu, '?')));
  if (quoted.length === 0) return [];
  return [`The gate on ${matchesOf(kind)} leaves out these keys, since they look like data: ${shortList(quoted)}.`];
}

export function unusedName(stem: string, taken: string[]): string {
  const isTaken = (name: string): boolean => taken.some((each) => each.toLowerCase() === name);
  let name = stem;
  for (let count = 2; isTaken(name); count++) name = `${stem}-${count}`;
  return name;
}
