/** Defines the routes that create, read, edit, expire and revoke policies, and accept their waiting gates. */
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { route, type Route } from '../http/route.js';
import { ApiError, invalid } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { audited, type Change } from '../storage/audited.js';
import { updateManifests } from '../storage/change.js';
import { POLICIES, type PolicyRow, readPolicy } from '../storage/policies.js';
import { confirmPolicy } from './confirm.js';
import { loadPolicyContext } from './context.js';
import { acceptWaiting, addVersion, changeablePolicy, createPolicy, editPolicy, revokePolicies } from './store.js';
import { completeTerms, editedTerms, termsShape } from './terms.js';
import { derivedShape, policyView, type PolicyView, showPolicy, versionView, viewOf } from './view.js';

const ignoredFields = Object.fromEntries(Object.keys(derivedShape).map((key) => [key, z.unknown().optional()]));

/** Accepts and ignores the derived fields, so that a client can send back a whole policy as it read it. */
export const wholePolicy = strict({
  ...(ignoredFields as Record<never, never>),
  ...termsShape,
  id: z.string().optional(),
  version: z.int().optional(),
});

/** `work` must return the id of the policy that it wrote. */
export async function writePolicy(
  context: Context,
  caller: Caller,
  work: (changing: Change) => Promise<string>,
): Promise<PolicyView> {
  const { database } = context;
  const { workspace } = caller;
  const { row, catalog } = await audited(context, caller, async (changing) => {
    const id = await work(changing);
    // Read under the lock, so that the answer is this write's version and not a later one.
    return { catalog: await updateManifests(changing), row: await readPolicy(changing.sql, workspace, id) };
  });
  // Worked out after the commit, because gated calls under this policy wait until then.
  return viewOf(await loadPolicyContext(database, workspace, catalog), row);
}

export const policyRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/approval-policies',
      summary: 'Set a policy or an exclusion',
      needs: DELEGATE,
      body: wholePolicy,
      answer: policyView,
      status: 201,
    },
    ({ context, caller, body }) =>
      writePolicy(context, caller, (changing) => createPolicy(changing, completeTerms(body, changing.now))),
  ),

  route(
    {
      at: 'GET /v1/approval-policies',
      summary: 'List policies, revoked ones too',
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: pageView(policyView),
    },
    async ({ context: { database }, caller: { workspace }, query: { cursor, limit } }) => {
      const rows = await database.query<PolicyRow & { seq: string }>(
        `${POLICIES} where p.workspace = $1 and p.seq < $2 order by p.seq desc limit $3`,
        [workspace, cursor, limit + 1],
      );
      const policies = await loadPolicyContext(database, workspace);
      const page = pageOf(rows, limit, (row) => row);
      const items = [];
      for (const row of page.items) {
        // An open console repeats this request, and under `serve` the proxy's requests would wait for the whole page.
        await setImmediate();
        items.push(viewOf(policies, row));
      }
      return { ...page, items };
    },
  ),

  route(
    { at: 'GET /v1/approval-policies/{id}', summary: 'Read a policy', ...READ_TO_DECIDE, answer: policyView },
    ({ context, caller, id }) => showPolicy(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'PUT /v1/approval-policies/{id}',
      summary: "Replace a policy's terms: edit it, switch it on, or renew it. Its caps keep their count",
      needs: DELEGATE,
      body: wholePolicy,
      answer: policyView,
    },
    ({ context, caller, id, body }) =>
      writePolicy(context, caller, async (changing) => {
        const policy = await changeablePolicy(changing, id);
        if ((body.version ?? policy.version) !== policy.version) {
          const what = `${policy.updated_by.name} has since made version ${policy.version} of this policy`;
          throw new ApiError('conflict', `${what}. Read it again before you change it.`, {
            current_version: policy.version,
          });
        }
        if (body.effect === 'exclude') throw invalid('effect', 'a policy cannot become an exclusion; write a new one');
        await editPolicy(changing, policy, editedTerms(body, policy.terms, changing.now));
        return id;
      }),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/{id}/revoke',
      summary: 'Revoke a policy, for good',
      needs: DELEGATE,
      answer: policyView,
    },
    ({ context, caller, id }) =>
      writePolicy(context, caller, async (changing) => {
        await revokePolicies(changing, [id]);
        return id;
      }),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/{id}/expire',
      summary: 'End a policy now. An edit renews it',
      needs: DELEGATE,
      answer: policyView,
    },
    ({ context, caller, id }) =>
      writePolicy(context, caller, async (changing) => {
        const { terms, author } = await changeablePolicy(changing, id);
        await addVersion(changing, id, { ...terms, expires_at: changing.now.toISOString() }, author.id, 'expired');
        return id;
      }),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/{id}/accept',
      summary: 'Accept gates that came or changed after the policy was set: those given, or else all that wait',
      needs: DELEGATE,
      body: strict({ gate_keys: z.array(z.string()).optional() }),
      answer: policyView,
    },
    ({ context, caller, id, body }) =>
      writePolicy(context, caller, async (changing) => {
        await acceptWaiting(changing, await changeablePolicy(changing, id), body.gate_keys);
        return id;
      }),
  ),

  route(
    {
      at: 'POST /v1/approval-policies/{id}/confirm',
      summary: 'Confirm, as a further person, a policy that reaches a risk which needs more than one',
      needs: ['approvals:answer'],
      body: strict({
        version: z.int('must be the version that was read'),
        gate_keys: z.array(z.string()).optional().describe('The gates that were read. By default, all that it covers.'),
      }),
      answer: policyView,
    },
    ({ context, caller, id, body }) =>
      writePolicy(context, caller, async (changing) => {
        await confirmPolicy(changing, caller, id, body);
        return id;
      }),
  ),

  route(
    {
      at: 'GET /v1/approval-policies/{id}/versions',
      summary: "List a policy's versions, each with its terms and who made it",
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: pageView(versionView),
    },
    async ({ context: { database }, caller: { workspace }, id, query: { cursor, limit } }) => {
      await readPolicy(database, workspace, id);
      const rows = await database.query<Omit<z.infer<typeof versionView>, 'summary'> & { seq: string }>(
        `select version::text as seq, version, terms, person($1, author_id) as author, cause, actor as by, at
         from policy_versions where policy_id = $2 and version < $3::bigint order by version desc limit $4`,
        [workspace, id, cursor, limit + 1],
      );
      const { summarise } = await loadPolicyContext(database, workspace);
      return pageOf(rows, limit, (version) => ({ ...version, summary: summarise(version.terms) }));
    },
  ),
];
