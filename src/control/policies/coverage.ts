/** Says, in words and operation by operation, where a policy approves requests and why it does not elsewhere. */
import { z } from 'zod';
import type { Gate } from '../../engine/gate.js';
import { groupsOf } from '../../engine/groups.js';
import { money } from '../../engine/money.js';
import { exposureOf } from '../../engine/policies/exposure.js';
import { isRiskyFlag } from '../../engine/policies/flags.js';
import type { Terms } from '../../engine/policies/policy.js';
import { actInWords, capitalised, fieldInWords, riskInWords } from '../../engine/policies/words.js';
import { moneyView } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';
import { gateReference, referTo } from '../storage/gates.js';
import type { PolicyContext } from './context.js';
import { operationsInWords, titleOf } from './names.js';
import type { Cause, Place } from './places.js';

export const reasonView = z.object({
  why: z.string(),
  policy_id: z.string().nullable().describe('The other policy that it names, if any.'),
});
export type Reason = z.infer<typeof reasonView>;

export const coverageView = z.array(
  gateReference.extend({
    name: z.string().describe('Its act in words, such as "Refunds".'),
    title: z.string().describe('Which operation it is, from the name of its file and its skill.'),
    applies: z.enum(['yes', 'for_some_agents', 'no']),
    moves_money: z.boolean().describe('Whether its skill declares an amount for it.'),
    largest: moneyView.nullable().describe('The largest request that it approves here. Null if no amount bounds it.'),
    reasons: z.array(z.string()).describe('Why it does not apply.'),
    untested: z
      .array(z.string())
      .describe('The labels of the fields that send a request to a person, because the policy does not test them.'),
  }),
);

/** Who set the ceiling, and what it allows. */
export function ceilingInWords({ ceiling, operatorCeiling }: Catalog): string {
  const who = ceiling === operatorCeiling ? 'whoever runs Countersign' : 'this workspace';
  return ceiling === 'none'
    ? `${who} has switched auto-approval off`
    : `${who} lets policies approve only ${riskInWords(ceiling)}`;
}

/** `what` names the requests, as a plural. */
function causeInWords({ catalog, nameOf }: PolicyContext, { kind, by }: Cause, what: string): string {
  const other = by && `“${nameOf(by.id)}”`;
  return {
    never_automatic: `It does not cover ${what}, which always need a person.`,
    excepted: `It makes an exception of ${what}.`,
    deletes_ref: `It does not cover ${what}: only a policy written for those requests alone may delete a branch or a tag.`,
    untestable: `It does not cover ${what}, because it cannot check all of its conditions and totals there. Once it has been on, no broader policy covers them either.`,
    other_currency: `It does not cover ${what}, which are not in its currency. Once it has been on, no broader policy covers them either.`,
    ceiling: `It does not approve ${what}: ${ceilingInWords(catalog)}.`,
    own_risk: `It does not approve ${what}, because they are always riskier than it allows.`,
    waiting: `It does not cover ${what} until someone accepts them, because they are new or have changed.`,
    unconfirmed: `It does not approve ${what} until another person confirms it, because their risk needs more than one person.`,
    cap_used: `It has reached a daily limit, so ${what} go to a person until there is room again.`,
    excluded: `The exclusion ${other} sends ${what} to a person.`,
    tied: `It ties with ${other} on ${what}. They are equally specific, so neither applies until one is revoked.`,
    overridden: `The more specific policy ${other} decides ${what} in its place.`,
    blocked: `The more specific policy ${other} sends ${what} to a person until that policy is revoked.`,
  }[kind];
}

/** One sentence for each cause that these places have. */
export function reasonsAt(context: PolicyContext, places: Place[], what?: string): Reason[] {
  const stopped = places.filter(({ cause }) => cause);
  return [...groupsOf(stopped, ({ cause }) => `${cause?.kind} ${cause?.by?.id}`).values()].map((group) => {
    const cause = group[0]!.cause!;
    const why = causeInWords(
      context,
      cause,
      what ??
        operationsInWords(
          context.catalog,
          group.map(({ banded }) => banded),
        ),
    );
    return { why, policy_id: cause.by?.id ?? null };
  });
}

function untestedAt({ conditions }: Terms, gate: Gate): string[] {
  return gate.binds
    .filter((field) => gate.must_test?.includes(field) || isRiskyFlag(gate, field))
    .filter((field) => !conditions.some((each) => each.field === field))
    .map((field) => fieldInWords([gate], field));
}

export function viewCoverage(context: PolicyContext, terms: Terms, places: Place[]): z.infer<typeof coverageView> {
  return [...groupsOf(places, ({ banded }) => banded.gate.key).values()].map((group) => {
    const { banded } = group[0]!;
    const open = group.filter(({ cause }) => !cause).length;
    const approves = open > 0 && terms.effect === 'include';
    const [most] = approves ? exposureOf(terms, [banded], context.catalog.ceiling) : [];
    return {
      ...referTo(banded.gate),
      name: capitalised(actInWords(banded.gate.requires)),
      title: titleOf(context.catalog, banded.gate),
      applies: open === 0 ? 'no' : open === group.length ? 'yes' : 'for_some_agents',
      moves_money: !!banded.gate.amount,
      largest: most && most.request !== null ? money(most.request, most.currency) : null,
      reasons: reasonsAt(context, group, 'these').map(({ why }) => why),
      untested: approves ? untestedAt(terms, banded.gate) : [],
    };
  });
}
