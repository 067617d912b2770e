/** The `proxy` command. The build packs it into one file with all that it imports: see vite.config.js here. */
import { fail } from './fail.js';
import { runService, type ServerFlags } from './run-service.js';

export function runProxy(flags: ServerFlags): Promise<void> {
  // The packed file has its own copy of each error's class, which the caller would not know.
  return runService('proxy', flags).catch(fail);
}
