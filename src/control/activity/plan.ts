/** Defines a plan: a change to an agent that a line of its activity offers, worked out before anything is saved. */
import { z } from 'zod';
import type { AgentSettings } from '../../config/schema.js';
import type { Skill } from '../../engine/gate.js';
import { versionOf } from '../responses/version.js';
import type { SkillFiles } from '../skills/versions.js';
import type { CatalogAgent } from '../storage/catalog.js';

export interface Plan {
  agent: CatalogAgent;
  /** What will happen, in sentences. */
  effects: string[];
  /** The agent's settings that change. */
  settings?: Partial<Pick<AgentSettings, 'hosts' | 'skills'>>;
  /** The skill to publish, with all its files, and the names of those that are new. */
  publish?: { skill: Skill; files: SkillFiles; added: string[] };
}

export const planView = z.object({
  effects: z.array(z.string()).describe('What will happen, in sentences. They may quote a host or a path.'),
  paste: z
    .array(
      z.object({
        file: z.string().nullable().describe('A new file in `skills_dir`. Null for the configuration file.'),
        key: z.string().nullable().describe('In the configuration file, the key that `content` adds or replaces.'),
        content: z.string(),
      }),
    )
    .nullable()
    .describe("For an agent in the operator's files, the text that makes the change. Otherwise null."),
  version: z.string().describe('Send it with the change, to be sure that this is what is saved.'),
});

export function viewOf(workspace: string, { agent, effects, settings = {}, publish }: Plan): z.infer<typeof planView> {
  const paste = [
    ...(publish?.added ?? []).map((name) => ({
      file: `${publish!.skill.id}/${name}`,
      key: null,
      content: publish!.files[name]!,
    })),
    ...Object.entries(settings).map(([key, list]) => ({
      file: null,
      key: `workspaces.${workspace}.agents.${agent.id}.${key}`,
      // JSON's quoting is also YAML's. Unquoted, a host such as `[::1]` would be read as a list.
      content: `${key}: [${list.map((each) => JSON.stringify(each)).join(', ')}]`,
    })),
  ];
  return { effects, paste: agent.source === 'operator' ? paste : null, version: versionOf([effects, paste]) };
}
