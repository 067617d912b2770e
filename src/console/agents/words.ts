/** Types and labels that the agent and skill pages share. */
import type { agentDetail } from '../../control/agents/routes.js';
import type { skillDetail } from '../../control/skills/routes.js';
import type { View } from '../api/wire.js';

export type Agent = View<typeof agentDetail>;
export type Skill = View<typeof skillDetail>;

export const TABS: [string, string][] = [
  ['/agents', 'Agents'],
  ['/skills', 'Skills'],
  ['/explain', 'Explain a request'],
];

export const SOURCES = { operator: "The operator's files", workspace: 'This workspace' };
