/** An agent's skills, hosts and credentials, from which its manifest is resolved. */
import type { Skill } from '../gate.js';
import type { Credential } from './credentials.js';

export interface CarriedSkill extends Skill {
  /** Set if the agent was not given the skill, but can reach its hosts. It has a skill of its own for `except`. */
  follows_host?: { except: string[] } | undefined;
}

export interface Agent {
  id: string;
  skills: CarriedSkill[];
  /** Its own, and those of the skills that it binds. */
  hosts: string[];
  tunnel_hosts?: string[] | undefined;
  credentials: Credential[];
  /** In seconds. */
  wait_for_approval: number;
  approve_new_hosts: boolean;
}
