import { fileURLToPath } from 'node:url';
import { proxyVariables, trustVariables } from '../../config/client-variables.js';
import { readEnvironment } from '../../config/environment.js';
import { SetupError } from '../../config/faults.js';
import { findConfiguration, loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/schema.js';
import type { Waiting } from '../../control/agents/runs.js';
import { urlOf } from '../listen.js';
import { ControlError, postToControl } from './control-api.js';
import { type Started, startLocally } from './local-server.js';
import { startRemotely } from './remote-server.js';

const PRELOAD = fileURLToPath(new URL('preload.cjs', import.meta.url));
/** Holds overlap, so that one is always open for control to see cut if we are killed. */
const HOLD_EVERY_MS = 1000;

export interface RunFlags {
  config?: string | undefined;
  agent?: string;
  workspace?: string;
  direct?: string[];
  proxy?: string;
  ca?: string;
}

/** Holds an agent key for as long as `work` takes, and gives it the variables that put a program behind the proxy. */
export async function behindProxy<T>(flags: RunFlags, work: (variables: NodeJS.ProcessEnv) => Promise<T>): Promise<T> {
  const run = await start(flags);
  const told = new Set<string>();
  let isOver = false;

  const call = async (action: 'hold' | 'end'): Promise<void> => {
    const { approvals } = await postToControl<Waiting>(
      run.controlUrl,
      `/v1/runs/${run.id}/${action}`,
      run.holder_token,
    );
    for (const { id, requires, host, money, url } of approvals.filter((each) => !told.has(each.id))) {
      told.add(id);
      const what =
        requires === 'reach' ? `reaching ${host}` : `this ${requires}${money ? ` of ${money.display}` : ` at ${host}`}`;
      console.error(`countersign: ${what} waits for approval: ${url}`);
    }
  };
  // Any other failure, such as a server that is restarting, is left to the next hold.
  const hold = (): void =>
    void call('hold').catch((error: unknown) => {
      if (!wasRevoked(error) || isOver) return;
      stopHolding();
      console.error("countersign: this run's key was revoked, so the proxy refuses its requests.");
    });
  const holding = setInterval(hold, HOLD_EVERY_MS);
  const stopHolding = (): void => {
    isOver = true;
    clearInterval(holding);
  };

  hold();
  try {
    return await work(variablesFor(run, flags.direct ?? []));
  } finally {
    stopHolding();
    await call('end').catch((error: Error) => {
      if (!wasRevoked(error))
        console.error(`countersign: the key was not revoked, and is left to lapse. ${error.message}`);
    });
  }
}

function wasRevoked(error: unknown): boolean {
  return error instanceof ControlError && error.status === 401;
}

function start({ config, agent, workspace, proxy, ca }: RunFlags): Promise<Started> {
  const { apiKey, controlUrl } = readEnvironment(process.env);
  const settings = (): Settings => loadSettings(findConfiguration(config)).settings;
  if (apiKey === undefined) {
    if ((proxy ?? ca) !== undefined)
      throw new SetupError('--proxy and --ca are for a server that is found by COUNTERSIGN_API_KEY.');
    return startLocally(settings().data_dir, { agent, workspace }, config === undefined ? '' : ` --config ${config}`);
  }
  const configured = ({ control }: Settings): string => control.public_url ?? urlOf(control.listen).origin;
  return startRemotely({ controlUrl: controlUrl ?? configured(settings()), apiKey, agent, workspace, proxy, ca });
}

function variablesFor({ key, proxyUrl, trustDir }: Started, direct: string[]): NodeJS.ProcessEnv {
  const url = `http://agent:${key}@${new URL(proxyUrl).host}`;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^COUNTERSIGN_/i.test(name))),
    ...proxyVariables(url, direct),
    ...trustVariables(trustDir),
    // npm hands its own settings down in these, and they would outrank the others in npm and in axios.
    npm_config_proxy: url,
    npm_config_https_proxy: url,
    npm_config_noproxy: direct.join(','),
    // Ours comes first, so that what the user preloads is covered too.
    NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)} ${process.env.NODE_OPTIONS ?? ''}`.trim(),
  };
}
