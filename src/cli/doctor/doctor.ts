import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { behindProxy, type RunFlags } from '../run/behind-proxy.js';
import { type Client, CLIENTS, NOT_INSTALLED } from './clients.js';

const TRY_MS = 30_000;
/** Only the proxy says these, and a client that shows one has trusted its certificate. */
const FROM_THE_PROXY = /Not sent:|(Host|Address) not allowed|Upstream unreachable|Approval required|"countersign"/;

interface Finding {
  verdict: 'covered' | 'not installed' | 'bypasses the proxy' | 'distrusts the proxy' | 'failed';
  advice?: string;
}

export async function doctor(flags: RunFlags): Promise<void> {
  const width = Math.max(...CLIENTS.map(({ name }) => name.length));
  let faults = 0;
  await behindProxy(flags, async (env) => {
    for (const client of CLIENTS) {
      const { verdict, advice } = await examine(client, env);
      console.log(`${client.name.padEnd(width)}  ${verdict}${advice === undefined ? '' : `. ${advice}`}`);
      if (advice !== undefined) faults++;
    }
  });
  console.log(
    faults === 0
      ? '\n"countersign run" covers each of these clients that is installed.'
      : `\n${faults} to mend. A client that bypasses the proxy meets no gate.`,
  );
  process.exit(faults === 0 ? 0 : 1);
}

/** Sends the client to a port of our own. The proxy answers in its place, so a knock there has come round the proxy. */
async function examine(client: Client, env: NodeJS.ProcessEnv): Promise<Finding> {
  let knocked = false;
  const target = createServer((socket) => {
    knocked = true;
    socket.destroy();
  });
  await once(target.listen(0, '127.0.0.1'), 'listening');
  const [program = '', ...args] = client.command(`https://localhost:${(target.address() as AddressInfo).port}/`);
  const { code, output } = await new Promise<{ code: unknown; output: string }>((resolve) => {
    execFile(program, args, { env, timeout: TRY_MS }, (error, stdout, stderr) =>
      resolve({ code: error?.code, output: `${stdout}\n${stderr}`.trim() }),
    );
  });
  target.close();

  if (code === 'ENOENT' || code === NOT_INSTALLED) return { verdict: 'not installed' };
  if (FROM_THE_PROXY.test(output)) return { verdict: 'covered' };
  if (knocked) return { verdict: 'bypasses the proxy', advice: client.bypass };
  if (/certificate/i.test(output)) return { verdict: 'distrusts the proxy', advice: client.distrust };
  // Some clients print the proxy's URL, which has the key in it.
  const said =
    output
      .split('\n')
      .at(-1)
      ?.replace(/\/\/\S*@/g, '//') || `nothing in ${TRY_MS / 1000} seconds`;
  return { verdict: 'failed', advice: `${client.bypass} It said: ${said}` };
}
