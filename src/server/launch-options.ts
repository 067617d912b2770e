/**
 * The V8 flags that keep a proxy's memory low. They are set from code because Node rejects them in NODE_OPTIONS, and
 * starting Node again with them on its command line would cost every sidecar a second process.
 */
import { setFlagsFromString } from 'node:v8';

const PROXY_V8_FLAGS = [
  // On a machine with much memory, V8 lets the heap grow fourfold between collections, whatever the pod's limit is.
  '--heap-growing-percent=40',
  // Optimising undici's parser, which is WebAssembly, would take 15 MB that the process never gives back.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
];

/** The `proxy` command calls this before it does anything else. */
export function applyProxyLaunchOptions(): void {
  setFlagsFromString(PROXY_V8_FLAGS.join(' '));
}
