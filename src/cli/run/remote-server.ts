/** Gets an agent key for `countersign run` from any server, using COUNTERSIGN_API_KEY. */
import { rootCertificates } from 'node:tls';
import { SetupError } from '../../config/errors.js';
import { readCertificates } from '../../config/load.js';
import type { Run } from '../../control/agents/runs.js';
import type { Started, Wanted } from '../../server/local-socket.js';
import { onceStarted } from '../../server/waiting.js';
import { callControl, ControlError, postToControl } from '../api/control-api.js';

/** How long to wait for a server that is starting. Control does not listen until its store is open. */
const LAUNCH_MS = 10_000;

export interface Remote extends Wanted {
  controlUrl: string;
  apiKey: string;
  proxy?: string | undefined;
  ca?: string | undefined;
}

export async function startRemotely(remote: Remote): Promise<Started> {
  const { controlUrl, apiKey, agent, workspace, proxy, ca, requested_by } = remote;
  if (agent === undefined) throw new SetupError('With COUNTERSIGN_API_KEY, name an agent with --agent.');
  if (proxy !== undefined && URL.parse(proxy)?.protocol !== 'http:')
    throw new SetupError('--proxy must be an http:// URL.');
  const givenCa = ca === undefined ? undefined : readCertificates(ca);

  const path = `/v1/agents/${encodeURIComponent(agent)}/runs`;
  const createRun = (): Promise<Run> =>
    callControl<Run>(controlUrl, { method: 'POST', path, bearer: apiKey, workspace, body: { requested_by } });
  const retryReasonOf = (error: unknown): 'starting' | 'silent' => {
    if (error instanceof ControlError && error.code === 'starting') return 'starting';
    if (error instanceof ControlError && error.code === 'ECONNREFUSED') return 'silent';
    throw error;
  };
  // If the wait times out, try once more so that the user sees the real error.
  const run = (await onceStarted(() => createRun().catch(retryReasonOf), LAUNCH_MS)) ?? (await createRun());
  const proxyUrl = proxy ?? (run.proxy && `http://${new URL(controlUrl).hostname}:${run.proxy.port}`);
  const bundle = givenCa === undefined ? run.proxy?.ca_bundle : [...rootCertificates, givenCa].join('\n');
  if (!proxyUrl || !bundle) {
    await postToControl(controlUrl, `/v1/runs/${run.id}/end`, run.holder_token);
    throw new SetupError(
      'This control runs apart from its proxies. Name one with --proxy URL, and its ca.pem with --ca FILE.',
    );
  }
  return { ...run, controlUrl, proxyUrl, bundle };
}
