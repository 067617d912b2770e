/** Types and labels that the agent and skill pages share. */
import type { agentDetail } from '../../control/agents/routes.js';
import type { skillDetail } from '../../control/skills/routes.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';

export type Agent = View<typeof agentDetail>;
export type Skill = View<typeof skillDetail>;

export function useTabs(): [string, string][] {
  const tabs: [string, string][] = [
    ['/agents', 'Agents'],
    ['/skills', 'Skills'],
  ];
  return useMe().can('read') ? [...tabs, ['/explain', 'Explain a request']] : tabs;
}

export const SOURCES = { operator: 'The configuration files', workspace: 'This workspace' };

export function otherHostsOf(agent: Pick<Agent, 'hosts' | 'tunnel_hosts' | 'tcp_hosts'>): string {
  const tunnels = agent.tunnel_hosts.map((host) => `${host} (not decrypted)`);
  const tcp = agent.tcp_hosts.map((host) => `${host} (any protocol, unread)`);
  return [...agent.hosts, ...tunnels, ...tcp].join(', ') || 'None';
}
