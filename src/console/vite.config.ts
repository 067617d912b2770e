/** Vite's configuration for building the console. */
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

const ENTITIES = 'markdown-to-jsx/entities';

export default defineConfig({
  logLevel: 'warn',
  // Its browser build decodes `&mdash;` through `innerHTML`, which the content security policy forbids. Node's has a table.
  resolve: { alias: { [ENTITIES]: fileURLToPath(import.meta.resolve(ENTITIES)) } },
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    license: { fileName: 'licences.md' },
    chunkSizeWarningLimit: 800,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
