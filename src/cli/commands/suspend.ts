/** The `suspend` and `resume` commands: the emergency stop for one agent or a whole workspace. */
import type { z } from 'zod';
import type { resumedView } from '../../control/suspensions/routes.js';
import type { suspensionView } from '../../control/suspensions/store.js';
import { type ClientFlags, connect, connectAsPerson } from '../api/client.js';
import type { Received } from '../api/control-api.js';
import { CommandError, type Result, timeInWords } from '../api/output.js';

export interface SuspendFlags extends ClientFlags {
  all?: boolean;
  reason?: string;
}

export type Suspension = Received<z.infer<typeof suspensionView>>;

export async function suspend(agent: string | undefined, flags: SuspendFlags): Promise<Result> {
  const path = `${pathOf(agent, flags)}/suspend`;
  const suspension = await (await connect(flags)).call<Suspension>('POST', path, { reason: flags.reason });
  return { json: suspension, lines: [suspensionInWords(suspension)] };
}

export async function resume(agent: string | undefined, flags: SuspendFlags): Promise<Result> {
  const path = `${pathOf(agent, flags)}/resume`;
  const resumed = await (await connectAsPerson(flags)).call<Received<z.infer<typeof resumedView>>>('POST', path);
  return { json: resumed, lines: [resumed.message] };
}

function pathOf(agent: string | undefined, { all = false }: SuspendFlags): string {
  if (all === (agent !== undefined))
    throw new CommandError('invalid_request', 'Name one agent, or give --all for the whole workspace.');
  return agent === undefined ? '/v1/workspace' : `/v1/agents/${encodeURIComponent(agent)}`;
}

export function suspensionInWords({ agent_id, by, at, reason }: Suspension): string {
  const it = agent_id === null ? 'The whole workspace' : `The agent ${agent_id}`;
  return `${it} is suspended, by ${by.name} since ${timeInWords(at)}.${reason ? ` Reason: ${JSON.stringify(reason)}` : ''}`;
}
