/** The routes of the "Queue" section. */
import './queue.css';
import type { RouteObject } from 'react-router';
import { Answered } from './answered.js';
import { ApprovalPage } from './approval.js';
import { Queue } from './queue.js';

export const queueRoutes: RouteObject[] = [
  { path: 'queue/:id?', Component: Queue, handle: { page: 'queue' } },
  { path: 'approvals', Component: Answered },
  { path: 'approvals/:id', Component: ApprovalPage },
];
