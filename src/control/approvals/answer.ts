/** Records a person's answer to one approval, or to several at once. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { requestAtHost } from '../../engine/acts.js';
import { allOf } from '../../engine/policies/words.js';
import type { Risk } from '../../engine/risk.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError, invalid } from '../responses/errors.js';
import { recomputeRisks } from '../storage/approval-risk.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { loadRouting } from '../storage/routing.js';
import { ALONE_BECAUSE, aloneReasons } from './alone.js';
import { LISTED_BYTES, loadAsked } from './asked.js';
import { loadTallies, quorumOf, routeFor } from './quorum.js';
import { similarTo } from './similar.js';
import { type Answering, narrowestGrant, requireUnitAllowed } from './unit-grant.js';
import { type Approval, readApprovals } from './view.js';

export const answerBody = strict({
  decision: z.enum(['approve', 'decline'], 'must be approve or decline'),
  extent: z.enum(['call', 'unit'], 'must be call or unit').default('call'),
  up_to: z
    .int()
    .min(0, 'must not be negative')
    .nullish()
    .describe(
      "A unit grant's limit for each request, in the minor units of `money`. By default, this request's amount.",
    ),
  note: z.string().max(2000).nullish(),
});

type Given = z.infer<typeof answerBody> & {
  /** The risk at which the caller was allowed to answer. If the approval's is different by now, nothing is stored. */
  at_risk?: Risk;
};

const MAX_TOGETHER = 100;

export const answerTogetherBody = strict({
  ids: z
    .array(z.string().regex(/^\w{1,64}$/, "must be an approval's id"))
    .min(1, 'must name at least one approval')
    .max(MAX_TOGETHER, `may name at most ${MAX_TOGETHER} approvals`)
    .refine((ids) => new Set(ids).size === ids.length, 'must name each approval once'),
  decision: answerBody.shape.decision,
  note: answerBody.shape.note,
});

/**
 * Gives every approval the caller's answer, or answers none of them. An approval is granted once enough people have
 * said yes, and the first decline ends it.
 */
export async function answer(context: Context, caller: Caller, ids: string[], given: Given): Promise<Approval[]> {
  const catalog = await loadCatalog(context.database, caller.workspace);
  // An approval may have been raised under the old bands just as they changed. Store its true risk even if the answer
  // is then refused.
  await recomputeRisks(context.database, catalog, ids);
  const answered = await context.database.transaction(async (sql) => {
    await sql.query(
      `select from approvals where workspace = $1 and id = any ($2) and status = 'open' order by id for no key update`,
      [caller.workspace, ids],
    );
    // Again under the lock, because the risk decides how many people are needed.
    await recomputeRisks(sql, catalog, ids);
    const approvals = await readApprovals(sql, caller, ids);
    for (const approval of approvals) requireAnswerable(approval, given, ids.length);
    if (given.decision === 'approve' && ids.length > 1) await requireOrdinary(sql, catalog, ids);
    const answering = { sql, catalog, caller, routing: await loadRouting(sql, caller.workspace) };
    for (const approval of approvals) await store(answering, approval, given);
    return readApprovals(sql, caller, ids);
  });
  for (const { answered_at, created_at } of answered) {
    if (answered_at) context.metrics.approvalWait.observe((Number(answered_at) - Number(created_at)) / 1000);
  }
  return answered;
}

function requireAnswerable(approval: Approval, { decision, at_risk }: Given, count: number): void {
  const { id, status, answered_by, cannot_answer_because: bar, can_decline, asked_role_ids } = approval;
  const subject = count === 1 ? 'This approval' : `Nothing was answered, because one of these ${count} approvals`;
  if (status !== 'open') {
    const deciders = status === 'approved' ? approval.approved_by : [answered_by];
    const how = answered_by ? `was already ${status} by ${allOf(deciders.map((each) => each!.name))}` : 'has expired';
    throw new ApiError('conflict', `${subject} ${how}.`, { id, status, answered_by });
  }
  if (at_risk && at_risk !== approval.risk)
    throw new ApiError('conflict', `${subject} has just become ${approval.risk} risk. Read it again.`, { id });
  if (!bar || (decision === 'decline' && can_decline)) return;
  const cause = {
    not_asked: `is put to other roles: ${asked_role_ids.join(', ')}`,
    requester: 'was requested by you, so someone else must approve it',
    already_approved: 'already has your yes, and needs a different person',
  }[bar];
  throw new ApiError(bar === 'already_approved' ? 'conflict' : 'forbidden', `${subject} ${cause}.`, {
    id,
    cannot_answer_because: bar,
  });
}

/** Throws unless every approval may be approved together with the others. */
async function requireOrdinary(sql: Sql, catalog: Catalog, ids: string[]): Promise<void> {
  const all = await loadAsked(sql, catalog, ids, LISTED_BYTES);
  const similar = await similarTo(sql, all);
  for (const [index, asked] of all.entries()) {
    const [reason] = aloneReasons(asked, similar[index]!, all);
    if (!reason) continue;
    const cause = `${requestAtHost(asked, 'the ')} must be approved by itself, because ${ALONE_BECAUSE[reason]}`;
    throw new ApiError('conflict', `Nothing was answered: ${cause}.`, { id: asked.id, approve_alone: reason });
  }
}

/** Stores one person's answer, and closes the approval if that decides it. */
async function store(answering: Answering, approval: Approval, given: Given): Promise<void> {
  const { sql, caller, routing } = answering;
  const approves = given.decision === 'approve';
  const isUnit = approves && given.extent === 'unit';
  if (isUnit && approval.covers === null) {
    throw invalid('extent', 'this approval offers no unit grant; its gate has no covers, or the request names no unit');
  }
  const upTo = given.up_to ?? null;
  if (upTo !== null && !isUnit) throw invalid('up_to', 'goes only with the decision approve and the extent unit');

  const extent = approval.skill_id === null ? 'host' : given.extent;
  await sql.query(
    `insert into answers (approval_id, person_id, decision, extent, up_to, note) values ($1, $2, $3, $4, $5, $6)`,
    [approval.id, caller.actor.id, given.decision, approves ? extent : null, upTo, given.note || null],
  );
  const tally = (await loadTallies(sql, [approval.id])).get(approval.id)!;
  if (isUnit) requireUnitAllowed(answering, approval, tally, upTo === null ? null : BigInt(upTo));

  const { needed, counted } = quorumOf(tally, routing);
  if (approves && counted.length < needed) return;
  const grant = approves ? narrowestGrant(answering, approval, tally, extent) : undefined;
  const isExcluding = grant?.risks.some((risk) => routeFor({ ...tally, risk }, routing).exclude_requester);
  // A grant must first be used within an hour, and a decline also lasts an hour. Approval to write to a host does not
  // expire.
  await sql.query(
    `update approvals set status = $2, extent = $3, note = $4, answered_by = $5, answered_at = clock(),
       stands_until = case when $6 then 'infinity' else clock() + interval '1 hour' end,
       up_to = $7, up_to_risk = $8, approvers_needed = $9, barred = $10, approved_by = $11
     where id = $1`,
    [
      approval.id,
      approves ? 'approved' : 'declined',
      grant?.extent ?? null,
      given.note || null,
      caller.actor.id,
      grant?.extent === 'host' && approval.requires === 'write',
      grant?.limit?.upTo.toString() ?? null,
      grant?.limit?.risk ?? null,
      needed,
      isExcluding ? counted.map(({ by }) => by.email) : [],
      approves ? counted.map(({ by }) => by.id) : null,
    ],
  );
}
