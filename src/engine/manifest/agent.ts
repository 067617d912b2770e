/** An agent's skills, hosts and credentials, from which its manifest is resolved. */
import type { Skill } from '../gate.js';
import type { Credential } from './credentials.js';

export interface CarriedSkill extends Skill {
  /**
   * Set if the agent was not given this skill, but can reach its hosts, so that its gates still apply. They do not
   * apply on the hosts in `except`, for which the agent has a skill of its own.
   */
  follows_host?: { except: string[] } | undefined;
}

export interface Agent {
  id: string;
  skills: CarriedSkill[];
  /** The agent's own hosts, and those of the skills that it was given. */
  hosts: string[];
  tunnel_hosts?: string[] | undefined;
  tcp_hosts?: string[] | undefined;
  credentials: Credential[];
  /** In seconds. */
  wait_for_approval: number;
  approve_new_hosts: boolean;
}
