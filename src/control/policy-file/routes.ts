/** Defines the routes that export a workspace's policies file, compare one with the workspace, and apply one. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { digestOf } from '../../engine/digest.js';
import { RISKS } from '../../engine/risk.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { requireAuthorities } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import type { Edit } from '../proposals/edits.js';
import { proposedFrom } from '../proposals/guarded-routes.js';
import { leftWaiting, review, reviewedChange, startedToWait } from '../proposals/review.js';
import { loadSnapshot, type Snapshot } from '../proposals/snapshot.js';
import { effectOf, submit } from '../proposals/submit.js';
import { ApiError } from '../responses/errors.js';
import { basisOf } from '../storage/agreements.js';
import { audited } from '../storage/audited.js';
import { updateManifests } from '../storage/change.js';
import { exportFile, exportView } from './export.js';
import { readFile } from './read.js';

const file = z.unknown().describe('A policies file as JSON, in the form that the export gives.');

export const planView = z.object({
  changes: z.array(reviewedChange),
  risks: z.array(z.enum(RISKS)).describe('The risks that it touches and that need more than one person.'),
  people_needed: z.int().describe('How many people must agree before anything changes.'),
  left_waiting: z.array(z.string()).describe('The policies that would then wait for a further person.'),
  fingerprint: z.string().describe('Send it with the file, to apply this plan and no other.'),
});

export const appliedView = z.object({
  outcome: z.enum(['unchanged', 'applied', 'proposed']),
  waiting: z
    .array(z.object({ id: z.string(), name: z.string(), url: z.string() }))
    .describe('Once it is applied: the policies that have begun to wait for a further person to confirm them.'),
  proposal: z.object({ id: z.string(), url: z.string(), message: z.string() }).nullable(),
});

/** Covers the edits, and all that decides what they mean. It leaves out traffic, or a busy workspace could never apply. */
function fingerprintOf({ catalog, names }: Snapshot, edits: Edit[]): string {
  return digestOf([edits, names.size, basisOf(catalog)]);
}

export const policyFileRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/policy-file',
      summary: 'Export policies, bands and routes',
      ...READ_TO_DECIDE,
      answer: exportView,
    },
    async ({ context, caller }) => exportFile(await loadSnapshot(context.database, caller.workspace)),
  ),

  route(
    {
      at: 'POST /v1/policy-file/plan',
      summary: "Show what applying a policies file would change, with each change's evidence and exposure",
      ...READ_TO_DECIDE,
      body: strict({ file }),
      answer: planView,
    },
    async ({ context: { database }, caller, body }) => {
      const before = await loadSnapshot(database, caller.workspace);
      const { edits, after } = readFile(before, body.file);
      const effect = await effectOf(database, before, after);
      return {
        ...effect,
        changes: await review(database, before, after, effect.changes),
        left_waiting: await leftWaiting(database, before, after, effect.people_needed),
        fingerprint: fingerprintOf(before, edits),
      };
    },
  ),

  route(
    {
      at: 'POST /v1/policy-file/apply',
      summary: 'Make the workspace match a policies file. From an API key, or if it needs two people, propose that',
      needs: ['policies:propose'],
      orAnyOf: ['approvals:delegate'],
      body: strict({
        file,
        fingerprint: z.string().optional().describe("A plan's. If that plan is out of date, the answer is 409."),
        why: z
          .string()
          .trim()
          .max(2000)
          .refine((text) => !text.includes('\0'), 'must not hold a zero byte')
          .optional()
          .describe('The reason that a proposal shows.'),
      }),
      answer: appliedView,
    },
    ({ context, caller, body }) => {
      requireAuthorities(caller, caller.actor.kind === 'person' ? DELEGATE : ['policies:propose']);
      const urlOf = (page: string): string => `${context.publicUrl()}/${page}?workspace=${caller.workspace}`;
      return audited(context, caller, async (changing): Promise<z.infer<typeof appliedView>> => {
        const before = await loadSnapshot(changing.sql, caller.workspace);
        const { edits, after } = readFile(before, body.file);
        if (body.fingerprint !== undefined && body.fingerprint !== fingerprintOf(before, edits)) {
          const what = 'The workspace or the file has changed since this plan was made, so nothing was applied';
          throw new ApiError('conflict', `${what}. Plan it again.`);
        }
        const outcome = await submit(changing, caller, edits, body.why);
        if (outcome.proposal) {
          const { proposal_id: id, message } = proposedFrom(outcome.proposal);
          return { outcome: 'proposed', waiting: [], proposal: { id, message, url: urlOf(`proposals/${id}`) } };
        }
        if (edits.length === 0) return { outcome: 'unchanged', waiting: [], proposal: null };

        const catalog = await updateManifests(changing);
        const names = new Map(after.names);
        for (const [index, edit] of edits.entries())
          if (edit.kind === 'create_policy') names.set(outcome.ids[index]!, edit.name);
        const waiting = startedToWait(before, catalog).map(({ id }) => ({
          id,
          name: names.get(id)!,
          url: urlOf(`policies/${id}`),
        }));
        return { outcome: 'applied', waiting, proposal: null };
      });
    },
  ),
];
