// Imports point down this list. A folder may use those after it, less the exceptions.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import ts from 'typescript';

const LAYERS = [
  'cli',
  'sandbox',
  'demo',
  'console',
  'injector',
  'proxy',
  'control',
  'ledger',
  'db',
  'config',
  'engine',
];
const NEVER = { proxy: ['control'] };
// The engine is pure. These compute and do no I/O.
const ENGINE_MAY_USE =
  /^(node:(buffer|crypto|path|querystring)|currency-codes|graphql\/language\/index\.js|ipaddr\.js|iso-3166\/1\.js|jsonc-parser|zod)$/;

const layerOf = (path) => relative('src', path).split(sep)[0];

const CONSOLE_SHARES = ['api', 'app', 'components', 'styles'];
const featureOf = (path) => relative('src', path).split(sep)[1];

/** The console takes types from the API and nothing else, and its features know nothing of each other. */
function consoleFault(file, imported, text) {
  const target = join(dirname(file), imported);
  if (layerOf(target) !== 'console') {
    const isTypeOnly = new RegExp(`import type [^;]*'${imported}'`).test(text);
    return isTypeOnly || imported.endsWith('/hidden-characters.js')
      ? undefined
      : `may take only types from ${imported}`;
  }
  const [from, to] = [featureOf(file), featureOf(target)];
  const isAllowed = from === to || CONSOLE_SHARES.includes(to) || from === 'app' || from === 'main.tsx';
  return isAllowed ? undefined : `the feature ${from} may not import ${to} (${imported})`;
}

function faultOf(file, imported) {
  const from = layerOf(file);
  if (from === 'console' && imported.startsWith('.')) return consoleFault(file, imported, readFileSync(file, 'utf8'));
  if (!imported.startsWith('.')) {
    return from === 'engine' && !ENGINE_MAY_USE.test(imported) ? `the engine may not use ${imported}` : undefined;
  }
  const to = layerOf(join(dirname(file), imported));
  const pointsDown = LAYERS.includes(from) && LAYERS.indexOf(to) >= LAYERS.indexOf(from);
  return pointsDown && !NEVER[from]?.includes(to) ? undefined : `${from} may not import ${to} (${imported})`;
}

const files = readdirSync('src', { recursive: true })
  .filter((path) => /\.tsx?$/.test(path))
  .map((path) => join('src', path));
const faults = files.flatMap((file) =>
  ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.flatMap(({ fileName }) => {
    const fault = faultOf(file, fileName);
    return fault ? `${file}: ${fault}` : [];
  }),
);

console.log(faults.join('\n') || `Imports point the right way in all ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
