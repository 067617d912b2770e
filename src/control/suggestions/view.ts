/** Converts a suggestion, with its evidence, to the form that the API returns. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { allOf, anyOf, countInWords, fieldInWords, sumInWords } from '../../engine/policies/words.js';
import type { Suggestion } from '../../engine/suggestions/for-act.js';
import type { PolicyContext } from '../policies/context.js';
import { evidenceView, gatherEvidence } from '../policies/evidence.js';
import { viewExposure } from '../policies/exposure.js';
import { nameOf } from '../policies/summary.js';
import { termsView } from '../policies/view.js';
import { moneyView } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';
import { DAYS } from './find.js';

export const suggestionView = z.object({
  id: z.string().describe('It changes whenever the suggested terms do.'),
  name: z.string(),
  summary: z.string().describe('What the policy does once it is on, and which fields it does not test.'),
  most: z.string().describe('The most that it could let out, in words.'),
  policy: termsView,
  untested: z.array(z.object({ field: z.string(), label: z.string() })).describe('Any value of these can go out.'),
  replaces: z
    .object({
      policy_id: z.string(),
      name: z.string(),
      summary: z.string(),
      mode: z.enum(['trial', 'on']).nullable(),
      how: z.enum(['edit', 'override']).describe('Accepting edits that policy, or writes a more specific one.'),
    })
    .nullable()
    .describe('The policy that decides these requests now.'),
  evidence: evidenceView.extend({
    basis: z
      .object({
        summary: z.string(),
        approved: z.int().describe('Requests that people approved.'),
        automatic: z.int().describe('Requests that a policy approved.'),
        covered: z.int().describe('How many of both it would have let out.'),
        declined: z.int().describe('Requests that were ever declined or disputed. It lets out none of them.'),
        spared: z.int().describe("Questions that it would have spared people, beyond what today's policies do."),
        busiest_turn: z.int(),
        busiest_day: z.int(),
        busiest_day_money: moneyView.nullable(),
      })
      .describe(`What it was worked out from, over the last ${DAYS} days.`),
  }),
});
export type SuggestionView = z.infer<typeof suggestionView>;

export function sentenceOf({ summarise }: PolicyContext, { terms, gate, untested }: Suggestion): string {
  const labels = untested.map((field) => fieldInWords([gate], field));
  const caveat = labels.length > 0 ? ` It does not test ${anyOf(labels)}, which can have any value.` : '';
  return summarise({ ...terms, mode: 'on' }) + caveat;
}

export function mostOf(catalog: Catalog, { terms }: Suggestion): string {
  const count = `At most ${countInWords(terms.per_day ?? 0, terms.requires)} a day`;
  const [{ request, day } = { request: null, day: null }] = viewExposure(catalog, terms);
  return request && day ? `${count}, of up to ${request.display} each and ${day.display} in all.` : `${count}.`;
}

export function basisOf({ counts, spared, corrected, busiest, gate, current }: Suggestion): string {
  const { approved, automatic, covered, declined } = counts;
  const count = (figure: number): string => countInWords(figure, gate.requires);
  const byPolicy = automatic > 0 ? `, and a policy approved ${automatic.toLocaleString('en-GB')}` : '';
  const money = gate.amount ? [sumInWords(busiest.money, gate.amount.currency)] : [];
  return [
    `In the last ${DAYS} days people approved ${count(approved)}${byPolicy}.`,
    `It would have let out ${covered.toLocaleString('en-GB')} of those${declined > 0 ? ', and nothing that was declined' : ''}.`,
    current && spared > 0 && `People would have been asked about ${spared} fewer than under today's policy.`,
    corrected > 0 && `Today's policy allows ${count(corrected)} that a person declined or disputed, and this does not.`,
    `The busiest day had ${allOf([count(busiest.day), ...money])}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export async function viewOf(sql: Sql, context: PolicyContext, suggestion: Suggestion): Promise<SuggestionView> {
  const { catalog } = context;
  const { id, terms, gate, current, counts, spared, busiest, untested } = suggestion;
  const replaced = catalog.policies.find((policy) => policy.id === current?.id);
  const editedId = current?.isRevised ? current.id : null;
  return {
    id,
    name: nameOf(catalog, terms),
    summary: sentenceOf(context, suggestion),
    most: mostOf(catalog, suggestion),
    policy: terms,
    untested: untested.map((field) => ({ field, label: fieldInWords([gate], field) })),
    replaces: replaced
      ? {
          policy_id: replaced.id,
          name: context.nameOf(replaced.id),
          summary: context.summarise(replaced.terms),
          mode: replaced.terms.mode,
          how: editedId ? 'edit' : 'override',
        }
      : null,
    evidence: {
      ...(await gatherEvidence(sql, catalog, editedId, { ...terms, mode: 'on' }, suggestion.capped)),
      basis: {
        summary: basisOf(suggestion),
        ...counts,
        spared,
        busiest_turn: busiest.turn,
        busiest_day: busiest.day,
        busiest_day_money: gate.amount ? money(busiest.money, gate.amount.currency) : null,
      },
    },
  };
}
