/** Drafts a skill's files from an OpenAPI document, and leaves it to the caller to check and save them. */
import type { GivenMoney } from './amounts.js';
import { type Document, ImportError } from './node.js';
import { type Earlier, firstFiles, mergedFiles, type Outcome } from './merge.js';
import { apiOf } from './operations.js';
import type { ImportRecord } from './import-record.js';
import { suggestSkill } from './suggest.js';

/** Values that a document may not supply. They are remembered for the next import. */
export interface ImportOptions extends GivenMoney {
  server?: string | undefined;
}

export interface Draft extends Omit<Outcome, 'operations'> {
  record: ImportRecord;
  /** Notes about the document as a whole. */
  notes: string[];
}

export function draftSkill(document: Document, name: string, options: ImportOptions, earlier?: Earlier): Draft {
  if (earlier && earlier.skill.id !== name) {
    throw new ImportError('name', `The skill is called "${earlier.skill.id}", and an import does not rename it.`);
  }
  const {
    server = earlier?.record.server,
    currency = earlier?.record.currency,
    units = earlier?.record.units,
  } = options;
  const api = apiOf(document, server);
  const suggested = suggestSkill(api, { currency, units });
  const { files, operations, changes } = earlier ? mergedFiles(earlier, suggested) : firstFiles(name, suggested);
  return {
    files,
    changes,
    notes: api.notes,
    record: { format: 1, server, currency, units, head: suggested.head, operations },
  };
}
