/**
 * Creates the sandbox for this operating system, or throws an error that says why it cannot. It never falls back to
 * running without one.
 */
import { containOnLinux } from './linux/contain.js';
import { noSandbox } from './linux/tools.js';
import { isProgram } from './programs.js';
import type { Confines, Sandbox } from './sandbox.js';
import { containOnMacOs, SANDBOX_EXEC } from './seatbelt.js';

export async function contain(confines: Confines): Promise<Sandbox> {
  if (process.platform === 'linux') return containOnLinux(confines);
  if (process.platform === 'darwin' && isProgram(SANDBOX_EXEC)) return containOnMacOs(confines);
  throw noSandbox(`${process.platform} has neither bubblewrap nor Seatbelt`, 'Run it on Linux or macOS.');
}
