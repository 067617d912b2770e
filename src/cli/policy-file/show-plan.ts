/** Puts a plan into lines for a terminal or a CI log. */
import type { z } from 'zod';
import type { planView } from '../../control/policy-file/routes.js';
import { allOf } from '../../engine/policies/words.js';
import type { Received } from '../api/control-api.js';

export type Plan = Received<z.infer<typeof planView>>;
type Change = Plan['changes'][number];
type Exposure = NonNullable<Change['exposure']>;

const NO_CHANGES = 'No changes: the workspace matches the file.';

function exposureInWords(exposure: Exposure['before']): string {
  const each = exposure.map(
    ({ currency, request, day }) =>
      `${request?.display ?? `any amount of ${currency}`} a request, ${day?.display ?? 'any amount'} a day`,
  );
  return each.join('; ') || 'none';
}

const moveInWords = ({ before, after }: Exposure): string => `${exposureInWords(before)} -> ${exposureInWords(after)}`;

function linesOfChange(change: Change): string[] {
  const { kind, subject, before, after, fields, cautions, evidence, exposure, amounts, policies } = change;
  const removal = kind === 'policy' ? '- REVOKE' : '- REMOVE';
  const declined = (evidence?.replay.items ?? []).filter((item) => item.would_auto_approve);
  const rows: [string, (string | null | undefined)[]][] = [
    ['CAUTION', cautions],
    ['before', [before]],
    ['after', [after]],
    ['differs', [fields.join(', ')]],
    ['amounts', amounts],
    [
      'exposure',
      [exposure && moveInWords(exposure), ...policies.map((each) => `“${each.name}”: ${moveInWords(each)}`)],
    ],
    ['evidence', [evidence?.headline]],
    [
      'declined',
      declined.map(
        ({ money, requires, agent_id, approval_id }) =>
          `${money ? `${money.display} ` : ''}${requires} by ${agent_id} (${approval_id}) would go out.`,
      ),
    ],
    ['warning', evidence?.warnings ?? []],
  ];
  return [
    `${before === null ? '+ Add' : after === null ? removal : '~ Change'} ${subject}`,
    ...rows.flatMap(([label, texts]) => texts.filter(Boolean).map((text) => `    ${`${label}:`.padEnd(10)}${text}`)),
    '',
  ];
}

export function linesOfPlan({ changes, risks, people_needed, left_waiting }: Plan): string[] {
  if (changes.length === 0) return [NO_CHANGES];
  const added = changes.filter(({ before }) => before === null).length;
  const removed = changes.filter(({ after }) => after === null).length;
  const cautioned = changes.filter(({ cautions }) => cautions.length > 0).length;
  const people = [
    ...(people_needed > 1
      ? [`Nothing changes until ${people_needed} people agree, because this touches ${allOf(risks)} risk.`]
      : []),
    ...left_waiting.map((name) => `The policy “${name}” will wait for a second person to confirm it.`),
  ];
  return [
    ...changes.flatMap(linesOfChange),
    `Plan: ${added} to add, ${changes.length - added - removed} to change, ${removed} to remove.`,
    ...(removed > 0 ? ['What is not in the file is REMOVED from the workspace. Revoking a policy is final.'] : []),
    ...(cautioned > 0
      ? [`Read each CAUTION above: ${cautioned} of the changes ${cautioned > 1 ? 'have' : 'has'} one.`]
      : []),
    ...(people.length > 0 ? people : ['No second person is needed.']),
  ];
}
