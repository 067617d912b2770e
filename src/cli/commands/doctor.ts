/** The `doctor` command: checks that each installed HTTP client uses the proxy under `countersign run`. */
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { INTERNAL_HOST } from '../../protocol/messages.js';
import { NoSandbox } from '../../sandbox/linux/tools.js';
import { type Client, CLIENTS, NOT_INSTALLED } from '../doctor-clients.js';
import { type ProxiedRunner, behindProxy, type RunFlags } from '../run/behind-proxy.js';
import { lookFor } from './run.js';

/** Text that only the proxy sends. A client that prints it has reached the proxy and trusted its certificate. */
const FROM_THE_PROXY =
  /Not sent:|(Host|Address|Operation) not allowed|Upstream unreachable|Approval required|"countersign"/;

/** The errors from a Java runtime with no compiler, and from macOS's `java` stub when Java is not installed. */
const CANNOT_COMPILE = /jdk\.compiler|Unable to locate a Java Runtime/;
const NO_JDK = 'not checked, since that takes a JDK';

interface Finding {
  verdict: 'covered' | 'not installed' | typeof NO_JDK | 'bypasses the proxy' | 'distrusts the proxy' | 'failed';
  advice?: string;
}

export async function doctor(flags: RunFlags): Promise<void> {
  const width = Math.max(...CLIENTS.map(({ name }) => name.length));
  const report = (name: string, text: string): void => console.log(`${name.padEnd(width)}  ${text}`);
  let problems = 0;
  const examineAll = async (runner: ProxiedRunner): Promise<void> => {
    await runner.run(['/bin/sh', '-c', ':'], () => undefined);
    report('the sandbox', flags.uncontained ? 'not used' : 'works');
    for (const client of CLIENTS) {
      const { verdict, advice } = await examine(client, runner);
      report(client.name, `${verdict}${advice === undefined ? '' : `. ${advice}`}`);
      if (advice !== undefined) problems++;
    }
  };
  await behindProxy(flags, () => undefined, examineAll).catch((error: unknown) => {
    if (!(error instanceof NoSandbox)) throw error;
    report('the sandbox', `failed. ${error.message}`);
    process.exit(1);
  });
  console.log(
    problems === 0 ? '\n"countersign run" covers each of these clients that is installed.' : `\n${problems} to mend.`,
  );
  process.exit(problems === 0 ? 0 : 1);
}

/**
 * Has the client make one request, and reports where it went. If the sandbox redirects every connection to the proxy,
 * the client requests the proxy's internal host. Otherwise it requests a port that we listen on. The proxy answers that
 * request itself, so a connection to the port means that the client bypassed the proxy.
 */
async function examine(client: Client, runner: ProxiedRunner): Promise<Finding> {
  let wasReachedDirectly = false;
  const target = createServer((socket) => {
    wasReachedDirectly = true;
    socket.destroy();
  });
  await once(target.listen(0, '127.0.0.1'), 'listening');
  const host = runner.isTransparent ? INTERNAL_HOST : `localhost:${(target.address() as AddressInfo).port}`;
  const command = client.command(`https://${host}/`);
  let output = '';
  const code = lookFor(command[0]!) === 'found' ? await runner.run(command, (text) => (output += text)) : NOT_INSTALLED;
  target.close();

  if (code === NOT_INSTALLED) return { verdict: 'not installed' };
  if (CANNOT_COMPILE.test(output)) return { verdict: NO_JDK };
  if (FROM_THE_PROXY.test(output)) return { verdict: 'covered' };
  if (wasReachedDirectly) return { verdict: 'bypasses the proxy', advice: client.bypass };
  if (/certificate|certification path/i.test(output))
    return { verdict: 'distrusts the proxy', advice: client.distrust };
  // Some clients print the proxy's URL, so remove the agent key from it.
  const lastLine =
    output
      .trim()
      .split('\n')
      .at(-1)
      ?.replace(/\/\/\S*@/g, '//') || 'nothing';
  return { verdict: 'failed', advice: `${client.bypass} It said: ${lastLine}` };
}
