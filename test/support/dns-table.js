import dns from 'node:dns/promises';
import { syncBuiltinESMExports } from 'node:module';

/** Answers this process's look-ups of `.test` and `.internal` names from a table, so that no query leaves the machine. */
export function answerNames(table) {
  const { lookup } = dns;
  dns.lookup = async (name, options) => {
    if (!/\.(test|internal)$/.test(name)) return lookup(name, options);
    const addresses = await table[name];
    if (!addresses) throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: 'ENOTFOUND' });
    return addresses.map((address) => ({ address, family: 4 }));
  };
  syncBuiltinESMExports();
}
