/** The `skills import` command: creates or updates a skill from an API description. */
import { existsSync, mkdirSync, readdirSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { SetupError } from '../../config/errors.js';
import { readDocument } from '../../config/openapi/document.js';
import { type Draft, draftSkill } from '../../config/openapi/import.js';
import type { Earlier } from '../../config/openapi/merge.js';
import { ImportError } from '../../config/openapi/node.js';
import { hasNotes } from '../../config/openapi/skill-files.js';
import { type ImportRecord, importRecord } from '../../config/openapi/import-record.js';
import { slug, wordsOf } from '../../config/openapi/text.js';
import { name as skillName } from '../../config/value-schemas.js';
import { filesOf, IMPORT_RECORD } from '../../config/skills/folder.js';
import { parseSkill } from '../../config/skills/skill.js';
import { readTextFile } from '../../config/text-file.js';
import { gatesOf, type Skill } from '../../engine/gate.js';
import { givenMoneyOf } from '../money-flags.js';

export interface ImportFlags {
  out: string;
  name?: string;
  server?: string;
  currency?: string;
  units?: string;
  dryRun?: true;
}

const MAX_MIB = 100;

export async function skillsImport(spec: string, flags: ImportFlags): Promise<void> {
  const earlier = previousImportIn(flags.out);
  const draft = await draftFrom(spec, flags, earlier).catch((error: unknown) => {
    if (!(error instanceof ImportError)) throw error;
    const about = error.input === 'document' ? spec : `--${error.input}`;
    throw new SetupError(`${about}: ${error.message} Nothing was written.`);
  });
  const skill = parseSkill(flags.out, draft.files);
  if (!flags.dryRun) write(flags.out, draft, earlier);

  console.log([...summaryOf(skill, draft), ...(earlier ? changesIn(draft) : [])].join('\n'));
  if (flags.dryRun) console.log('Nothing was written.');
  else if (!earlier)
    console.log(`Wrote ${flags.out}. These are suggestions: read them, then add "${skill.id}" to an agent's skills.`);
  else if (draft.changes.length > 0) console.log(`Updated ${flags.out}. Read the changes before a server loads them.`);
}

async function draftFrom(spec: string, flags: ImportFlags, earlier: Earlier | undefined): Promise<Draft> {
  const name = flags.name ?? earlier?.skill.id ?? slug(wordsOf(basename(resolve(flags.out))), '-');
  const fault = skillName.safeParse(name).error?.issues[0];
  if (fault) throw new ImportError('name', `It ${fault.message}.`);
  const { currency, units } = givenMoneyOf(flags);
  if (/^https?:\/\//i.test(spec)) throw new ImportError('document', 'Download it first, and name the file.');
  if ((statSync(spec, { throwIfNoEntry: false })?.size ?? 0) > MAX_MIB * 2 ** 20) {
    throw new ImportError('document', `A document may have at most ${MAX_MIB} MiB.`);
  }
  return draftSkill(await readDocument(readTextFile(spec)), name, { server: flags.server, currency, units }, earlier);
}

function previousImportIn(folder: string): Earlier | undefined {
  if (!existsSync(folder) || readdirSync(folder).every((name) => name.startsWith('.'))) return undefined;
  if (!existsSync(join(folder, IMPORT_RECORD))) {
    throw new SetupError(
      `${folder} has files, and no ${IMPORT_RECORD} to show that an import made them. Nothing was written.`,
    );
  }
  const files = filesOf(folder);
  return { files, record: readRecord(join(folder, IMPORT_RECORD)), skill: parseSkill(folder, files) };
}

function readRecord(file: string): ImportRecord {
  try {
    return importRecord.parse(JSON.parse(readTextFile(file)));
  } catch {
    throw new SetupError(`${file} is not as an import left it. Restore it, or import into a new folder.`);
  }
}

/**
 * A server may load the folder at any moment, so each file, or a whole new folder, is renamed into place. The import
 * record is written last.
 */
function write(folder: string, { files, record }: Draft, earlier: Earlier | undefined): void {
  const changed = Object.entries(files).filter(([file, text]) => earlier?.files[file] !== text);
  const all = [...changed, [IMPORT_RECORD, `${JSON.stringify(record, null, 2)}\n`] as const];
  const createAtomically = (path: string, make: (temporaryPath: string) => void): void => {
    const temporaryPath = join(dirname(path), `.${basename(path)}.${process.pid}`);
    make(temporaryPath);
    renameSync(temporaryPath, path);
  };

  if (existsSync(folder)) {
    for (const [file, text] of all)
      createAtomically(join(folder, file), (temporaryPath) => writeFileSync(temporaryPath, text));
    return;
  }
  createAtomically(resolve(folder), (temporaryPath) => {
    mkdirSync(temporaryPath, { recursive: true });
    for (const [file, text] of all) writeFileSync(join(temporaryPath, file), text);
  });
}

function summaryOf(skill: Skill, { record, notes, files }: Draft): string[] {
  const gates = gatesOf(skill);
  const count = (risk: string): number => gates.filter((gate) => gate.risk === risk).length;
  const toCheck = record.operations.filter(({ file }) => hasNotes(files[file] ?? '')).length;
  return [
    `skill ${skill.id}, for ${skill.hosts.join(', ')}`,
    `  gates: ${gates.length} (${count('high')} high, ${count('medium')} medium, ${count('low')} low)`,
    `  gates with an amount: ${gates.filter(({ amount }) => amount).length}`,
    `  operations with no gate: ${skill.operations.length - gates.length}`,
    ...(toCheck > 0 ? [`  files with a "# Check:" comment: ${toCheck}`] : []),
    ...notes.map((note) => `  ${note}`),
  ];
}

function changesIn({ changes }: Draft): string[] {
  if (changes.length === 0) return ['Nothing has changed since the last import.'];
  return changes.flatMap(({ kind, file, operation, details }) => [
    `${kind} ${operation ?? 'the skill'} (${file})`,
    ...details.map((detail) => `  ${detail}`),
  ]);
}
