/** Forgets who has agreed to a proposal of policies, once the workspace is no longer as they saw it. */
import { digestOf } from '../../engine/digest.js';
import { gatesOf } from '../../engine/gate.js';
import type { Change } from './audited.js';
import type { Catalog } from './catalog.js';

/** A hash of all that decides what a policy would approve. It leaves out traffic. */
export function basisOf({ workspace, policies, bands, routes, ceiling, agents, skills }: Catalog): string {
  return digestOf([
    [workspace, bands, routes, ceiling],
    policies.map(({ id, version, lapsed }) => [id, version, lapsed]),
    agents.map(({ id, skills: held }) => [id, held.map((skill) => skill.id)]),
    skills.flatMap(gatesOf).map(({ key, risk, bands: defaults, floor }) => [key, risk, defaults, floor]),
  ]);
}

/** Otherwise the last person could revoke an exclusion, or wait for a new gate, and confirm more than the others did. */
export async function forgetAgreements({ sql, workspace }: Change, catalog: Catalog): Promise<void> {
  const agreed = `workspace = $1 and status = 'open' and basis is not null and confirmed_by <> '{}'`;
  if ((await sql.query(`select from policy_proposals where ${agreed}`, [workspace])).length === 0) return;
  await sql.query(`update policy_proposals set confirmed_by = '{}' where ${agreed} and basis <> $2`, [
    workspace,
    basisOf(catalog),
  ]);
}
