/** The routes that need no session. */
import './sign-in.css';
import type { RouteObject } from 'react-router';
import { Invitation } from './invitation.js';
import { SignIn } from './sign-in.js';

export const signInRoutes: RouteObject[] = [
  { path: '/sign-in', Component: SignIn },
  { path: '/invitation', Component: Invitation },
];
