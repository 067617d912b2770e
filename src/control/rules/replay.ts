/** Evaluates past spend events again, without storing anything. */
import { z } from 'zod';
import { bundleSchema } from '../../config/rule-bundle.js';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import type { Bundle } from '../../engine/rules/bundle.js';
import { RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import { spendOfEvent } from '../../engine/rules/spend.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { found } from '../responses/errors.js';
import { paging } from '../responses/page.js';
import { loadBundle } from '../storage/rule-bundles.js';
import { type EventCutoff, windowsOf } from '../storage/vendor-windows.js';
import {
  DECISION_COLUMNS,
  type DecisionRow,
  DECISIONS,
  decisionView,
  type Judged,
  judgeEvent,
  readDecision,
  viewOf,
} from './decision.js';

export const replayView = decisionView.extend({
  changed: z.boolean().describe('Whether the verdict, or which rules fire, differs from the stored decision.'),
  original: decisionView.pick({ verdict: true, rules_version: true, findings: true }),
  added: z.array(z.string()).describe('The ids of rules that now fire and did not.'),
  cleared: z.array(z.string()).describe('The ids of rules that fired and now do not.'),
});
type Replay = z.infer<typeof replayView>;

export const previewView = z.object({
  bundle: z.custom<Bundle>().meta({ type: 'object', description: 'The bundle in the form that it would be kept in.' }),
  events: z.int(),
  changed: z.int(),
  verdicts: z.record(z.enum(RULE_VERDICTS), z.object({ before: z.int(), after: z.int() })),
  items: z.array(replayView),
  next: z.null(),
});

function compare(stored: DecisionRow, judged: Judged): Replay {
  const onlyIn = (one: Judged, other: Judged): string[] =>
    one.findings.map(({ rule_id }) => rule_id).filter((id) => !other.findings.some(({ rule_id }) => rule_id === id));
  const [added, cleared] = [onlyIn(judged, stored), onlyIn(stored, judged)];
  const { verdict, rules_version, findings } = stored;
  const changed = verdict !== judged.verdict || added.length + cleared.length > 0;
  return {
    ...viewOf({ ...stored, ...judged }),
    changed,
    original: { verdict, rules_version, findings },
    added,
    cleared,
  };
}

/**
 * Another bundle may use other time windows, so this refills them from the payments that were known when the event
 * arrived.
 */
async function replayWithBundle(sql: Sql, workspace: string, stored: DecisionRow, bundle: Bundle): Promise<Replay> {
  const sighting = await one(
    sql.query<EventCutoff>('select id, horizon from events where workspace = $1 and id = $2', [
      workspace,
      stored.event_id,
    ]),
  );
  const windows = await windowsOf(sql, workspace, spendOfEvent(stored.event), bundle, sighting);
  return compare(stored, judgeEvent(stored.event, bundle, { ...stored.context, windows }));
}

export const replayRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/decisions/{id}/replay',
      summary: 'Judge a decision again, by its own bundle and context or by another version. Nothing is stored',
      ...READ_TO_DECIDE,
      body: strict({ rules_version: z.string().nullish() }),
      answer: replayView,
    },
    async ({ context: { database }, caller: { workspace }, id, body }) => {
      const stored = await readDecision(database, workspace, id);
      const version = body.rules_version ?? stored.rules_version;
      const bundle =
        version === null ? undefined : found(await loadBundle(database, workspace, version), 'rule bundle');
      if (bundle && version !== stored.rules_version) return replayWithBundle(database, workspace, stored, bundle);
      return compare(stored, judgeEvent(stored.event, bundle, stored.context));
    },
  ),

  route(
    {
      at: 'POST /v1/rule-bundles/preview',
      summary: 'Run a bundle that is not published over the newest events. Those that it would change come first',
      ...READ_TO_DECIDE,
      query: strict({ limit: paging.limit.unwrap().default(200) }),
      body: bundleSchema,
      answer: previewView,
    },
    async ({ context: { database }, caller: { workspace }, query, body }) => {
      const stored = await database.query<DecisionRow>(
        `select ${DECISION_COLUMNS} from ${DECISIONS} and d.id = any (array(
           select decision_id from events where workspace = $1 and receipt_for is null order by seq desc limit $2))
         order by e.seq desc`,
        [workspace, query.limit],
      );
      const items: Replay[] = [];
      for (const each of stored) items.push(await replayWithBundle(database, workspace, each, body));

      const tally = (verdict: string): { before: number; after: number } => ({
        before: items.filter(({ original }) => original.verdict === verdict).length,
        after: items.filter((item) => item.verdict === verdict).length,
      });
      return {
        bundle: body,
        events: items.length,
        changed: items.filter(({ changed }) => changed).length,
        verdicts: { allow: tally('allow'), flag: tally('flag'), deny: tally('deny') },
        items: items.toSorted((a, b) => Number(b.changed) - Number(a.changed)),
        next: null,
      };
    },
  ),
];
