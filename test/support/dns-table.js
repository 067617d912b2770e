import dns from 'node:dns/promises';
import { syncBuiltinESMExports } from 'node:module';

/**
 * Answers look-ups of `.test` and `.internal` names from a table, here and in the resolver's own process, so that no
 * query leaves the machine. A name whose entry is `'silent'` is never answered.
 */
export function answerNames(table) {
  const again = `import { answerNames } from '${import.meta.url}'; answerNames(${JSON.stringify(table)})`;
  process.execArgv.push(`--import=data:text/javascript,${encodeURIComponent(again)}`);
  const { lookup } = dns;
  dns.lookup = async (name, options) => {
    if (!/\.(test|internal)$/.test(name)) return lookup(name, options);
    const addresses = table[name];
    if (addresses === 'silent') return new Promise(() => {});
    if (!addresses) throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: 'ENOTFOUND' });
    return addresses.map((address) => ({ address, family: 4 }));
  };
  syncBuiltinESMExports();
}
