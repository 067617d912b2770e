/** A proxy whose parent can switch counting off, which no setting does. It answers each message with its own usage. */
import { readEnvironment } from '#src/config/environment.js';
import { ActivityCounts } from '#src/proxy/telemetry/activity-counts.js';
import { createLog } from '#src/server/log.js';
import { startService } from '#src/server/service.js';

let isCounting = true;
const { add } = Object.getOwnPropertyDescriptors(ActivityCounts.prototype);
ActivityCounts.prototype.add = function (context) {
  if (isCounting) add.value.call(this, context);
};

const service = await startService({
  role: 'proxy',
  file: process.argv[2],
  environment: readEnvironment(process.env),
  log: await createLog(),
});
process.on('message', ({ counts = isCounting, collects }) => {
  isCounting = counts;
  if (collects) globalThis.gc();
  const { user, system } = process.cpuUsage();
  process.send({ cpuUs: user + system, heapMb: process.memoryUsage().heapUsed / 1e6 });
});
process.send(service.urls);
