/** The console's sections, and who can open each. */
import type { Authority } from '../../control/auth/authorities.js';
import type { Me } from '../api/session.js';

interface Section {
  label: string;
  /** The navigation links to the first. */
  paths: [string, ...string[]];
  /** Any one of these opens it. The server makes the same check on what the pages read. */
  openedBy: Authority[];
}

const DECIDERS: Authority[] = ['read', 'approvals:answer', 'approvals:delegate'];

const SECTIONS: Section[] = [
  { label: 'Queue', paths: ['/queue', '/approvals'], openedBy: DECIDERS },
  { label: 'Auto-approval', paths: ['/policies', '/proposals', '/suggestions'], openedBy: DECIDERS },
  { label: 'Record', paths: ['/record', '/audit-log'], openedBy: ['read'] },
  { label: 'Spend rules', paths: ['/rules', '/decisions'], openedBy: DECIDERS },
  { label: 'Agents and skills', paths: ['/agents', '/skills', '/explain'], openedBy: ['read', 'skills:write'] },
  { label: 'People', paths: ['/people', '/roles', '/keys', '/account'], openedBy: ['read', 'people:manage'] },
];

export function sectionsFor({ can }: Me): Section[] {
  return SECTIONS.filter(({ openedBy }) => openedBy.some((authority) => can(authority)));
}
