// Packs the `proxy` command over what tsc wrote for it. Loaded one by one, its 650 modules would take a sidecar twice
// as long to start, and 17 MB more. What the code imports at first use goes into a file of its own.
import { join } from 'node:path';
import { defineConfig } from 'vite';

const here = (path) => join(import.meta.dirname, path);

const standIns = {
  name: 'stand-ins',
  enforce: 'pre',
  resolveId(id, importer) {
    if (id === 'node:http') return here('packing/http.cjs');
    if (id === 'undici' && importer.startsWith(here('../proxy/'))) return here('packing/undici.js');
  },
};

export default defineConfig({
  logLevel: 'warn',
  plugins: [standIns],
  ssr: { noExternal: true },
  build: {
    ssr: 'proxy-process.ts',
    target: 'node20',
    outDir: '../../dist/server',
    emptyOutDir: false,
    license: { fileName: 'proxy-licences.md' },
    rolldownOptions: {
      // What the other servers load, what only a terminal needs, and the libraries of optional features.
      external: [
        './store.js',
        './injector.js',
        '../config/load-all.js',
        '../control/control.js',
        '../control/stream/otlp-logs.js',
        'pino-pretty',
        'openid-client',
        'jose',
        /^@(aws-sdk|smithy|octokit)\//,
        // prom-client always loads the API, so that stays in the bundle.
        /^@opentelemetry\/(?!api$)/,
      ],
      makeAbsoluteExternalsRelative: false,
      output: {
        chunkFileNames: 'packed-[name].js',
        comments: false,
        // V8 keeps each file's text in memory, and one character outside Latin-1 doubles its size. Names and lines stay
        // as they are, for stack traces.
        minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
      },
    },
  },
});
