/** A module hook that fits tap to a worker. Each test file's import of tap gives that file's own subtest. */
const FILE_ROOT = new URL('file-root.js', import.meta.url).href;
const WORKER = new URL('worker.js', import.meta.url).href;

/**
 * tap tracks every promise to learn which test an uncaught error belongs to, at about a fifth of the tests' CPU. Without
 * that, such an error ends the worker and fails its file. `node FILE` names the test.
 */
const NO_TRACKING = 'export class Domain { destroy() {} }';

const moduleOf = (source) => ({ url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true });

export function resolve(specifier, context, next) {
  if (specifier === 'async-hook-domain') return moduleOf(NO_TRACKING);
  if (specifier !== 'tap' || context.parentURL === WORKER) return next(specifier, context);
  // The value is copied, so that a callback which outlives its file cannot assert on the next file's subtest.
  const source = `import { fileRoot } from ${JSON.stringify(FILE_ROOT)}; export default fileRoot.t; // ${context.parentURL}`;
  return moduleOf(source);
}
