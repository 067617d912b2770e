/** The question that is asked before a skill is published over its current version. */
import type { Wording } from '../components/confirm.js';

export function replacing(skillId: string): Wording {
  return {
    title: `Replace the skill ${skillId}?`,
    verb: 'Replace the skill',
    children: (
      <>
        <p>The new version applies at once to every agent that has this skill.</p>
        <p>
          If it changes an operation that a policy approves, people are asked again until someone accepts the change.
        </p>
      </>
    ),
  };
}
