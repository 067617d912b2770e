/** Stores spend events that have already happened, evaluates them, and queues one for review if a rule fires. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { eventSchema, type PostedEvent, type PostedReceipt, type PostedSpend } from '../../config/spend-event.js';
import { one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { money } from '../../engine/money.js';
import type { Bundle } from '../../engine/rules/bundle.js';
import { readVendor, spendOfEvent } from '../../engine/rules/spend.js';
import { paymentOf } from '../../engine/rules/windows.js';
import { schemaOf } from '../http/openapi.js';
import { parse, route, type Route } from '../http/route.js';
import { ApiError, invalid } from '../responses/errors.js';
import { notify } from '../storage/outbox.js';
import { eventTitle } from '../storage/queue-titles.js';
import { loadBundle } from '../storage/rule-bundles.js';
import { type EventCutoff, windowsOf } from '../storage/vendor-windows.js';
import { decisionView, type Judged, judgeEvent, readDecision, readDecisions } from './decision.js';

const MAX_BATCH = 500;

interface Posting {
  sql: Sql;
  workspace: string;
  bundle: Bundle | undefined;
}

const postedView = decisionView.extend({
  repeated: z.boolean().describe('This id had been posted before, so nothing changed.'),
});
type Posted = z.infer<typeof postedView>;
type Ingested = Pick<Posted, 'id' | 'repeated'>;

/**
 * A reviewed event stays out of the queue, and a waiting event keeps its position. Each gets a unique `waiting_since`,
 * because the queue is paged by time and would skip the second of two equal ones.
 */
async function storeDecision({ sql, workspace }: Posting, eventId: string, judged: Judged): Promise<string> {
  const { rules_version, verdict, rationale, findings, evidence, context } = judged;
  const id = newId('dec');
  await sql.query(
    `with stored as (
       insert into decisions (id, workspace, event_id, rules_version, verdict, rationale, findings, evidence, joined)
       values ($1, $2, $3, $4, $5, $6, $7, $8, $9))
     update events set decision_id = $1,
       waiting_since = case when $5 = 'allow' then null when decision_id is not null then waiting_since
         else greatest(clock(), (select max(waiting_since) + '1 microsecond' from events where workspace = $2)) end
     where workspace = $2 and id = $3`,
    [
      id,
      workspace,
      eventId,
      rules_version,
      verdict,
      rationale,
      ...[findings, evidence, context].map((each) => JSON.stringify(each)),
    ],
  );
  return id;
}

async function requestOf({ sql, workspace }: Posting, { id, record_id }: PostedSpend): Promise<string | null> {
  if (!record_id) return null;
  const [record] = await sql.query<{ request_id: string }>(
    'select request_id from records where workspace = $1 and id = $2',
    [workspace, record_id],
  );
  if (record) return record.request_id;
  throw invalid('record_id', `the event ${JSON.stringify(id)} names a record that this workspace does not have`);
}

/**
 * If an event names a recorded request, the two count as one payment, at the greater of their amounts. If that payment
 * is to another vendor, or an earlier event has claimed it, this event counts separately, so that naming a record
 * cannot hide it.
 */
const COUNT_ONCE = `
  with taken as (
    update payments set event_id = $8,
      amount = case when currency = $5 then greatest(amount, ceil($4::numeric * 10::numeric ^ (minor_units - $6))) else amount end
    where seq = (select min(seq) from payments where request_id = $7 and vendor = $2 and event_id is null) returning 1)
  insert into payments (workspace, vendor, at, amount, currency, minor_units, event_id)
  select $1, $2, $3, $4, $5, $6, $8 where not exists (select from taken)`;

async function ingestSpend(posting: Posting, event: PostedSpend): Promise<string> {
  const { sql, workspace, bundle } = posting;
  const spend = spendOfEvent(event);
  const { at, amount, currency, minor_units } = paymentOf(spend);
  const request = await requestOf(posting, event);
  await sql.query(COUNT_ONCE, [
    workspace,
    spend.vendor,
    at.toISOString(),
    amount,
    currency,
    minor_units,
    request,
    event.id,
  ]);
  const sighting = await one(
    sql.query<EventCutoff>(
      'update events set horizon = (select max(seq) from payments) where workspace = $1 and id = $2 returning id, horizon',
      [workspace, event.id],
    ),
  );
  const windows = await windowsOf(sql, workspace, spend, bundle, sighting);
  return storeDecision(posting, event.id, judgeEvent(event, bundle, { receipt_confidence: null, windows }));
}

