import type { recordView } from '../../control/records/view.js';
import type { View } from '../api/wire.js';

export type Recorded = View<typeof recordView>;

export const TABS: [string, string][] = [
  ['/record', 'Requests'],
  ['/audit-log', 'Audit log'],
];

type Option = readonly [value: string, label: string];

/** A link may filter by something that has since been removed, and the field must still say so. */
export function including(value: string, options: Option[]): Option[] {
  return options.some(([each]) => each === value) ? options : [...options, [value, value]];
}
