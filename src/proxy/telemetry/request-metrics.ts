/**
 * The two metrics that every request changes. They are plain numbers until Prometheus asks for them, because prom-client
 * checks and hashes labels at each change, which would be a twentieth of a request's cost.
 */
import { Counter, type Histogram, type Registry } from 'prom-client';
import { type Decision, DECISIONS } from '../../engine/activity.js';
import { REFUSAL_STATUS, type RefusalCode } from '../../engine/refusal.js';

/** The failures that can still happen after a request has been allowed. */
const SENDING_FAULTS: RefusalCode[] = [
  'agent_suspended',
  'client_left',
  'upstream_unreachable',
  'upstream_timeout',
  'internal_error',
];

export type CountRequest = (decision: Decision, code: RefusalCode | '') => void;

export function requestCounter(registry: Registry): CountRequest {
  // Start every series at zero. Prometheus does not count a first value as an increase, so an initial burst would raise
  // no alert.
  const uncollected = new Map(
    DECISIONS.map((decision) => {
      const codes = decision === 'refused' ? Object.keys(REFUSAL_STATUS) : ['', ...SENDING_FAULTS];
      return [decision, new Map(codes.map((code) => [code, 0]))];
    }),
  );
  const counter = new Counter({
    name: 'countersign_requests_total',
    help: "Requests by how they were decided. The code is a refusal's, and empty when upstream answered.",
    labelNames: ['decision', 'code'],
    registers: [],
    collect() {
      for (const [decision, counts] of uncollected) {
        for (const [code, count] of counts) {
          this.inc({ decision, code }, count);
          counts.set(code, 0);
        }
      }
    },
  });
  registry.registerMetric(counter);
  return (decision, code) => {
    const counts = uncollected.get(decision)!;
    counts.set(code, (counts.get(code) ?? 0) + 1);
  };
}

/** prom-client's histogram cannot take many values at once, so this one gives the registry its series itself. */
export function decisionHistogram(registry: Registry, buckets: number[]): (seconds: number) => void {
  const name = 'countersign_decision_duration_seconds';
  const help = "From a request's head to its verdict, including a held body's arrival and the ledger's commit.";
  const totals = { sum: 0, count: 0 };
  const upTo = [...buckets, Infinity].map((bound) => ({ bound, count: 0 }));
  const values = (): object[] => [
    ...upTo.map(({ bound, count }) => ({
      metricName: `${name}_bucket`,
      labels: { le: bound === Infinity ? '+Inf' : bound },
      value: count,
    })),
    ...Object.entries(totals).map(([total, value]) => ({ metricName: `${name}_${total}`, labels: {}, value })),
  ];
  const get = (): object => ({ name, help, type: 'histogram', aggregator: 'sum', values: values() });
  registry.registerMetric({ name, get } as unknown as Histogram);
  return (seconds) => {
    totals.sum += seconds;
    totals.count++;
    for (const bucket of upTo) if (seconds <= bucket.bound) bucket.count++;
  };
}
