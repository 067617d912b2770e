// Checks that imports point down the list of layers, and that they form no circle at any depth of folders.
// It also keeps I/O out of the engine, and node:http out of most of the proxy.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import ts from 'typescript';

// A folder may import those after it, less the exceptions in NEVER.
const LAYERS = [
  'cli',
  'server',
  'sandbox',
  'demo',
  'console',
  'injector',
  'proxy',
  'control',
  'ledger',
  'db',
  'egress',
  'config',
  'protocol',
  'engine',
];
const NEVER = { proxy: ['control', 'db'] };
// The engine is pure. These compute and do no I/O.
const ENGINE_MAY_USE =
  /^(node:(buffer|crypto|path|querystring|zlib)|currency-codes|graphql\/language\/index\.js|ipaddr\.js|iso-3166\/1\.js|jsonc-parser|zod)$/;
// The rest of the proxy sees a request only as an `Exchange`, so that it works for any HTTP version.
const NODE_HTTP = /^(node:)?http[s2]?$/;
const PROXY_MAY_USE_NODE_HTTP = [
  // The HTTP/1 server and its adapter.
  'src/proxy/downstream/listener.ts',
  'src/proxy/downstream/connect.ts',
  'src/proxy/downstream/http1-exchange.ts',
  // HTTP/2, on both sides.
  'src/proxy/downstream/http2-server.ts',
  'src/proxy/downstream/http2-head.ts',
  'src/proxy/downstream/http2-exchange.ts',
  'src/proxy/upstream/http2-connection.ts',
  'src/proxy/io/http2-data.ts',
  'src/proxy/io/http2-stalls.ts',
  // These use it as a client: for the handshake that http-proxy sends, and for a CONNECT to the corporate proxy.
  'src/proxy/upstream/upgrade.ts',
  'src/proxy/upstream/corporate-proxy.ts',
];

const layerOf = (path) => relative('src', path).split(sep)[0];

const CONSOLE_SHARES = ['api', 'app', 'components', 'styles'];
const featureOf = (path) => relative('src', path).split(sep)[1];

/** Small modules that import no other code, and that the console must read exactly as the server does. */
const CONSOLE_MAY_RUN =
  /\/(hidden-characters|acts|approval-words|typed-amount|hosts-in-brief|request\/(marks|file-fields))\.js$/;

/** The console otherwise takes only types from the server, and its features know nothing of each other. */
function consoleFault(file, imported, text) {
  const target = join(dirname(file), imported);
  if (layerOf(target) !== 'console') {
    const isTypeOnly = new RegExp(`import type [^;]*'${imported}'`).test(text);
    return isTypeOnly || CONSOLE_MAY_RUN.test(imported) ? undefined : `may take only types from ${imported}`;
  }
  const [from, to] = [featureOf(file), featureOf(target)];
  const isAllowed = from === to || CONSOLE_SHARES.includes(to) || from === 'app' || from === 'main.tsx';
  return isAllowed ? undefined : `the feature ${from} may not import ${to} (${imported})`;
}

function faultOf(file, imported) {
  const from = layerOf(file);
  if (from === 'console' && imported.startsWith('.')) return consoleFault(file, imported, readFileSync(file, 'utf8'));
  if (from === 'proxy' && NODE_HTTP.test(imported) && !PROXY_MAY_USE_NODE_HTTP.includes(file)) {
    return `may not use ${imported}: use Exchange, in src/proxy/downstream/exchange.ts`;
  }
  if (!imported.startsWith('.')) {
    return from === 'engine' && !ENGINE_MAY_USE.test(imported) ? `the engine may not use ${imported}` : undefined;
  }
  const to = layerOf(join(dirname(file), imported));
  const pointsDown = LAYERS.includes(from) && LAYERS.indexOf(to) >= LAYERS.indexOf(from);
  return pointsDown && !NEVER[from]?.includes(to) ? undefined : `${from} may not import ${to} (${imported})`;
}

/** An import joins the two entries, files or folders, at which its two paths part. */
function entriesJoinedBy(file, target) {
  const [from, to] = [file, target].map((path) => path.replace(/\.c?[jt]sx?$/, '.*').split(sep));
  const depth = from.findIndex((name, index) => name !== to[index]) + 1;
  return [from, to].map((names) => names.slice(0, depth).join('/'));
}

/** Type imports count too: a reader has to follow them as well. */
function circlesAmong(imports) {
  const edges = new Map();
  for (const { file, imported } of imports.filter(({ imported: path }) => path.startsWith('.'))) {
    const [from, to] = entriesJoinedBy(file, join(dirname(file), imported));
    edges.set(from, (edges.get(from) ?? new Map()).set(to, `${file} imports ${imported}`));
  }
  const seen = new Set();
  const visit = (entry, trail) => {
    const start = trail.findIndex((step) => step.entry === entry);
    if (start >= 0) return [['A circle:', ...trail.slice(start).map(({ why }) => why)].join('\n  ')];
    if (seen.has(entry)) return [];
    seen.add(entry);
    return [...(edges.get(entry) ?? [])].flatMap(([next, why]) => visit(next, [...trail, { entry, why }]));
  };
  return [...edges.keys()].flatMap((entry) => visit(entry, []));
}

const files = readdirSync('src', { recursive: true })
  .filter((path) => /\.c?tsx?$/.test(path))
  .map((path) => join('src', path));
const imports = files.flatMap((file) =>
  ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => ({ file, imported: fileName })),
);
const faults = imports.flatMap(({ file, imported }) => {
  const fault = faultOf(file, imported);
  return fault ? `${file}: ${fault}` : [];
});
faults.push(...circlesAmong(imports));

console.log(faults.join('\n') || `Imports point the right way, with no circle, in all ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
