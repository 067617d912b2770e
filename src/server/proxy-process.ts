/** The `proxy` command. The build packs it into one file with all that it imports: see vite.config.js here. */
import { fail } from './fail.js';
import { applyProxyLaunchOptions } from './launch-options.js';
import { runService, type ServerFlags } from './process.js';

export function runProxy(flags: ServerFlags): Promise<void> {
  applyProxyLaunchOptions();
  // The packed file has its own copy of each error's class, which the caller's `instanceof` would not recognise.
  return runService('proxy', flags).catch(fail);
}
