/**
 * The V8 flags of Countersign's servers. They are set from code because Node rejects them in NODE_OPTIONS, and starting
 * Node again with them on its command line would cost every sidecar a second process.
 */
import { setFlagsFromString } from 'node:v8';

/**
 * When a burst leaves many requests in progress, V8 concludes that their objects last, and from then on makes them in the
 * old generation. There they keep every later request's garbage alive, which adds half to the cost of a request.
 */
const SERVER_V8_FLAGS = ['--no-allocation-site-pretenuring'];

/** These keep a proxy's memory low. */
const PROXY_V8_FLAGS = [
  // On a machine with much memory, V8 lets the heap grow fourfold between collections, whatever the pod's limit is.
  '--heap-growing-percent=40',
  // Optimising the HTTP parser, which is WebAssembly, would take 15 MB that the process never gives back.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
];

export function applyServerLaunchOptions(): void {
  setFlagsFromString(SERVER_V8_FLAGS.join(' '));
}

/** The `proxy` command calls this before it does anything else. */
export function applyProxyLaunchOptions(): void {
  setFlagsFromString(PROXY_V8_FLAGS.join(' '));
}
