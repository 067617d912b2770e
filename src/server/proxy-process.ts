/** The `proxy` command. The build packs it with all that it imports: see vite.config.js here. */
import { fail } from './fail.js';
import { releaseMemoryWhenIdle } from './idle-memory.js';
import { applyProxyLaunchOptions } from './launch-options.js';
import { runService, type ServerFlags } from './process.js';

export function runProxy(flags: ServerFlags): Promise<void> {
  applyProxyLaunchOptions();
  void releaseMemoryWhenIdle();
  // The packed code has its own copy of each error's class, which the caller's `instanceof` would not recognise.
  return runService('proxy', flags).catch(fail);
}
