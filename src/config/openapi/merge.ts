/**
 * Produces a skill's files from a suggestion, merging it with the existing skill if there is one, and lists the
 * changes.
 */
import { gatesOf, type Skill } from '../../engine/gate.js';
import { shapeOf } from './addresses.js';
import { ImportError } from './node.js';
import { mergeHead, mergeOperation } from './merge-file.js';
import { HEAD, headPage, operationPage } from './skill-files.js';
import type { ImportRecord, Recorded } from './import-record.js';
import type { SuggestedSkill, Suggestion } from './suggest.js';
import { slug, wordsOf } from './text.js';

export type Files = Record<string, string>;

/** A skill that an earlier import created, including any edits made since. */
export interface Earlier {
  files: Files;
  record: ImportRecord;
  skill: Skill;
}

export interface Change {
  kind: 'added' | 'changed' | 'gone';
  file: string;
  /** Null if the change is to the skill itself. */
  operation: string | null;
  details: string[];
}

export interface Outcome {
  files: Files;
  operations: Recorded[];
  changes: Change[];
}

/** File names that an operation cannot have: the skill's own file, and Windows device names. */
const RESERVED = /^(skill|con|prn|aux|nul|com\d|lpt\d)\.md$/;

export function firstFiles(name: string, { head, operations }: SuggestedSkill): Outcome {
  const fileFor = fileNamer([]);
  const recorded = operations.map((suggestion) => ({ ...suggestion, file: fileFor(suggestion) }));
  const pages = Object.fromEntries(recorded.map((each) => [each.file, operationPage(each)]));
  return { files: { [HEAD]: headPage(name, head), ...pages }, operations: recorded, changes: [] };
}

export function mergedFiles({ files: before, record, skill }: Earlier, suggested: SuggestedSkill): Outcome {
  const earlier = pairsOf(record.operations, suggested.operations);
  if (earlier.size === 0) {
    throw new ImportError('document', `This document has no operation in common with the skill "${skill.id}".`);
  }
  const [files, changes] = [{ ...before }, [] as Change[]];
  const fileFor = fileNamer([...Object.keys(files), ...record.operations.map(({ file }) => file)]);
  const gated = new Map(skill.operations.flatMap(({ file, gate }) => (gate ? [[shapeOf(gate.matches), file]] : [])));
  const hasOwnGate = (matches: string): boolean => gatesOf(skill).some((gate) => gate.matches === matches);

  const headFile = headFileOf(files);
  const head = mergeHead(files[headFile] ?? '', record.head, suggested.head);
  files[headFile] = head.text;
  if (head.details.length > 0)
    changes.push({ kind: 'changed', file: headFile, operation: null, details: head.details });

  const operations = suggested.operations.map((now): Recorded => {
    const [was, operation] = [earlier.get(now), now.approval.matches];
    if (!was) {
      const [file, own] = [fileFor(now), gated.get(shapeOf(operation))];
      if (own === undefined) files[file] = operationPage(now);
      const gate = now.isGated ? `${now.approval.requires}, ${now.approval.risk} risk` : 'a read, with no gate';
      changes.push({ kind: 'added', file: own ?? file, operation, details: [own ? 'kept your own gate' : gate] });
      return { ...now, file };
    }

    // If the file was moved, find it by its gate. If it was deleted, do not recreate it.
    const file = was.file in files ? was.file : gated.get(shapeOf(was.approval.matches));
    const merged = file === undefined ? undefined : mergeOperation(files[file] ?? '', was, now, skill.free ?? []);
    if (file !== undefined && merged) {
      files[file] = merged.text;
      const details = [...(was.isGone ? ['it is back in the document'] : []), ...merged.details];
      if (details.length > 0) changes.push({ kind: 'changed', file, operation, details });
    }
    return { ...now, file: was.file };
  });

  const paired = new Set(earlier.values());
  const gone = record.operations.filter((was) => !paired.has(was));
  for (const { file, approval } of gone.filter((was) => !was.isGone && was.file in files)) {
    // Keep the file, because the server may still accept the operation.
    const details = [hasOwnGate(approval.matches) ? 'its gate is kept' : 'its file is kept'];
    changes.push({ kind: 'gone', file, operation: approval.matches, details });
  }
  return { files, operations: [...operations, ...gone.map((was) => ({ ...was, isGone: true as const }))], changes };
}

export function headFileOf(files: Files): string {
  return Object.keys(files).find((file) => file.toLowerCase() === HEAD.toLowerCase()) ?? HEAD;
}

/** Pairs old and new operations by method and path, ignoring the names of their parameters. */
function pairsOf(recorded: Recorded[], suggestions: Suggestion[]): Map<Suggestion, Recorded> {
  const waiting = new Map<string, Recorded[]>();
  for (const was of recorded) waiting.set(was.key, [...(waiting.get(was.key) ?? []), was]);
  return new Map(
    suggestions.flatMap((now) => {
      const was = waiting.get(now.key)?.shift();
      return was ? [[now, was]] : [];
    }),
  );
}

function fileNamer(existing: string[]): (suggestion: Suggestion) => string {
  const taken = new Set(existing.map((file) => file.toLowerCase()));
  return ({ id, approval }) => {
    const stem = slug(wordsOf(id), '-') || slug(wordsOf(approval.matches), '-');
    let file = `${stem}.md`;
    for (let count = 2; taken.has(file) || RESERVED.test(file); count++) file = `${stem}-${count}.md`;
    taken.add(file);
    return file;
  };
}
