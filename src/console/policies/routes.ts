/** The routes of the "Auto-approval" section. */
import './policies.css';
import type { RouteObject } from 'react-router';
import { EditPolicy, NewPolicy } from './editor.js';
import { Overview } from './overview.js';
import { PolicyPage } from './policy.js';
import { ProposalPage } from './proposal.js';
import { SuggestionPage } from './suggestion.js';

export const policyRoutes: RouteObject[] = [
  { path: 'policies', Component: Overview },
  { path: 'policies/new', Component: NewPolicy },
  { path: 'policies/:id', Component: PolicyPage },
  { path: 'policies/:id/edit', Component: EditPolicy },
  { path: 'proposals/:id', Component: ProposalPage },
  { path: 'suggestions/:id', Component: SuggestionPage },
];
