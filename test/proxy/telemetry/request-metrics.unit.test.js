import { Histogram, Registry } from 'prom-client';
import t from 'tap';
import { decisionHistogram, requestCounter } from '#src/proxy/telemetry/request-metrics.js';

await t.test("the decisions' histogram reads exactly as prom-client's own would", async (t) => {
  const [ours, theirs, buckets] = [new Registry(), new Registry(), [0.001, 0.25, 10]];
  const observe = decisionHistogram(ours, buckets);
  const [{ name, help }] = await ours.getMetricsAsJSON();
  const reference = new Histogram({ name, help, buckets, registers: [theirs] });
  t.equal(await ours.metrics(), await theirs.metrics(), 'before any request');
  for (const seconds of [0, 0.001, 0.0011, 0.25, 3, 10, 11]) {
    observe(seconds);
    reference.observe(seconds);
  }
  t.equal(await ours.metrics(), await theirs.metrics());
});

await t.test('a request is counted once, however often Prometheus asks', async (t) => {
  const registry = new Registry();
  const count = requestCounter(registry);
  count('ungated', '');
  await registry.metrics();
  count('ungated', '');
  count('policy', 'overloaded');
  await registry.metrics();
  const counted = (await registry.metrics()).split('\n').filter((line) => /} [1-9]/.test(line));
  t.strictSame(counted.toSorted(), [
    'countersign_requests_total{decision="policy",code="overloaded"} 1',
    'countersign_requests_total{decision="ungated",code=""} 2',
  ]);
});