/** Evaluates the event again with its original bundle and context, so that the receipt changes only its own finding. */
async function ingestReceipt(posting: Posting, receipt: PostedReceipt): Promise<string> {
  const { sql, workspace } = posting;
  const [paid] = await sql.query<{ decision_id: string }>(
    'select decision_id from events where workspace = $1 and id = $2 and receipt_for is null for no key update',
    [workspace, receipt.event_id],
  );
  if (!paid) {
    const what = `The receipt ${JSON.stringify(receipt.id)} is for ${JSON.stringify(receipt.event_id)}`;
    throw new ApiError('not_found', `${what}, which is no card authorisation or bill here. Post that event first.`);
  }
  const { event, rules_version, context } = await readDecision(sql, workspace, paid.decision_id);
  const bundle = rules_version === null ? undefined : await loadBundle(sql, workspace, rules_version);
  const receipt_confidence = Math.max(context.receipt_confidence ?? 0, receipt.ocr_confidence);
  const id = await storeDecision(posting, event.id, judgeEvent(event, bundle, { ...context, receipt_confidence }));
  await sql.query('update events set decision_id = $3 where workspace = $1 and id = $2', [workspace, receipt.id, id]);
  return id;
}

async function ingestEvent(posting: Posting, event: PostedEvent): Promise<Ingested> {
  const { sql, workspace } = posting;
  const inserted = await sql.query(
    'insert into events (workspace, id, body, receipt_for) values ($1, $2, $3, $4) on conflict do nothing returning 1',
    [workspace, event.id, JSON.stringify(event), event.kind === 'receipt' ? event.event_id : null],
  );
  if (inserted.length > 0) {
    const id = await (event.kind === 'receipt' ? ingestReceipt(posting, event) : ingestSpend(posting, event));
    return { id, repeated: false };
  }
  const { decision_id } = await one(
    sql.query<{ decision_id: string }>('select decision_id from events where workspace = $1 and id = $2', [
      workspace,
      event.id,
    ]),
  );
  return { id: decision_id, repeated: true };
}

/** Call this after the whole batch, because a receipt in the batch may already have cleared an event. */
async function notifyOfWaiting({ sql, workspace }: Posting, eventIds: string[]): Promise<void> {
  if (eventIds.length === 0) return;
  const waiting = await sql.query<{ id: string; verdict: string; event: PostedSpend }>(
    `select d.id, d.verdict, e.body as event from events e join decisions d on d.id = e.decision_id
     where e.workspace = $1 and e.id = any ($2) and e.waiting_since is not null order by e.waiting_since`,
    [workspace, eventIds],
  );
  const items = waiting.map(({ id, verdict, event }) => ({
    id,
    title: eventTitle(event, verdict),
    money: money(event.amount, event.currency),
  }));
  await notify(sql, workspace, 'event', items);
}

/**
 * Stores all the events or none. It handles payments in time order and then receipts, so a batch may be in any order.
 */
async function ingestAll(sql: Sql, workspace: string, events: PostedEvent[]): Promise<Posted[]> {
  // Handle one batch at a time. Otherwise two batches could deadlock, each holding an event id that the other needs.
  await sql.query(`select pg_advisory_xact_lock(hashtext('events ' || $1))`, [workspace]);
  const vendors = events.flatMap((event) => (event.kind === 'receipt' ? [] : readVendor(event.vendor)));
  await sql.query('select lock_vendors($1, $2)', [workspace, vendors]);

  const posting = { sql, workspace, bundle: await loadBundle(sql, workspace) };
  const sortKey = ({ kind, at }: PostedEvent): number =>
    kind === 'receipt' ? Number.MAX_SAFE_INTEGER : Date.parse(at);
  const taken: Ingested[] = [];
  for (const [index, event] of [...events.entries()].toSorted(([, a], [, b]) => sortKey(a) - sortKey(b))) {
    taken[index] = await ingestEvent(posting, event);
  }
  const fresh = events.flatMap(({ id }, index) => (taken[index]!.repeated ? [] : id));
  await notifyOfWaiting(posting, fresh);
  // Read the decisions last, because a receipt in the batch may have removed its payment from the queue.
  const decisions = await readDecisions(
    sql,
    workspace,
    taken.map(({ id }) => id),
  );
  return taken.map(({ id, repeated }) => ({ ...decisions.get(id)!, repeated }));
}

const batch = z
  .array(z.unknown())
  .max(MAX_BATCH, `a batch may have at most ${MAX_BATCH} events`)
  .pipe(z.array(eventSchema));
const wrapped = strict({ events: batch });

export const eventRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/events',
      summary:
        'Judge a card authorisation or a bill, or add a receipt to one. A list of events gives a list of decisions',
      needs: ['events:write'],
      // The handler first works out which of the three forms the body has, so that an error describes only that form.
      body: z.unknown().meta({ oneOf: [eventSchema, z.array(eventSchema)].map((each) => schemaOf(each, 'input')) }),
      answer: z.union([postedView, z.object({ items: z.array(postedView), next: z.null() })]),
      status: 201,
    },
    async ({ context, caller, body }) => {
      const isWrapped = typeof body === 'object' && body !== null && 'events' in body;
      const list = Array.isArray(body) ? parse(batch, body) : isWrapped ? parse(wrapped, body).events : undefined;
      const events = list ?? [parse(eventSchema, body)];
      const items = await context.database.transaction((sql) => ingestAll(sql, caller.workspace, events));
      return list ? { items, next: null } : items[0]!;
    },
  ),
];
