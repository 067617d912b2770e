/** The console's route table, with its not-found and error pages. */
import type { ReactNode } from 'react';
import { Link, Navigate, type RouteObject, useLocation } from 'react-router';
import { agentRoutes } from '../agents/routes.js';
import { useMe } from '../api/session.js';
import { Empty, Notice, Page } from '../components/page.js';
import { policyRoutes } from '../policies/routes.js';
import { peopleRoutes } from '../people/routes.js';
import { queueRoutes } from '../queue/routes.js';
import { recordRoutes } from '../record/routes.js';
import { ruleRoutes } from '../rules/routes.js';
import { signInRoutes } from '../sign-in/routes.js';
import { sectionsFor } from './sections.js';
import { SignedIn } from './signed-in.js';

// prettier-ignore
const PAGES: RouteObject[] = [
  ...queueRoutes,
  ...agentRoutes,
  ...peopleRoutes,
  ...policyRoutes,
  ...recordRoutes,
  ...ruleRoutes,
];

/** Goes to the first section that the person can open. Everyone can open their account. */
function Home(): ReactNode {
  const pathname = sectionsFor(useMe())[0]?.paths[0] ?? '/account';
  return <Navigate replace to={{ pathname, search: useLocation().search }} />;
}

function NotFound(): ReactNode {
  return (
    <Page title="Page not found" narrow>
      <Empty title="There is no page at this address">
        Go to <Link to="/">the start page</Link>.
      </Empty>
    </Page>
  );
}

function Broken(): ReactNode {
  return (
    <Page title="Something went wrong" narrow>
      <Notice tone="bad" role="alert" title="This page could not be shown">
        Reload it, or go to <a href="/">the start page</a>.
      </Notice>
    </Page>
  );
}

const BEHIND_SIGN_IN = [{ index: true, Component: Home }, ...PAGES, { path: '*', Component: NotFound }];

export const ROUTES: RouteObject[] = [
  ...signInRoutes,
  { path: '/', Component: SignedIn, children: [{ ErrorBoundary: Broken, children: BEHIND_SIGN_IN }] },
];
