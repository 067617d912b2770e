/** Countersign beside Squid and mitmproxy. docs/performance.md gives the method, and what must be installed. */
import { parseArgs } from 'node:util';
import { tearDown } from '../support/script.js';
import { recordedParts } from './parts/recorded.js';
import { ungatedParts } from './parts/ungated.js';
import { upkeepParts } from './parts/upkeep.js';
import { hardware, leaveProxyCore } from './rig/machine.js';
import { startNginx } from './rig/peers.js';

const PARTS = { ...ungatedParts, ...recordedParts, ...upkeepParts };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '9' },
    seconds: { type: 'string', default: '3' },
    'squid-only': { type: 'boolean', default: false },
  },
});
const pace = { rounds: Number(values.rounds), seconds: Number(values.seconds) };
const parts = positionals.length > 0 ? positionals : Object.keys(PARTS);
if (!parts.every((part) => part in PARTS)) throw new Error(`the parts are: ${Object.keys(PARTS).join(', ')}`);

leaveProxyCore();
console.log(`${hardware()}. The median of ${pace.rounds} rounds of ${pace.seconds} s (lowest to highest).`);
// Each part starts its own servers, so that none is measured beside another's leftovers.
for (const part of parts) {
  try {
    await PARTS[part]({ host: await startNginx(), pace, squidOnly: values['squid-only'] });
  } finally {
    await tearDown();
  }
}
