/** Defines the proxy's Prometheus metrics. */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { type CountRequest, decisionHistogram, requestCounter } from './request-metrics.js';

export interface ProxyMetrics {
  countRequest: CountRequest;
  observeDecision(seconds: number): void;
  ledger: Histogram;
  held: Gauge;
  spooled: Gauge;
  connections: Gauge;
  http2Connections: Counter<'side'>;
  certificateRejected: Counter;
  activityDropped: Counter;
  spansDropped: Counter;
  credentialFetches: Counter<'credential' | 'outcome'>;
}

const SECONDS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

export function proxyMetrics(registry: Registry): ProxyMetrics {
  const registers = [registry];
  const http2Connections = new Counter({
    name: 'countersign_http2_connections_total',
    help: 'HTTP/2 connections that were opened, from agents and to upstream.',
    labelNames: ['side'],
    registers,
  });
  for (const side of ['agent', 'upstream']) http2Connections.inc({ side }, 0);
  return {
    countRequest: requestCounter(registry),
    observeDecision: decisionHistogram(registry, SECONDS),
    held: new Gauge({
      name: 'countersign_requests_held',
      help: "Requests that wait for a person's answer.",
      registers,
    }),
    spooled: new Gauge({
      name: 'countersign_upload_disk_bytes',
      help: 'The disk space that large multipart uploads take, as limits.gated_uploads_total counts it.',
      registers,
    }),
    connections: new Gauge({
      name: 'countersign_connections_open',
      help: "Clients' connections, as limits.connections counts them.",
      registers,
    }),
    http2Connections,
    certificateRejected: new Counter({
      name: 'countersign_certificate_rejections_total',
      help: "Handshakes that a client ended once it had seen the proxy's certificate.",
      registers,
    }),
    activityDropped: new Counter({
      name: 'countersign_activity_dropped_total',
      help: "Requests that may be missing from agents' activity, because control did not take their counts.",
      registers,
    }),
    spansDropped: new Counter({
      name: 'countersign_spans_dropped_total',
      help: 'OpenTelemetry spans that were lost, because their queue was full or the collector rejected them.',
      registers,
    }),
    credentialFetches: new Counter({
      name: 'countersign_credential_fetches_total',
      help: 'Times that a credential was made ready from its secret, or its token renewed, by whether that worked.',
      labelNames: ['credential', 'outcome'],
      registers,
    }),
    ledger: new Histogram({
      name: 'countersign_ledger_commit_duration_seconds',
      help: "One request's call to the ledger, including the way to control and the wait for a batch.",
      buckets: SECONDS,
      registers,
    }),
  };
}
