import { z } from 'zod';
import { name, strict } from '../../config/shapes.js';
import { now } from '../../db/database.js';
import { currencyCode, money } from '../../engine/money.js';
import { type BandSetting, inUnitsOf } from '../../engine/policies/bands.js';
import { type BandedGate, isAutomatable, type Terms } from '../../engine/policies/policy.js';
import { floorAbove } from '../../engine/risk.js';
import { reachedGates } from '../agents/gates.js';
import { operationSetting, writeSetting } from '../bands/store.js';
import { invalid } from '../http/errors.js';
import { route, type Route } from '../http/route.js';
import { DELEGATE } from '../people/authorities.js';
import { type Catalog, loadCatalog } from '../workspace/catalog.js';
import { evidenceView, gatherEvidence } from './evidence.js';
import { requireFit } from './fit.js';
import { writePolicy } from './routes.js';
import { createPolicy } from './store.js';
import { aboveZero, completeTerms, termsShape } from './terms.js';
import { policyView } from './view.js';

const oneLine = strict({
  requires: name,
  currency: currencyCode,
  low: aboveZero.describe("Amounts under this go through. In the currency's ISO 4217 minor units, as is daily_total."),
  daily_total: aboveZero,
  agent_id: termsShape.agent_id,
  mode: termsShape.mode,
  expires_at: termsShape.expires_at,
  per_turn: aboveZero.max(1e9).default(1),
  per_day: aboveZero.max(1e9).default(20),
});

function operationsOf(catalog: Catalog, agentId: string | null, requires: string, currency: string): BandedGate[] {
  return reachedGates(catalog, agentId).filter(
    ({ gate }) => gate.requires === requires && gate.amount?.currency === currency && isAutomatable(gate),
  );
}

/** Whether a line at this figure, for every agent, would be taken. */
export function canDrawLine(catalog: Catalog, requires: string, currency: string, low: number): boolean {
  const operations = operationsOf(catalog, null, requires, currency);
  const takesIt = ({ gate }: BandedGate): boolean => {
    const band = inUnitsOf(gate, { low }).low ?? 0;
    return band > 0 && band <= floorAbove('low', gate.floor);
  };
  return Number.isSafeInteger(low) && operations.length > 0 && operations.every(takesIt);
}

/** "Charges under £50 go through, up to £500 a day": a policy, and the low bands that must move for it. */
function drawLine(
  catalog: Catalog,
  { currency, low, daily_total, ...rest }: z.infer<typeof oneLine>,
  at: Date,
): { terms: Terms; settings: Omit<BandSetting, 'id'>[] } {
  const written = {
    ...rest,
    selector: 'act',
    effect: 'include',
    max_risk: 'low',
    daily_totals: { [currency]: daily_total },
  } as const;
  const terms = completeTerms(written, at);
  requireFit(catalog, terms);

  const operations = operationsOf(catalog, terms.agent_id, rest.requires, currency);
  if (operations.length === 0) {
    throw invalid(
      'requires',
      `${terms.agent_id ?? 'no agent'} has ${terms.agent_id ? 'no' : 'a'} "${terms.requires}" in ${currency} that a policy may cover`,
    );
  }

  // Each operation's own bands, never the currency's, which would move every other act in that currency too.
  const settings = operations.flatMap(({ gate, bands }) => {
    if (gate.risk === 'low')
      throw invalid('low', `${gate.matches} is low risk at any amount, so a band cannot bound it; use a condition`);
    const wanted = inUnitsOf(gate, { low }).low ?? 0;
    if (wanted === 0)
      throw invalid('low', `${money(low, currency).display} is less than the unit that ${gate.matches} counts in`);
    if (wanted === bands.low) return [];
    const medium = (bands.medium ?? 0) > wanted ? { medium: bands.medium } : {};
    return operationSetting(gate, { low: wanted, ...medium }, () => 'low');
  });
  return { terms, settings };
}

export const oneLineRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/approval-policies/one-line',
      summary: 'Let one act through under an amount, up to a daily total: a low band and a policy, in one transaction',
      needs: DELEGATE,
      body: oneLine,
      answer: policyView,
      status: 201,
    },
    ({ context, caller, body }) =>
      writePolicy(context, caller, async (changing) => {
        const { terms, settings } = drawLine(await loadCatalog(changing.sql, changing.workspace), body, changing.now);
        for (const setting of settings) await writeSetting(changing, setting);
        return createPolicy(changing, terms);
      }),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/one-line/preview',
      summary: 'The evidence for a line that is not saved, under the band that it would set',
      needs: DELEGATE,
      body: oneLine,
      answer: evidenceView,
    },
    async ({ context: { database }, caller: { workspace }, body }) => {
      const catalog = await loadCatalog(database, workspace);
      const { terms, settings } = drawLine(catalog, body, await now(database));
      const bands = [...settings.map((setting) => ({ id: 'unsaved', ...setting })), ...catalog.bands];
      const evidence = await gatherEvidence(database, { ...catalog, bands }, null, terms);
      const moves = settings.map(
        ({ matches }) =>
          `It moves the low band of ${matches} to ${money(body.low, body.currency).display}. ` +
          'That counts at once, also in trial, and for every agent and policy.',
      );
      return { ...evidence, warnings: [...moves, ...evidence.warnings] };
    },
  ),
];
