/** A module hook that points each test file's import of tap at a module which holds that file's own subtest. */
const FILE_ROOT = new URL('file-root.js', import.meta.url).href;

export function resolve(specifier, context, next) {
  if (specifier !== 'tap') return next(specifier, context);
  // The value is copied, so that a callback which outlives its file cannot assert on the next file's subtest.
  const source = `import { fileRoot } from ${JSON.stringify(FILE_ROOT)}; export default fileRoot.t; // ${context.parentURL}`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
}
