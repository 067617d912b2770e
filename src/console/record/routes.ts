/** The routes of the "Record" section. */
import './record.css';
import type { RouteObject } from 'react-router';
import { AuditLog } from './audit-log.js';
import { RecordPage } from './record.js';
import { Records } from './records.js';

export const recordRoutes: RouteObject[] = [
  { path: 'record', Component: Records },
  { path: 'record/:id', Component: RecordPage },
  { path: 'audit-log', Component: AuditLog },
];
