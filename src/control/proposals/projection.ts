/** Works out in memory what a workspace would be after some edits, so that trying them takes no lock. */
import { isDeepStrictEqual } from 'node:util';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { validateRoute } from '../approvals/approval-routes.js';
import { settingFrom } from '../bands/store.js';
import { showSetting } from '../bands/view.js';
import { isStop } from '../policies/store.js';
import { validateTerms } from '../policies/validation.js';
import { ApiError, found } from '../responses/errors.js';
import { requireCurrent, versionOf } from '../responses/version.js';
import type { Catalog } from '../storage/catalog.js';
import { coveredGates, selectedGates } from '../storage/gates.js';
import { bandsKey } from './differences.js';
import { type Edit, termsOfEdit } from './edits.js';
import type { Snapshot } from './snapshot.js';

export interface Projection {
  /** With every edit that is valid. */
  after: Snapshot;
  refused: Map<Edit, ApiError>;
}

function created(catalog: Catalog, id: string, terms: Terms): Policy {
  validateTerms(catalog, terms);
  const accepted = new Set(coveredGates(catalog, terms).map(({ gate }) => gate.key));
  const state = { version: 1, author_id: '', lapsed: false, was_on: terms.mode === 'on', earlier: [] };
  return { id, terms, accepted, ...state, unconfirmed: new Set(), held: new Set() };
}

function edited({ catalog, versionsOf }: Snapshot, policy: Policy, terms: Terms): Policy {
  const earlier = policy.was_on ? [...policy.earlier, policy.terms] : [];
  const next = { ...policy, terms, earlier, version: policy.version + 1, was_on: policy.was_on || terms.mode === 'on' };
  if (isStop(policy.terms, terms, policy.lapsed)) return next;
  validateTerms(catalog, terms, policy.terms);
  const keysOf = (each: Terms): string[] => coveredGates(catalog, each).map(({ gate }) => gate.key);
  // Not `earlier`, which lacks the versions from before the policy was first on.
  const known = new Set(versionsOf(policy.id).flatMap(keysOf));
  const accepted = new Set([...policy.accepted, ...keysOf(terms).filter((key) => !known.has(key))]);
  return { ...next, accepted, lapsed: false, unconfirmed: new Set() };
}

function withHeldGates(catalog: Catalog, policy: Policy): Policy {
  const { terms, earlier, was_on, held } = policy;
  if (!was_on && terms.effect !== 'exclude') return policy;
  const selected = [terms, ...earlier].flatMap((each) =>
    each.selector === 'risk' ? selectedGates(catalog, each) : [],
  );
  return { ...policy, held: new Set([...held, ...selected.map(({ gate }) => gate.key)]) };
}

/** Returns the parts of the catalog that the edit changes, and names a new policy in `names`. */
function changedBy(snapshot: Snapshot, edit: Edit): Partial<Catalog> {
  const { catalog, names, now, routing } = snapshot;
  const { policies, bands, routes } = catalog;
  switch (edit.kind) {
    case 'create_policy': {
      if (policies.some(({ id }) => names.get(id) === edit.name))
        throw new ApiError('conflict', `There is already a policy named “${edit.name}”.`);
      const policy = created(catalog, `new ${edit.name}`, termsOfEdit(edit.terms, undefined, now));
      names.set(policy.id, edit.name);
      return { policies: [...policies, policy] };
    }
    case 'edit_policy': {
      const old = found(
        policies.find(({ id }) => id === edit.id),
        'policy',
      );
      return {
        policies: policies.with(policies.indexOf(old), edited(snapshot, old, termsOfEdit(edit.terms, old.terms, now))),
      };
    }
    case 'revoke_policy':
      return { policies: policies.filter(({ id }) => id !== edit.id) };
    case 'set_bands': {
      const setting = settingFrom(catalog, edit.setting);
      const others = bands.filter((each) => bandsKey(each) !== bandsKey(setting));
      return { bands: [{ id: '', ...setting, lapsed: false }, ...others] };
    }
    case 'delete_bands':
      requireCurrent('setting', showSetting(catalog, edit.id).version, edit.version);
      return { bands: bands.filter(({ id }) => id !== edit.id) };
    case 'set_route':
      requireCurrent('route', versionOf(routes[edit.risk]), edit.version);
      if (!isDeepStrictEqual(edit.route, routes[edit.risk])) validateRoute(edit.route, routing.answering);
      return { routes: { ...routes, [edit.risk]: edit.route } };
  }
}

export function project(before: Snapshot, edits: Edit[]): Projection {
  const names = new Map(before.names);
  const after: Snapshot = {
    ...before,
    names,
    // A review reports a fresh count of caps as a caution, so its evidence must not warn of it too.
    revoked: [],
    nameOf: (id) => names.get(id) ?? '',
    summarise: (terms, isIdle) => before.summarise(terms, isIdle, after.catalog),
  };
  const refused = new Map<Edit, ApiError>();
  for (const edit of edits) {
    try {
      after.catalog = { ...after.catalog, ...changedBy(after, edit) };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      refused.set(edit, error);
    }
  }
  const { catalog } = after;
  after.catalog = { ...catalog, policies: catalog.policies.map((policy) => withHeldGates(catalog, policy)) };
  return { after, refused };
}
