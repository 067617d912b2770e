/** The state of a skill import that has not been published yet. */
import type { importPreview } from '../../../control/skills/import-routes.js';
import type { View } from '../../api/wire.js';

export type Preview = View<typeof importPreview>;
export type Operation = Preview['operations'][number];
export type Approval = Operation['approval'];

/** The input that is sent to the API, once for the preview and again to publish. */
export interface Source {
  document: string;
  name: string;
  server?: string | undefined;
  currency?: string | undefined;
  units?: string | undefined;
}

/** The user's edits, by file: the edited gate, or null if they chose not to gate the operation. */
export type Edits = Record<string, Approval | null>;

export function asEdited(operation: Operation, edits: Edits): Operation {
  const edit = edits[operation.file];
  if (edit === undefined) return operation;
  return edit ? { ...operation, treatment: 'gate', approval: edit } : { ...operation, treatment: 'pass' };
}

export function isWrite({ approval }: Operation): boolean {
  return !/^(GET|HEAD|OPTIONS) /.test(approval.matches);
}
