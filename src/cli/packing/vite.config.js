// Packs the `countersign` command and its libraries into dist/packed. Loaded one by one, their hundreds of modules take
// twice as long to start, and more memory. What the code imports at first use goes into a file of its own.
import { join, relative } from 'node:path';
import { defineConfig, normalizePath } from 'vite';

const here = (path) => normalizePath(join(import.meta.dirname, path));
const SOURCE = here('../..');

const standIns = {
  name: 'stand-ins',
  enforce: 'pre',
  resolveId(id, importer) {
    if (id === 'node:http') return here('http.cjs');
    if (id === 'undici' && importer.startsWith(`${SOURCE}/proxy/`)) return here('undici.js');
  },
};

/** A module finds files, such as a worker's program, from the place where tsc wrote it. */
const ownPlaces = {
  name: 'own-places',
  transform(code, id) {
    if (!id.startsWith(`${SOURCE}/`)) return;
    const place = normalizePath(relative(SOURCE, id)).replace(/\.ts$/, '.js');
    return code.replaceAll('import.meta.url', `new URL('../${place}', import.meta.url).href`);
  },
};

export default defineConfig({
  logLevel: 'warn',
  plugins: [standIns, ownPlaces],
  ssr: { noExternal: true },
  build: {
    ssr: '../program.ts',
    target: 'node20',
    outDir: '../../../dist/packed',
    emptyOutDir: true,
    license: { fileName: 'licences.md' },
    rolldownOptions: {
      // The libraries of optional features, and what only a terminal needs.
      external: [
        'pino-pretty',
        'pg-native',
        'openid-client',
        /^@(apidevtools|aws-sdk|electric-sql|modelcontextprotocol|octokit|scalar|slack|smithy)\//,
        // prom-client always loads the API, so that is packed.
        /^@opentelemetry\/(?!api$)/,
      ],
      output: {
        chunkFileNames: '[name].js',
        comments: false,
        // V8 keeps each file's text in memory, and one character outside Latin-1 doubles its size. Names and lines stay
        // as they are, for stack traces.
        minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
      },
    },
  },
});
