/** Applies a list of edits to a workspace's policies, bands and routes. */
import type { Terms } from '../../engine/policies/policy.js';
import type { Risk } from '../../engine/risk.js';
import { setRoute } from '../approvals/approval-routes.js';
import { deleteBands, setBands, type WrittenBands } from '../bands/store.js';
import { changeablePolicy, createPolicy, editPolicy, revokePolicies } from '../policies/store.js';
import { completeTerms } from '../policies/terms.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import type { ApprovalRoute } from '../storage/routing.js';

type Version = string | number | undefined;

/** Proposals store these, so a field that is added must be optional. Terms are whole: nothing is kept from before. */
export type Edit =
  | { kind: 'create_policy'; name: string; terms: Terms }
  | { kind: 'edit_policy'; id: string; terms: Terms }
  | { kind: 'revoke_policy'; id: string }
  | { kind: 'set_bands'; setting: WrittenBands }
  | { kind: 'delete_bands'; id: string; version?: Version }
  | { kind: 'set_route'; risk: Risk; route: ApprovalRoute; version?: Version };

/**
 * Checks an edit's terms and fills in the defaults. An expiry may be past if the edit leaves it as it was, or if the
 * policy is new: a copy of an expired policy approves nothing, and still keeps broader policies off its gates.
 */
export function termsOfEdit(written: Terms, before: Terms | undefined, now: Date): Terms {
  const { expires_at, effect } = written;
  const isKept = expires_at !== null && (before ? expires_at === before.expires_at : new Date(expires_at) <= now);
  if (!isKept || effect === 'exclude') return completeTerms(written, now);
  return { ...completeTerms({ ...written, expires_at: null }, now), expires_at };
}

/** Returns the id of what each edit wrote. Revocations go first, to free their names. The caller updates the manifests. */
export async function applyEdits(changing: Change, edits: Edit[]): Promise<string[]> {
  const { sql, workspace, now } = changing;
  // In the ledger's order, so that this cannot deadlock with a request that uses two of them.
  await sql.query('select 1 from policies where workspace = $1 and id = any ($2) order by id for no key update', [
    workspace,
    edits.flatMap((edit) => ('id' in edit ? edit.id : [])),
  ]);
  await revokePolicies(
    changing,
    edits.flatMap((edit) => (edit.kind === 'revoke_policy' ? edit.id : [])),
  );

  // Writing a policy reads the gates and their bands but no other policy, so one catalog serves until bands change.
  let loaded: Catalog | undefined;
  const catalog = async (): Promise<Catalog> => (loaded ??= await loadCatalog(sql, workspace));
  const apply = async (edit: Edit): Promise<string> => {
    switch (edit.kind) {
      case 'create_policy':
        return createPolicy(changing, termsOfEdit(edit.terms, undefined, now), edit.name, await catalog());
      case 'edit_policy': {
        const policy = await changeablePolicy(changing, edit.id);
        await editPolicy(changing, policy, termsOfEdit(edit.terms, policy.terms, now), await catalog());
        return edit.id;
      }
      case 'revoke_policy':
        return edit.id;
      case 'set_bands':
        loaded = undefined;
        return setBands(changing, edit.setting);
      case 'delete_bands':
        loaded = undefined;
        await deleteBands(changing, edit.id, edit.version);
        return edit.id;
      case 'set_route':
        await setRoute(changing, edit.risk, edit.route, edit.version);
        return edit.risk;
    }
  };
  const ids = [];
  for (const edit of edits) ids.push(await apply(edit));
  return ids;
}
