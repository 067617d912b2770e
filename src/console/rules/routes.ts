/** The routes of the "Spend rules" section. */
import './rules.css';
import type { RouteObject } from 'react-router';
import { BundlePage } from './bundle.js';
import { DecisionPage } from './decision.js';
import { Decisions } from './decisions.js';
import { EditorPage } from './editor.js';

export const ruleRoutes: RouteObject[] = [
  { path: 'rules', Component: BundlePage },
  { path: 'rules/edit', Component: EditorPage },
  { path: 'decisions', Component: Decisions },
  { path: 'decisions/:id', Component: DecisionPage },
];
