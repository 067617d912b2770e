/** Makes an OpenTelemetry span for each request. It loads the SDK only when it is started, and registers nothing global. */
import type { Context, Tracer } from '@opentelemetry/api';
import type { Sampler } from '@opentelemetry/sdk-trace';
import type { Logger } from 'pino';
import type { Counter } from 'prom-client';
import type { TraceSettings } from '../../config/opentelemetry.js';
import type { Network } from '../../egress/network.js';
import { valuesOf } from '../../engine/request/head.js';
import type { Exchange } from '../downstream/exchange.js';
import type { RequestContext } from '../request-context.js';
import { requestSpanOf, waitAttributesOf } from './span-attributes.js';
import { SpanQueue } from './span-queue.js';

export interface Tracing {
  /** Call this when the request is logged. A connection that was refused before any request has no `exchange`. */
  record(context: RequestContext, exchange: Exchange | undefined): void;
  useNetwork(network: Network): void;
  /** Sends what is left, within a time limit. */
  close(): Promise<void>;
}

/** Today's format has 55 characters, and later ones may add some. A span's ids keep the whole header in memory. */
const MAX_TRACEPARENT = 256;

type Sdk = typeof import('@opentelemetry/sdk-trace');

function samplerOf(sdk: Sdk, { sampler, ratio }: TraceSettings): Sampler {
  const root = new sdk.TraceIdRatioBasedSampler(sampler.endsWith('always_off') ? 0 : ratio);
  return sampler.startsWith('parentbased') ? new sdk.ParentBasedSampler({ root }) : root;
}

export async function startTracing(
  settings: TraceSettings,
  network: Network,
  dropped: Counter,
  log: Logger,
): Promise<Tracing> {
  const { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } = await import('@opentelemetry/api');
  const { parseTraceParent } = await import('@opentelemetry/core');
  const { JsonTraceSerializer, ProtobufTraceSerializer } = await import('@opentelemetry/otlp-transformer');
  const sdk = await import('@opentelemetry/sdk-trace');
  const { Collector, resourceFor } = await import('../../egress/collector.js');

  const serializers = { 'http/protobuf': ProtobufTraceSerializer, 'http/json': JsonTraceSerializer };
  const collector = new Collector(settings, serializers, network);
  const queue = new SpanQueue(collector, settings, dropped, log);
  const resource = await resourceFor('countersign-proxy', settings);
  const tracerWith = (sampler: Sampler): Tracer =>
    new sdk.TracerProvider({ resource, sampler, spanProcessors: [queue] }).getTracer('countersign');
  const sampling = tracerWith(samplerOf(sdk, settings));
  const keeping = tracerWith(new sdk.AlwaysOnSampler());

  /** Takes only the ids and the flags. `tracestate` and `baggage` are text that the agent chose. */
  function parentOf(exchange: Exchange | undefined): Context {
    const values = exchange ? valuesOf(exchange.head.headers, 'traceparent') : [];
    const parent = values.length === 1 && values[0]!.length <= MAX_TRACEPARENT && parseTraceParent(values[0]!);
    return parent ? trace.setSpanContext(ROOT_CONTEXT, { ...parent, isRemote: true }) : ROOT_CONTEXT;
  }

  return {
    record(context, exchange) {
      if (context.isRoutine) return;
      const { turn, decision, entry, waits = [] } = context;
      const now = performance.now();
      // An agent chooses its trace's id and its sampled flag, so a sampler would let it choose what is seen.
      const tracer = waits.length > 0 || (turn && decision !== 'ungated') ? keeping : sampling;
      const options = { kind: SpanKind.SERVER, startTime: exchange?.startedAt ?? now };
      const span = tracer.startSpan('HTTP', options, parentOf(exchange));
      if (!span.isRecording() || !queue.admits(1 + waits.length, entry !== undefined)) return;

      const { name, attributes, isError } = requestSpanOf(context, exchange);
      span.updateName(name).setAttributes(attributes);
      if (isError) span.setStatus({ code: SpanStatusCode.ERROR });
      for (const wait of waits) {
        const own = { startTime: wait.startedAt, attributes: waitAttributesOf(wait) };
        keeping.startSpan('wait for approval', own, trace.setSpan(ROOT_CONTEXT, span)).end(wait.endedAt);
      }
      span.end(now);
    },
    useNetwork: (next) => collector.useNetwork(next),
    close: () => queue.shutdown(),
  };
}
