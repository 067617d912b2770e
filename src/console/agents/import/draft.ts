import type { importPreview } from '../../../control/skills/import-routes.js';
import type { View } from '../../api/wire.js';

export type Preview = View<typeof importPreview>;
export type Operation = Preview['operations'][number];
export type Approval = Operation['approval'];

/** What the API is given, for the preview and again to publish. */
export interface Source {
  document: string;
  name: string;
  server?: string | undefined;
  currency?: string | undefined;
  units?: string | undefined;
}

/** By file: the gate that a person gave it, or null where they let it pass. */
export type Edits = Record<string, Approval | null>;

export function asEdited(operation: Operation, edits: Edits): Operation {
  const edit = edits[operation.file];
  if (edit === undefined) return operation;
  return edit ? { ...operation, treatment: 'gate', approval: edit } : { ...operation, treatment: 'pass' };
}

export function isWrite({ approval }: Operation): boolean {
  return !/^(GET|HEAD|OPTIONS) /.test(approval.matches);
}
