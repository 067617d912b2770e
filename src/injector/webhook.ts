import type { Server } from 'node:https';
import { fastify } from 'fastify';
import type { Logger } from 'pino';
import { Counter, Histogram, type Registry } from 'prom-client';
import type { Injection } from '../config/injection.js';
import { describeIssue, plainErrors } from '../config/value-schemas.js';
import { admit, answerTo, PHASES } from './admission.js';
import { reviewSchema } from './pod.js';

/** The API server takes an object of 3 MiB at most, and a review can hold two. */
const MAX_REVIEW_BYTES = 7 * 2 ** 20;

export interface Webhook {
  server: Server;
  reload(next: Injection): void;
  close(): Promise<void>;
}

/** Any answer but a review that allows it keeps the pod out, since the chart sets `failurePolicy: Fail`. */
export async function createWebhook(first: Injection, log: Logger, registry: Registry): Promise<Webhook> {
  let injection = first;
  const admissions = new Counter({
    name: 'countersign_admissions_total',
    help: 'Admission reviews. A refused one counts under its first reason.',
    labelNames: ['phase', 'result', 'reason'],
    registers: [registry],
  });
  const duration = new Histogram({
    name: 'countersign_admission_duration_seconds',
    help: "From a review's arrival to its verdict.",
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5],
    registers: [registry],
  });

  const app = fastify({ https: injection.tls, bodyLimit: MAX_REVIEW_BYTES, requestTimeout: 30_000 });
  for (const phase of PHASES) {
    admissions.inc({ phase, result: 'allowed', reason: '' }, 0);
    app.post(`/${phase}`, async ({ body }, reply) => {
      const review = reviewSchema.safeParse(body, { error: plainErrors });
      if (!review.success) {
        const causes = review.error.issues.map(describeIssue).join(', ');
        return reply.code(400).send({ message: `This is not an AdmissionReview: ${causes}` });
      }
      const { request } = review.data;
      const stop = duration.startTimer();
      const verdict = admit(phase, request, injection);
      stop();

      const result = verdict.allowed ? 'allowed' : 'refused';
      const reasons = verdict.allowed ? [] : [...new Set(verdict.objections.map(({ reason }) => reason))];
      admissions.inc({ phase, result, reason: reasons[0] ?? '' });
      log.info(
        { phase, operation: request.operation, namespace: request.namespace, pod: verdict.pod, result, reasons },
        'admission',
      );
      return answerTo(request.uid, verdict);
    });
  }
  await app.ready();

  return {
    server: app.server,
    reload(next) {
      app.server.setSecureContext(next.tls);
      injection = next;
    },
    close() {
      // The API server has given up on a review by then.
      setTimeout(() => app.server.closeAllConnections(), 10_000).unref();
      return new Promise((resolve) => app.server.close(() => resolve()));
    },
  };
}
