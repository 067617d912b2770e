/** The `proxy` command: a server that also keeps its memory low. */
import { releaseMemoryWhenIdle } from './idle-memory.js';
import { applyProxyLaunchOptions } from './launch-options.js';
import { runService, type ServerFlags } from './process.js';

export function runProxy(flags: ServerFlags): Promise<void> {
  applyProxyLaunchOptions();
  void releaseMemoryWhenIdle();
  return runService('proxy', flags);
}
