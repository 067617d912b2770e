/**
 * Runs one import off the main thread, where a large document would stall every agent's traffic for seconds under
 * `serve`.
 */
import { parentPort, workerData } from 'node:worker_threads';
import { Faults } from '../../config/errors.js';
import { readDocument } from '../../config/openapi/document.js';
import { type Draft, draftSkill, type ImportOptions } from '../../config/openapi/import.js';
import type { Earlier } from '../../config/openapi/merge.js';
import { ImportError } from '../../config/openapi/node.js';
import { type Edits, type Reviewed, reviewOf, withEdits } from '../../config/openapi/review.js';
import { oneLine } from '../../config/openapi/text.js';
import { parseSkill } from '../../config/skills/skill.js';
import type { Skill } from '../../engine/gate.js';

export interface ImportJob extends ImportOptions {
  document: string;
  name: string;
  earlier: Earlier | undefined;
  /** Absent for a preview. */
  edits?: Edits;
}

export interface Imported extends Draft {
  skill: Skill;
  operations: (Reviewed & { description: string })[];
}

export type ImportAnswer = Imported | { input: string; cause: string };

/** A preview can have thousands of operations, so it carries only the start of each one's prose. */
function describedOperations(draft: Draft, skill: Skill): Imported['operations'] {
  const prose = new Map(skill.operations.map((each) => [each.file, each.prose]));
  return reviewOf(draft, skill).map((each) => ({ ...each, description: oneLine(prose.get(each.file), 500) }));
}

async function run({ document, name, earlier, edits, ...options }: ImportJob): Promise<ImportAnswer> {
  try {
    const draft = draftSkill(await readDocument(document), name, options, earlier);
    const files = withEdits(draft, edits ?? {});
    const skill = parseSkill('', files);
    return { ...draft, files, skill, operations: edits ? [] : describedOperations(draft, skill) };
  } catch (error) {
    if (error instanceof ImportError) return { input: error.input, cause: error.message };
    if (error instanceof Faults) return { input: edits ? 'edits' : 'document', cause: error.message };
    throw error;
  }
}

parentPort?.postMessage(await run(workerData as ImportJob), []);
