/** Presents a drafted skill for a person to review, and applies their edits. */
import { SAFE_METHODS, type Skill, unlistedOf } from '../../engine/gate.js';
import { shapeOf } from './addresses.js';
import { ImportError } from './node.js';
import type { Draft } from './import.js';
import { type Files, headFileOf } from './merge.js';
import { closePage, dropNotes, hasNotes, openPage, setIn } from './skill-files.js';
import type { Approval } from './suggest.js';

/** Maps each edited file to its new gate, or to null to let the operation pass without one. */
export type Edits = Record<string, object | null>;

export interface Reviewed {
  file: string;
  summary: string;
  notes: string[];
  /** `unlisted` means a write that has no gate and is not in the skill's `allow` list. */
  treatment: 'gate' | 'pass' | 'unlisted';
  /** The operation's gate, or the suggested gate if it has none. */
  approval: Approval;
  /** Every field that a gate could name. */
  fields: string[];
}

export function reviewOf({ files, record }: Draft, skill: Skill): Reviewed[] {
  const gates = new Map(skill.operations.map(({ file, gate }) => [file, gate]));
  return record.operations
    .filter(({ file }) => gates.has(file))
    .map(({ file, summary, notes, approval: suggested, undeclared }) => {
      const gate = gates.get(file);
      const written = gate && (openPage(files[file] ?? '').yaml.toJS() as { approval: Approval }).approval;
      const approval = written ? { ...written, risk: gate.risk } : suggested;
      const passes =
        unlistedOf(skill) === 'allow' ||
        isSafe(suggested.matches, skill.safe_methods) ||
        skill.allow.some((each) => isFor(each, suggested.matches));
      const named = [suggested, approval].flatMap(({ binds, free = [] }) => [...binds, ...free]);
      const treatment = gate ? 'gate' : passes ? 'pass' : 'unlisted';
      const open = hasNotes(files[file] ?? '') ? notes : [];
      return { file, summary, notes: open, treatment, approval, fields: [...new Set([...named, ...undeclared])] };
    });
}

export function withEdits({ files: drafted, record }: Draft, edits: Edits): Files {
  const [files, headFile] = [{ ...drafted }, headFileOf(drafted)];
  const head = openPage(files[headFile] ?? '');
  const { allow: before = [], safe_methods } = head.yaml.toJS() as { allow?: unknown[]; safe_methods?: string[] };
  const allow = new Set(before);

  for (const [file, approval] of Object.entries(edits)) {
    const matches = record.operations.find((each) => each.file === file)?.approval.matches;
    const text = files[file];
    if (matches === undefined || text === undefined) throw new ImportError('edits', `The import has no file ${file}.`);
    const page = openPage(text);
    // The notes asked for a review, which this edit completes.
    dropNotes(page);
    setIn(page, ['approval'], approval ?? undefined);
    setIn(page, ['operation'], approval ? undefined : matches);
    files[file] = closePage(page);
    for (const each of before) if (isFor(each, matches)) allow.delete(each);
    if (!approval && !isSafe(matches, safe_methods)) allow.add(matches);
  }

  if (allow.size === before.length && before.every((each) => allow.has(each))) return files;
  setIn(head, ['allow'], [...allow]);
  return { ...files, [headFile]: closePage(head) };
}

function isFor(allowed: unknown, matches: string): boolean {
  return typeof allowed === 'string' && shapeOf(allowed) === shapeOf(matches);
}

function isSafe(matches: string, safeMethods: readonly string[] = SAFE_METHODS): boolean {
  return safeMethods.includes(matches.split(' ', 1)[0] ?? '');
}
