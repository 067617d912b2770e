/** The routes of the pages for signing in, which stand outside the console's shell. */
import './sign-in.css';
import type { RouteObject } from 'react-router';
import { CommandLine } from './command-line.js';
import { Invitation } from './invitation.js';
import { SignIn } from './sign-in.js';

export const signInRoutes: RouteObject[] = [
  { path: '/sign-in', Component: SignIn },
  { path: '/invitation', Component: Invitation },
  { path: '/command-line', Component: CommandLine },
];
