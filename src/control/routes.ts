import { agentKeyRoutes } from './agents/keys.js';
import { agentRoutes } from './agents/routes.js';
import { approvalRoutes } from './approvals/routes.js';
import type { Route } from './http/route.js';
import { apiKeyRoutes } from './people/api-keys.js';
import { invitationRoutes } from './people/invitations.js';
import { peopleRoutes } from './people/people.js';
import { roleRoutes } from './people/roles.js';
import { sessionRoutes } from './people/sessions.js';
import { policyRoutes } from './policies/routes.js';
import { recordRoutes } from './records/routes.js';
import { turnRoutes } from './turns/routes.js';
import { settingsRoutes } from './workspace/settings.js';

export const ROUTES: Route[] = [
  ...sessionRoutes,
  ...invitationRoutes,
  ...peopleRoutes,
  ...roleRoutes,
  ...apiKeyRoutes,
  ...agentRoutes,
  ...agentKeyRoutes,
  ...turnRoutes,
  ...approvalRoutes,
  ...policyRoutes,
  ...settingsRoutes,
  ...recordRoutes,
];
