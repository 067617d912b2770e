/**
 * Preloaded into a process, so that no DNS query leaves it. Every name is 127.0.0.1, and each look-up is written to
 * standard error. Another loopback address stays as it is, since a later test in the same process may listen on one.
 */
import dns from 'node:dns';
import { syncBuiltinESMExports } from 'node:module';

function found(name, { all } = {}) {
  process.stderr.write(`look-up: ${name}\n`);
  const loopback = { address: /^127(\.\d+){3}$/.test(name) ? name : '127.0.0.1', family: 4 };
  return all ? [loopback] : loopback;
}

dns.promises.lookup = async (name, options) => found(name, options);
dns.lookup = (name, options, callback = options) => {
  const result = found(name, options);
  process.nextTick(callback, null, result.address ?? result, result.family);
};
syncBuiltinESMExports();
