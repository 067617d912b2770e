/** Makes the sandbox that this system has, or says why it cannot. It never falls back to none. */
import { containOnLinux } from './linux/contain.js';
import { Namespace } from './linux/namespace.js';
import { noSandbox, toolsOutside } from './linux/tools.js';
import { writableIn } from './plan.js';
import { isProgram } from './programs.js';
import type { Confines, Sandbox } from './sandbox.js';
import { containOnMacOs, SANDBOX_EXEC } from './seatbelt.js';

export async function contain(confines: Confines): Promise<Sandbox> {
  if (process.platform === 'linux')
    return containOnLinux(await Namespace.open(toolsOutside(writableIn(confines.plan))), confines);
  if (process.platform === 'darwin' && isProgram(SANDBOX_EXEC)) return containOnMacOs(confines);
  throw noSandbox(`${process.platform} has neither bubblewrap nor Seatbelt`, 'Run it on Linux or macOS.');
}
