/** The `proxy` command. The build packs it into one file with all that it imports: see vite.config.js here. */
import { setFlagsFromString } from 'node:v8';
import { fail } from './fail.js';
import { runService, type ServerFlags } from './process.js';

export function runProxy(flags: ServerFlags): Promise<void> {
  // V8 lets a heap grow fourfold between collections on a machine with much memory, whatever a pod was given.
  setFlagsFromString('--heap-growing-percent=40');
  // Optimising undici's parser, which is WebAssembly, would take 15 MB that the process then keeps.
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
  // The packed file has its own copy of each error's class, which the caller would not know.
  return runService('proxy', flags).catch(fail);
}
