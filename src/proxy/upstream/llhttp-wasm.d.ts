/** Types for the file in which undici ships llhttp. It is not part of undici's API, so package.json pins the minor version. */
declare module 'undici/lib/llhttp/llhttp-wasm.js' {
  const bytes: Buffer;
  export default bytes;
}
