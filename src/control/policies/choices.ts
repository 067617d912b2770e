/** Defines the route that lists the agents, gates and fields from which a policy can be written. */
import { z } from 'zod';
import { standardMinorUnits } from '../../engine/money.js';
import { isAutomatable, lowestRiskOf } from '../../engine/policies/policy.js';
import { actInWords, capitalised, fieldInWords } from '../../engine/policies/words.js';
import { RISKS } from '../../engine/risk.js';
import { DELEGATE, READ_TO_DECIDE, rolesOf } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { loadCatalog } from '../storage/catalog.js';
import { gateReference, reachedGates, referTo } from '../storage/gates.js';
import { titleOf } from './names.js';

export const choicesView = z.object({
  agent_ids: z.array(z.string()),
  gates: z.array(
    gateReference.extend({
      agent_ids: z.array(z.string()),
      automatable: z.boolean().describe('False for a gate with auto: never, or one that binds nothing.'),
      risk: z.enum(RISKS),
      lowest_risk: z.enum(RISKS).describe("What its smallest amount works out to under today's bands."),
      name: z.string().describe('Its act in words, such as "Refunds".'),
      title: z.string().describe('Which operation it is, from the name of its file and its skill.'),
      labels: z.record(z.string(), z.string()).describe('What to call each bound or free field.'),
      binds: z.array(z.string()),
      numbers: z.array(z.string()),
      free: z.array(z.string()),
      amount: z.object({ field: z.string(), currency: z.string(), minor_units: z.int() }).nullable(),
    }),
  ),
  minor_units: z.record(z.string(), z.int()).describe("Each currency's ISO 4217 minor units."),
  approver_role_ids: z.array(z.string()).describe('The roles that a route can ask.'),
  approvers: z
    .array(z.object({ role_ids: z.array(z.string()), people: z.int() }))
    .describe('How many people hold each combination of roles that can answer.'),
  delegates: z.array(z.string()).describe('The names of up to twenty people who can set a policy.'),
});

export const choiceRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/approval-policies/choices',
      summary: 'What a policy can be written from: agents, gates and their fields; and who can write one',
      ...READ_TO_DECIDE,
      answer: choicesView,
    },
    async ({ context: { database }, caller: { workspace } }) => {
      const catalog = await loadCatalog(database, workspace);
      const roles = await rolesOf(database, workspace);
      const holding = DELEGATE.map((authority) =>
        roles.filter(({ authorities }) => authorities.includes(authority)).map(({ id }) => id),
      );
      const delegates = await database.query<{ name: string }>(
        'select name from members where workspace = $1 and role_ids && $2 and role_ids && $3 order by name limit 20',
        [workspace, ...holding],
      );
      const answering = roles.filter(({ authorities }) => authorities.includes('approvals:answer')).map(({ id }) => id);
      const approvers = await database.query<{ role_ids: string[]; people: number }>(
        `select role_ids, count(*)::int as people from members where workspace = $1 and role_ids && $2
         group by role_ids order by role_ids`,
        [workspace, answering],
      );
      const gates = reachedGates(catalog, null).map((banded) => {
        const { risk, binds, numbers, free, amount, skill_id } = banded.gate;
        return {
          ...referTo(banded.gate),
          agent_ids: catalog.agents
            .filter(({ skills }) => skills.some(({ id }) => id === skill_id))
            .map(({ id }) => id),
          automatable: isAutomatable(banded.gate),
          risk,
          lowest_risk: lowestRiskOf(banded),
          name: capitalised(actInWords(banded.gate.requires)),
          title: titleOf(catalog, banded.gate),
          labels: Object.fromEntries([...binds, ...free].map((field) => [field, fieldInWords([banded.gate], field)])),
          binds,
          numbers,
          free,
          amount: amount ? { field: amount.field, currency: amount.currency, minor_units: amount.minor_units } : null,
        };
      });
      const currencies = gates.flatMap(({ amount }) => amount?.currency ?? []);
      return {
        agent_ids: catalog.agents.map(({ id }) => id),
        gates,
        minor_units: Object.fromEntries(currencies.map((currency) => [currency, standardMinorUnits(currency)])),
        approver_role_ids: answering,
        approvers,
        delegates: delegates.map(({ name }) => name),
      };
    },
  ),
];
