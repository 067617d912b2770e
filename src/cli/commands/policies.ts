/** The `policies export`, `plan` and `apply` commands, which keep a workspace's policies, bands and routes in a file. */
import { writeFileSync } from 'node:fs';
import type { z } from 'zod';
import { SetupError } from '../../config/errors.js';
import type { Exported } from '../../control/policy-file/export.js';
import type { appliedView } from '../../control/policy-file/routes.js';
import { reveal } from '../../engine/hidden-characters.js';
import { type Client, type ClientFlags, connect } from '../api/client.js';
import { ControlError } from '../api/control-api.js';
import { CommandError, print, type Result, wrapped } from '../api/output.js';
import { confirm, hasPerson, takeTerminalBack } from '../learn/terminal.js';
import { type PolicyFile, readPolicyFile } from '../policy-file/read.js';
import { linesOfPlan, type Plan } from '../policy-file/show-plan.js';
import { toYaml } from '../policy-file/write.js';

export interface PoliciesFlags extends ClientFlags {
  output?: string;
  exitCode?: boolean;
  yes?: boolean;
  why?: string;
}

type Applied = z.infer<typeof appliedView>;

/** No failure has this code, so CI can tell a difference from an error. */
const DRIFT = 8;

export async function exportPolicies(flags: PoliciesFlags): Promise<Result> {
  const exported = await (await connect(flags)).call<Exported>('GET', '/v1/policy-file');
  const text = toYaml(exported);
  if (flags.output === undefined) return { json: exported, lines: text.trimEnd().split('\n') };
  try {
    writeFileSync(flags.output, text);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'its folder does not exist' : code;
    throw new SetupError(`Cannot write ${flags.output}: ${cause}.`);
  }
  return { json: exported, lines: [`Wrote ${flags.output}.`] };
}

function planOf(client: Client, { data, locate }: PolicyFile): Promise<Plan> {
  return client.call<Plan>('POST', '/v1/policy-file/plan', { file: data }).catch(locate);
}

export async function plan(path: string, flags: PoliciesFlags): Promise<Result> {
  const file = readPolicyFile(path);
  const planned = await planOf(await connect(flags), file);
  if (flags.exitCode && planned.changes.length > 0) process.exitCode = DRIFT;
  return { json: planned, lines: wrapped(process.stdout, linesOfPlan(planned)) };
}

export async function apply(path: string, flags: PoliciesFlags): Promise<Result> {
  const file = readPolicyFile(path);
  const client = await connect(flags);
  const planned = await planOf(client, file).catch((error: unknown) => {
    // A key may propose without being allowed to read. Whoever confirms its proposal sees the plan.
    if (client.email === undefined && error instanceof ControlError && error.code === 'forbidden') return null;
    throw error;
  });

  const hasChanges = planned?.changes.length !== 0;
  const asks = hasChanges && !flags.yes && hasPerson();
  if (asks) takeTerminalBack();
  const lines = planned ? linesOfPlan(planned) : ['The plan is not shown, because this key does not have "read".'];
  // The question is on standard error, and the plan must be beside it even if the output goes to a file.
  const stream = asks ? process.stderr : process.stdout;
  if (asks || !flags.json) print(stream, wrapped(stream, lines));
  const question = client.email === undefined ? 'Propose these changes?' : `Apply these changes, as ${client.email}?`;
  if (asks && !(await confirm(reveal(question)))) throw new CommandError('not_confirmed', 'Nothing was changed.');

  // Also with no changes, because that withdraws a key's earlier proposal.
  const body = { file: file.data, fingerprint: planned?.fingerprint, why: flags.why };
  const applied = await client.call<Applied>('POST', '/v1/policy-file/apply', body).catch(file.locate);
  return { json: { ...applied, plan: planned }, lines: outcomeOf(applied) };
}

function outcomeOf({ outcome, waiting, proposal }: Applied): string[] {
  if (proposal) return [`Proposed. ${proposal.message}`, `  ${proposal.url}`];
  if (outcome === 'unchanged') return ['Nothing was changed.'];
  if (waiting.length === 0) return ['Applied.'];
  return [
    'Applied, but these policies approve nothing that needs several people until another person confirms them:',
    ...waiting.map(({ name, url }) => `  ${name}: ${url}`),
  ];
}
