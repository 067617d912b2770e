/** The type and tabs that the record's pages share. */
import type { recordView } from '../../control/records/view.js';
import type { View } from '../api/wire.js';

export type Recorded = View<typeof recordView>;

export const TABS: [string, string][] = [
  ['/record', 'Requests'],
  ['/audit-log', 'Audit log'],
];
