/** Lists the headers that are free for every gate, because they do not change what a request does. */

/** docs/skills.md lists these too. */
// prettier-ignore
const FREE = new Set([
  // Standard
  'accept', 'accept-charset', 'accept-encoding', 'accept-language', 'cache-control', 'content-encoding',
  'content-language', 'content-length', 'content-type', 'dnt', 'expect', 'host', 'origin', 'pragma',
  'priority', 'referer', 'trailer', 'user-agent', 'via', 'x-requested-with', 'git-protocol', 'mcp-protocol-version',
  'x-stream-protocol-version',
  // gRPC
  'grpc-accept-encoding', 'grpc-encoding', 'grpc-message-type',
  // Authorisation
  'authorization', 'cookie', 'api-key', 'apikey', 'x-api-key', 'x-api-token', 'x-auth-token', 'x-access-token',
  'private-token', 'x-goog-api-key', 'x-amz-security-token', 'x-csrf-token', 'x-xsrf-token',
  'ocp-apim-subscription-key', 'x-postmark-server-token', 'x-shopify-access-token', 'mcp-session-id',
  // Idempotency
  'idempotency-key', 'x-idempotency-key', 'paypal-request-id', 'i-twilio-idempotency-token',
]);

// prettier-ignore
const PER_ATTEMPT = new Set([
  'date',
  // AWS signatures
  'x-amz-date', 'x-amz-content-sha256', 'x-amz-region-set',
  // gRPC
  'grpc-timeout', 'grpc-previous-rpc-attempts', 'grpc-trace-bin', 'grpc-tags-bin',
  // Tracing
  'traceparent', 'tracestate', 'baggage', 'b3', 'sentry-trace', 'newrelic', 'uber-trace-id', 'x-amzn-trace-id',
  'x-cloud-trace-context', 'request-id', 'x-request-id', 'x-correlation-id',
  // SDK telemetry
  'x-stripe-client-user-agent', 'x-stripe-client-telemetry', 'x-goog-api-client', 'x-amz-user-agent',
  'x-twilio-client', 'stripe-request-trigger',
]);

const PER_ATTEMPT_PREFIXES = ['x-b3-', 'x-datadog-', 'x-stainless-', 'amz-sdk-', 'kubectl-'];

export function changesWithEachTry(lowerCaseName: string): boolean {
  return PER_ATTEMPT.has(lowerCaseName) || PER_ATTEMPT_PREFIXES.some((prefix) => lowerCaseName.startsWith(prefix));
}

export function isAlwaysFree(lowerCaseName: string): boolean {
  return FREE.has(lowerCaseName) || lowerCaseName.startsWith('sec-') || changesWithEachTry(lowerCaseName);
}
