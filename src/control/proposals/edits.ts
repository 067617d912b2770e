/** Applies a list of edits to a workspace's policies, bands and routes, or tries them and undoes them. */
import type { Terms } from '../../engine/policies/policy.js';
import type { Risk } from '../../engine/risk.js';
import { setRoute } from '../approvals/approval-routes.js';
import { deleteBands, setBands, type WrittenBands } from '../bands/store.js';
import { changeablePolicy, createPolicy, editPolicy, revokePolicy } from '../policies/store.js';
import { completeTerms, editedTerms, type WrittenTerms } from '../policies/terms.js';
import type { Change } from '../storage/audited.js';
import type { ApprovalRoute } from '../storage/routing.js';

type Version = string | number | undefined;

/** Proposals store these, so a field that is added must be optional. */
export type Edit =
  | { kind: 'create_policy'; terms: WrittenTerms | Terms }
  | { kind: 'edit_policy'; id: string; terms: WrittenTerms | Terms }
  | { kind: 'revoke_policy'; id: string }
  | { kind: 'set_bands'; setting: WrittenBands }
  | { kind: 'delete_bands'; id: string; version?: Version }
  | { kind: 'set_route'; risk: Risk; route: ApprovalRoute; version?: Version };

/** Returns the id of what it wrote. */
async function applyEdit(changing: Change, edit: Edit): Promise<string> {
  switch (edit.kind) {
    case 'create_policy':
      return createPolicy(changing, completeTerms(edit.terms, changing.now));
    case 'edit_policy': {
      const policy = await changeablePolicy(changing, edit.id);
      await editPolicy(changing, policy, editedTerms(edit.terms, policy.terms, changing.now));
      return edit.id;
    }
    case 'revoke_policy':
      await revokePolicy(changing, edit.id);
      return edit.id;
    case 'set_bands':
      return setBands(changing, edit.setting);
    case 'delete_bands':
      await deleteBands(changing, edit.id, edit.version);
      return edit.id;
    case 'set_route':
      await setRoute(changing, edit.risk, edit.route, edit.version);
      return edit.risk;
  }
}

/** Returns the id of what each edit wrote. The caller updates the manifests. */
export async function applyEdits(changing: Change, edits: Edit[]): Promise<string[]> {
  const ids = [];
  for (const edit of edits) ids.push(await applyEdit(changing, edit));
  return ids;
}

/** Runs `read` as if the edits had been applied, and changes nothing. Throws if an edit is not valid. */
export async function tryEdits<T>(changing: Change, edits: Edit[], read: (ids: string[]) => Promise<T>): Promise<T> {
  await changing.sql.script('savepoint trial');
  const result = await read(await applyEdits(changing, edits));
  await changing.sql.script('rollback to savepoint trial');
  return result;
}
