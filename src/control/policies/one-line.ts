/**
 * Defines the routes for a quick policy with its own limit, such as "charges under £50 go through, up to £500 a day".
 */
import { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import { now } from '../../db/database.js';
import type { Gate } from '../../engine/gate.js';
import { currencyCode } from '../../engine/money.js';
import type { Terms } from '../../engine/policies/policy.js';
import { actInWords } from '../../engine/policies/words.js';
import { DELEGATE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { invalid } from '../responses/errors.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import { evidenceView, gatherEvidence } from './evidence.js';
import { limitedGates, limitFault } from './limit.js';
import { writePolicy } from './routes.js';
import { createPolicy } from './store.js';
import { aboveZero, completeTerms, requestCount, termsShape } from './terms.js';
import { validateTerms } from './validation.js';
import { policyView } from './view.js';

const oneLine = strict({
  requires: name,
  currency: currencyCode,
  low: aboveZero.describe("Amounts under this go through. In the currency's ISO 4217 minor units, as is daily_total."),
  daily_total: aboveZero,
  agent_id: termsShape.agent_id,
  mode: termsShape.mode,
  expires_at: termsShape.expires_at,
  per_turn: requestCount.default(1),
  per_day: requestCount.default(20),
});

function operationsOf(catalog: Catalog, agentId: string | null, requires: string, currency: string): Gate[] {
  const ofAct = reachedGates(catalog, agentId).flatMap(({ gate }) => (gate.requires === requires ? gate : []));
  return limitedGates(ofAct, currency);
}

/** Whether a quick policy for every agent would be accepted with this limit. */
export function isValidOneLineLimit(catalog: Catalog, requires: string, currency: string, under: number): boolean {
  const operations = operationsOf(catalog, null, requires, currency);
  const takesIt = (gate: Gate): boolean => !limitFault({ currency, under }, gate);
  return Number.isSafeInteger(under) && operations.length > 0 && operations.every(takesIt);
}

/** Converts a quick policy to full terms. Its errors name the quick policy's own fields. */
function termsOfLine(
  catalog: Catalog,
  { currency, low, daily_total, ...rest }: z.infer<typeof oneLine>,
  at: Date,
): Terms {
  const written = { ...rest, selector: 'act', effect: 'include', max_risk: 'low' } as const;
  const terms = completeTerms({ ...written, daily_totals: { [currency]: daily_total } }, at);
  validateTerms(catalog, terms);

  const operations = operationsOf(catalog, terms.agent_id, rest.requires, currency);
  if (operations.length === 0) {
    const who = terms.agent_id === null ? 'no agent can make' : `${terms.agent_id} cannot make`;
    throw invalid('requires', `${who} ${actInWords(rest.requires, ` in ${currency}`)} that a policy may cover`);
  }
  const limit = { currency, under: low };
  const fault = operations.map((gate) => limitFault(limit, gate)).find(Boolean);
  if (fault) throw invalid('low', fault);
  return { ...terms, limit };
}

export const oneLineRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/approval-policies/one-line',
      summary: 'Let one act through under an amount, up to a daily total. The amount belongs to this policy alone',
      needs: DELEGATE,
      body: oneLine,
      answer: policyView,
      status: 201,
    },
    ({ context, caller, body }) =>
      writePolicy(context, caller, async (changing) =>
        createPolicy(changing, termsOfLine(await loadCatalog(changing.sql, changing.workspace), body, changing.now)),
      ),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/one-line/preview',
      summary: 'The evidence for a line that is not saved',
      needs: DELEGATE,
      body: oneLine,
      answer: evidenceView,
    },
    async ({ context: { database }, caller: { workspace }, body }) => {
      const catalog = await loadCatalog(database, workspace);
      return gatherEvidence(database, catalog, null, termsOfLine(catalog, body, await now(database)));
    },
  ),
];
