/** The routes of the "Agents and skills" section. */
import type { RouteObject } from 'react-router';
import { AgentPage } from './agent.js';
import { EditAgent, NewAgent } from './agent-form.js';
import { Agents } from './agents.js';
import { Explain } from './explain.js';
import { ImportSkill } from './import/wizard.js';
import { SkillPage } from './skill.js';
import { EditSkill, NewSkill } from './skill-form.js';
import { Skills } from './skills.js';

/** `+new` and `+import` are not valid names, so they cannot clash with an agent or a skill. */
export const agentRoutes: RouteObject[] = [
  { path: 'agents', Component: Agents },
  { path: 'agents/+new', Component: NewAgent },
  { path: 'agents/:id', Component: AgentPage },
  { path: 'agents/:id/edit', Component: EditAgent },
  { path: 'skills', Component: Skills },
  { path: 'skills/+new', Component: NewSkill },
  { path: 'skills/+import', Component: ImportSkill },
  { path: 'skills/:id', Component: SkillPage },
  { path: 'skills/:id/edit', Component: EditSkill },
  { path: 'skills/:id/import', Component: ImportSkill },
  { path: 'explain', Component: Explain },
];
